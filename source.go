// Package paddock carries the files from which Paddock builds its default image and its guest,
// so that an installed binary needs no checkout. The API is in the packages policy, images,
// sandbox and agent.
package paddock

import (
	"embed"

	"github.com/paddock/paddock/internal/reserved"
)

//go:embed Dockerfile.sandbox go.mod go.sum cmd/paddock-guest/*.go
//go:embed internal/guest/*.go internal/project/ignore/*.go internal/text/*.go internal/wire/*.go
var source embed.FS

func init() { reserved.Source = source }
