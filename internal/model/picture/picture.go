// Package picture makes a picture fit for a model: in a format and of a size that every provider takes.
package picture

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // lets package image read this format
	"image/jpeg"
	"image/png"
	"path"
	"slices"
	"strings"

	_ "golang.org/x/image/bmp" // the same
	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // the same

	"github.com/paddock/paddock/internal/model"
)

const (
	// MaxFile bounds a picture's file, and maxPixels the picture, which takes up to 8 bytes of memory for each.
	MaxFile   = 16 << 20
	maxPixels = 64 << 20
	// longestEdge is the most that Anthropic's models use. OpenAI takes 2,048.
	longestEdge = 1568
	// maxSent keeps all the pictures of a request, in base64, under the 20 MB that the strictest provider takes.
	maxSent = 1536 << 10
)

// HasName reports whether a file's name is that of a picture.
func HasName(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp"}, strings.ToLower(path.Ext(name)))
}

// ErrNotAPicture says that a file has none of the formats, whatever its name is.
var ErrNotAPicture = errors.New("it is no PNG, JPEG, GIF, WebP or BMP picture")

// Prepare reads a picture's file. What is sent is always drawn anew, so it has none of the file's metadata.
func Prepare(name string, content []byte) (model.Picture, error) {
	size, format, err := image.DecodeConfig(bytes.NewReader(content))
	switch {
	case errors.Is(err, image.ErrFormat):
		return model.Picture{}, fmt.Errorf("%s: %w", name, ErrNotAPicture)
	case len(content) > MaxFile, size.Width*size.Height > maxPixels:
		return model.Picture{}, fmt.Errorf("%s is over a picture's limits of 16 MiB and 64 megapixels; make it smaller", name)
	}
	original, _, err := image.Decode(bytes.NewReader(content))
	if err != nil || original.Bounds().Empty() {
		return model.Picture{}, fmt.Errorf("%s is a damaged picture (%w); save it again", name, err)
	}
	drawn := scale(original)
	if format == "jpeg" {
		drawn = upright(drawn, orientation(content))
	}
	prepared := model.Picture{
		Path:   name,
		Digest: fmt.Sprintf("%.8x", sha256.Sum256(content)),
		Width:  drawn.Rect.Dx(),
		Height: drawn.Rect.Dy(),
		Scaled: max(size.Width, size.Height) > longestEdge,
	}
	prepared.MediaType, prepared.Data, err = encode(drawn, format == "jpeg")
	return prepared, err
}

// scale also lays a picture over white, since providers differ in what they put behind a transparent one.
func scale(original image.Image) *image.RGBA {
	from := original.Bounds()
	longest := max(from.Dx(), from.Dy(), longestEdge)
	to := image.Rect(0, 0, max(from.Dx()*longestEdge/longest, 1), max(from.Dy()*longestEdge/longest, 1))
	drawn := image.NewRGBA(to)
	draw.Draw(drawn, to, image.White, image.Point{}, draw.Src)
	if longest == longestEdge {
		draw.Draw(drawn, to, original, from.Min, draw.Over)
	} else {
		draw.BiLinear.Scale(drawn, to, original, from, draw.Over, nil)
	}
	return drawn
}

// encode keeps a screenshot's text sharp as PNG, unless that is too large.
func encode(drawn image.Image, isPhoto bool) (mediaType string, data []byte, _ error) {
	var out bytes.Buffer
	if !isPhoto {
		if err := png.Encode(&out, drawn); err != nil || out.Len() <= maxSent {
			return "image/png", out.Bytes(), err
		}
	}
	for quality := 85; ; quality /= 2 {
		out.Reset()
		if err := jpeg.Encode(&out, drawn, &jpeg.Options{Quality: quality}); err != nil || out.Len() <= maxSent || quality == 0 {
			return "image/jpeg", out.Bytes(), err
		}
	}
}
