package picture

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func asPNG(t *testing.T, drawn image.Image) []byte {
	var file bytes.Buffer
	Check(t, png.Encode(&file, drawn))
	return file.Bytes()
}

func TestAPictureIsScaledToWhatProvidersTake(t *testing.T) {
	for size, want := range map[image.Point]image.Point{{300, 200}: {300, 200}, {3136, 400}: {1568, 200}, {2, 9000}: {1, 1568}} {
		prepared := Must(Prepare("a.jpg", asPNG(t, image.NewNRGBA(image.Rectangle{Max: size}))))(t)
		sent := Must(png.Decode(bytes.NewReader(prepared.Data)))(t)
		Equal(t, sent.Bounds().Max, want)
		Equal(t, prepared.MediaType, "image/png")
		Equal(t, prepared.Scaled, size != want)
		Equal(t, color.GrayModel.Convert(sent.At(0, 0)), color.Color(color.Gray{Y: 255}))
	}
	noise := image.NewNRGBA(image.Rect(0, 0, 900, 900))
	Must(rand.NewChaCha8([32]byte{}).Read(noise.Pix))(t)
	prepared := Must(Prepare("noise.png", asPNG(t, noise)))(t)
	Equal(t, prepared.MediaType, "image/jpeg")
	Equal(t, len(prepared.Data) <= maxSent, true)
}

func TestAPhotoIsUprightAndWithoutItsMetadata(t *testing.T) {
	stored := image.NewGray(image.Rect(0, 0, 64, 32))
	draw.Draw(stored, image.Rect(0, 0, 16, 16), image.White, image.Point{}, draw.Src)
	var file bytes.Buffer
	Check(t, jpeg.Encode(&file, stored, nil))
	for turn, corner := range map[byte]image.Point{1: {4, 4}, 3: {60, 28}, 6: {28, 4}, 8: {4, 60}} {
		exif := "Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(turn) + "\x00\x00GPS"
		photo := slices.Concat(file.Bytes()[:2], []byte{0xff, 0xe1, 0, byte(len(exif) + 2)}, []byte(exif), file.Bytes()[2:])
		data := Must(Prepare("a.jpg", photo))(t).Data
		Lacks(t, string(data), "GPS")
		brightness, _, _, _ := Must(jpeg.Decode(bytes.NewReader(data)))(t).At(corner.X, corner.Y).RGBA()
		Equal(t, brightness > 0xf000, true)
	}
}

func TestBadPictures(t *testing.T) {
	_, err := Prepare("a.png", []byte("only text"))
	Equal(t, errors.Is(err, ErrNotAPicture), true)
	_, err = Prepare("a.png", asPNG(t, image.NewGray(image.Rect(0, 0, 50, 50)))[:50])
	Fails(t, err, "damaged")
	_, err = Prepare("a.gif", []byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"))
	Fails(t, err, "64 megapixels")
}
