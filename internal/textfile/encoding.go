// Package textfile reads and writes text files as people really save them, and
// keeps their encoding, mode and links when it changes them.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Encoding is how a file's text is stored. The zero value is plain UTF-8.
type Encoding int

// The encodings that Decode tells apart.
const (
	UTF8 Encoding = iota
	UTF8BOM
	UTF16LE
	UTF16BE
	Windows1252 // and Latin-1, whose printable characters it includes
)

const bom = "\uFEFF"

// Decode returns a file's text without its byte order mark. Encoding that text
// again gives exactly the same bytes.
func Decode(data []byte) (string, Encoding) {
	if text, ok := bytes.CutPrefix(data, []byte(bom)); ok {
		return string(text), UTF8BOM
	}
	if utf8.Valid(data) {
		return string(data), UTF8
	}
	for _, enc := range []Encoding{UTF16LE, UTF16BE} {
		if text, ok := decodeUTF16(data, enc); ok {
			return text, enc
		}
	}
	// UTF-8 with a few stray bytes stays UTF-8; a Go string carries them through.
	if bytes.ContainsFunc(data, func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError }) {
		return string(data), UTF8
	}
	var b strings.Builder
	for _, c := range data {
		if r := charmap.Windows1252.DecodeByte(c); r != utf8.RuneError {
			b.WriteRune(r)
		} else {
			b.WriteRune(rune(c))
		}
	}
	return b.String(), Windows1252
}

func decodeUTF16(data []byte, enc Encoding) (string, bool) {
	if len(data) < 2 || enc.order().Uint16(data) != 0xFEFF {
		return "", false
	}
	units := make([]uint16, len(data)/2-1)
	for i := range units {
		units[i] = enc.order().Uint16(data[2+2*i:])
	}
	text := string(utf16.Decode(units))
	again, _ := enc.Encode(text)
	return text, bytes.Equal(again, data)
}

// Encode turns text into a file's bytes. It fails if a character has no place
// in the encoding.
func (e Encoding) Encode(text string) ([]byte, error) {
	var data []byte
	switch e {
	case UTF8:
		data = []byte(text)
	case UTF8BOM:
		data = []byte(bom + text)
	case UTF16LE, UTF16BE:
		return binary.Append(nil, e.order(), utf16.Encode([]rune(bom+text)))
	case Windows1252:
		for _, r := range text {
			c, ok := charmap.Windows1252.EncodeRune(r)
			if !ok && r < 0x100 && charmap.Windows1252.DecodeByte(byte(r)) == utf8.RuneError {
				c, ok = byte(r), true
			}
			if !ok {
				return nil, fmt.Errorf("the file is Latin-1 (Windows-1252), which has no %q", r)
			}
			data = append(data, c)
		}
	}
	return data, nil
}

func (e Encoding) order() binary.ByteOrder {
	if e == UTF16BE {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// IsBinary judges a file by its first bytes.
func IsBinary(start []byte) bool {
	start = start[:min(len(start), 8000)]
	return bytes.IndexByte(start, 0) >= 0 && !IsUTF16(start)
}

// IsUTF16 reports whether a file begins with a UTF-16 byte order mark.
func IsUTF16(start []byte) bool {
	return bytes.HasPrefix(start, []byte{0xFF, 0xFE}) || bytes.HasPrefix(start, []byte{0xFE, 0xFF})
}

// Newline returns the line ending that most of the text uses.
func Newline(text string) string {
	if 2*strings.Count(text, "\r\n") > strings.Count(text, "\n") {
		return "\r\n"
	}
	return "\n"
}

// WithNewline makes every line of the text end in the given way.
func WithNewline(text, newline string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", newline)
}

// Clean returns valid UTF-8 whose lines end in "\n", whatever the file had.
func Clean(data []byte) string {
	text, _ := Decode(data)
	return strings.ToValidUTF8(strings.ReplaceAll(WithNewline(text, "\n"), "\r", "\n"), "\uFFFD")
}
