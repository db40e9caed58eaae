package images

import (
	"bytes"
	"image"
	"image/png"
	"math/rand/v2"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func encode(t *testing.T, img image.Image) []byte {
	var b bytes.Buffer
	testkit.OK(t, (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&b, img))
	return b.Bytes()
}

// A36
func TestLargeImagesAreShrunkAndOthersKept(t *testing.T) {
	noise := image.NewNRGBA(image.Rect(0, 0, 1200, 1200))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	for want, source := range map[image.Point]image.Image{{2000, 160}: image.NewGray(image.Rect(0, 0, 10_000, 800)), {1200, 1200}: noise} {
		data := encode(t, source)
		fitted, err := Fit(data)
		testkit.OK(t, err)
		size, _, _ := image.DecodeConfig(bytes.NewReader(fitted.Data))
		testkit.Equal(t, image.Pt(size.Width, size.Height), want)
		testkit.Equal(t, len(data) > 5<<20 && len(fitted.Data) <= fitBytes, true)
	}

	small := encode(t, image.NewGray(image.Rect(0, 0, 50, 50)))
	kept, err := Fit(small)
	testkit.OK(t, err)
	testkit.Equal(t, kept.Data, small)
	_, err = Fit(small[:len(small)/2])
	testkit.Fails(t, err, "damaged")
	_, err = Fit([]byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"))
	testkit.Fails(t, err, "64 megapixels")
}
