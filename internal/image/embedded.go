//go:build release

package image

import "embed"

//go:embed guests
var guests embed.FS

func init() { embeddedGuests = guests }
