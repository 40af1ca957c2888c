//go:build release

package images

import "embed"

//go:embed guests
var guests embed.FS

func init() { embeddedGuests = guests }
