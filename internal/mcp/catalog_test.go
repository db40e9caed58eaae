package mcp

import (
	"bytes"
	"image"
	"image/png"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/talaria/talaria/internal/testkit"
)

func TestALongListIsNotReadToItsEnd(t *testing.T) {
	read := 0
	items, err := collect(func(yield func(*int, error) bool) {
		for read = 1; read < 2000 && yield(new(0), nil); {
			read++
		}
	})
	testkit.OK(t, err)
	testkit.Equal(t, []int{len(items), read}, []int{1000, 1000})
}

func TestALongDescriptionIsCut(t *testing.T) {
	e := entryOf(&sdk.Tool{Name: "a", Description: strings.Repeat("x", maxDescription) + "z"})
	testkit.Lacks(t, e.Description, "z")
}

func TestImagesPastTheLimitAreSaved(t *testing.T) {
	var pixel bytes.Buffer
	testkit.OK(t, png.Encode(&pixel, image.NewGray(image.Rect(0, 0, 1, 1))))
	r := result{scratch: t.TempDir()}
	for range 9 {
		r.add(&sdk.ImageContent{MIMEType: "image/png", Data: pixel.Bytes()})
	}
	testkit.Equal(t, len(r.images), 8)
	testkit.Contains(t, r.output().Text, "saved as "+r.scratch)
}
