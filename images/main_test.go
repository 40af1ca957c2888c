package images

import (
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
