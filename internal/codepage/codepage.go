// Package codepage turns what a Windows program prints into UTF-8.
//
// One command can run programs that print UTF-8 and programs that print in the system's
// code page, so each line is judged by itself.
package codepage

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"
)

// A page decodes one code page, and reports whether all the bytes made whole characters.
type page func(data []byte) (text string, whole bool)

// Writer decodes on the way to another writer. On other systems it changes nothing.
type Writer struct {
	to   io.Writer
	page page
	// held is the start of a character whose rest has yet to come.
	held []byte
	// inPage says that the current line has shown itself not to be UTF-8.
	inPage bool
}

// NewWriter returns a Writer that must be flushed at the end.
func NewWriter(to io.Writer) *Writer { return &Writer{to: to, page: system()} }

// String decodes all that a program printed.
func String(data []byte) string {
	var text strings.Builder
	w := NewWriter(&text)
	_, _ = w.Write(data) // a Builder cannot fail
	w.Flush()
	return text.String()
}

func (w *Writer) Write(p []byte) (int, error) {
	if w.page == nil {
		return w.to.Write(p)
	}
	var out []byte
	for line := range bytes.Lines(append(w.held, p...)) {
		var text []byte
		text, w.held = w.decode(line)
		out = append(out, text...)
	}
	w.held = bytes.Clone(w.held)
	_, err := w.to.Write(out)
	return len(p), err
}

// decode takes a line, or as much of one as has come: a prompt must not wait for its end.
func (w *Writer) decode(line []byte) (text, rest []byte) {
	if end := unfinished(line); !w.inPage && utf8.Valid(line[:end]) {
		return line[:end], line[end:]
	}
	last := len(line) - 1
	w.inPage = line[last] != '\n'
	all, whole := w.page(line)
	if !whole && w.inPage {
		if most, whole := w.page(line[:last]); whole {
			return []byte(most), line[last:]
		}
	}
	return []byte(all), nil
}

// unfinished returns where an unfinished UTF-8 character begins, or else the length.
func unfinished(data []byte) int {
	for i := max(len(data)-utf8.UTFMax+1, 0); i < len(data); i++ {
		if !utf8.FullRune(data[i:]) {
			return i
		}
	}
	return len(data)
}

// Flush passes on what is held back.
func (w *Writer) Flush() {
	if len(w.held) > 0 {
		text, _ := w.page(w.held)
		_, _ = io.WriteString(w.to, text) // Write would have failed too
		w.held = nil
	}
}
