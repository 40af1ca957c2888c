package docker

import (
	"io"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestPullIsFollowedWithoutTheFieldsThatDockerHasDropped(t *testing.T) {
	var shown []string
	o := &output{progress: func(line string) { shown = append(shown, line) }}
	err := o.follow(io.NopCloser(strings.NewReader(`{"status": "Downloading", "progressDetail": {"current": 1000000, "total": 30000000}}
		{"status": "Pull complete", "progressDetail": {}} {"errorDetail": {"message": "no space left"}}`)))
	Equal(t, shown, []string{"Downloading 1MB of 30MB", "Pull complete"})
	Fails(t, err, "no space left")
}
