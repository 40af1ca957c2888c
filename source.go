// Package paddock carries the files from which Paddock builds its default image and its guest,
// so that an installed binary needs no checkout. The API is in the packages policy, images,
// sandbox and agent.
package paddock

import (
	"embed"
	"io/fs"
)

//go:embed Dockerfile.sandbox go.mod go.sum cmd/paddock-guest/*.go
//go:embed internal/guest/*.go internal/guest/*/*.go internal/project/ignore/*.go internal/text/*.go internal/wire/*.go
//go:embed internal/guest/testrun/hooks/*.* internal/guest/packages/*.sh internal/text/artefact/*.go
var source embed.FS

// Source returns Dockerfile.sandbox and the guest's source code. Which other files it has can change in any release.
func Source() fs.FS { return source }
