package picture

import (
	"bytes"
	"image"
)

// orientation returns Exif's number, from 1 to 8, for how a camera was held. 1 is upright.
func orientation(photo []byte) int {
	_, exif, _ := bytes.Cut(photo[:min(len(photo), 64<<10)], []byte("Exif\x00\x00"))
	// The entry's tag, type and count, in the file's byte order, come just before the value's low byte.
	entry := "\x12\x01\x03\x00\x01\x00\x00\x00"
	if bytes.HasPrefix(exif, []byte("MM")) {
		entry = "\x01\x12\x00\x03\x00\x00\x00\x01\x00"
	}
	_, value, _ := bytes.Cut(exif, []byte(entry))
	if len(value) == 0 || value[0] < 1 || value[0] > 8 {
		return 1
	}
	return int(value[0])
}

// upright turns and mirrors a picture as a viewer would.
func upright(stored *image.RGBA, orientation int) *image.RGBA {
	if orientation == 1 {
		return stored
	}
	width := stored.Rect.Dx()
	height := stored.Rect.Dy()
	swapsAxes := orientation > 4
	flipsColumns := orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8
	flipsRows := orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7
	turned := image.NewRGBA(stored.Rect)
	if swapsAxes {
		turned = image.NewRGBA(image.Rect(0, 0, height, width))
	}
	for y := range height {
		for x := range width {
			to := image.Pt(x, y)
			if flipsColumns {
				to.X = width - 1 - x
			}
			if flipsRows {
				to.Y = height - 1 - y
			}
			if swapsAxes {
				to.X, to.Y = to.Y, to.X
			}
			turned.SetRGBA(to.X, to.Y, stored.RGBAAt(x, y))
		}
	}
	return turned
}
