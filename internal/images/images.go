// Package images readies pictures for a model, before they enter a history that
// every later request has to carry.
package images

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // a format that providers accept
	"image/jpeg"
	_ "image/png" // likewise

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // likewise

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/textfile"
)

const (
	// MaxFileBytes is the limit on an image before it is shrunk.
	MaxFileBytes = 50 << 20
	maxPixels    = 64_000_000
	// The strictest provider takes 5 MB of base64, and 2000 pixels a side once a
	// request has many images.
	fitBytes = 3 << 20
	fitSide  = 2000
)

// Load reads an image file and makes it fit.
func Load(path string) (core.Image, error) {
	data, err := textfile.Read(path, MaxFileBytes)
	if err != nil {
		return core.Image{}, err
	}
	img, err := Fit(data)
	if err != nil {
		return core.Image{}, fmt.Errorf("%s: %w", path, err)
	}
	return img, nil
}

// Fit returns the image unchanged if every provider would take it, and else a
// smaller JPEG.
func Fit(data []byte) (core.Image, error) {
	size, format, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case err != nil || size.Width == 0 || size.Height == 0:
		return core.Image{}, errors.New("not a PNG, JPEG, GIF or WebP image; convert it to one of those")
	case size.Width*size.Height > maxPixels:
		return core.Image{}, fmt.Errorf("%dx%d is over the limit of %d megapixels; scale it down", size.Width, size.Height, maxPixels/1_000_000)
	}
	// Decoded even when it fits: a damaged image would fail every later request.
	source, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return core.Image{}, fmt.Errorf("the image is damaged (%w); save it again", err)
	}
	longest := max(size.Width, size.Height)
	if len(data) <= fitBytes && longest <= fitSide {
		return core.Image{MIME: "image/" + format, Data: data}, nil
	}
	for side := min(longest, fitSide); ; side = side * 3 / 4 {
		scaled := image.NewRGBA(image.Rect(0, 0, max(size.Width*side/longest, 1), max(size.Height*side/longest, 1)))
		draw.Draw(scaled, scaled.Rect, image.White, image.Point{}, draw.Src) // JPEG has no transparency
		draw.BiLinear.Scale(scaled, scaled.Rect, source, source.Bounds(), draw.Over, nil)
		var out bytes.Buffer
		if err := jpeg.Encode(&out, scaled, &jpeg.Options{Quality: 85}); err != nil || out.Len() <= fitBytes {
			return core.Image{MIME: "image/jpeg", Data: out.Bytes()}, err
		}
	}
}
