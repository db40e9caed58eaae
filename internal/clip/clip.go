// Package clip fits output of any size into a byte budget, in bounded memory,
// and saves the whole where the agent can page through it.
package clip

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"strings"
)

const (
	// MaxSaved is how much of one output is kept on disk.
	MaxSaved = 100 << 20
	// markerRoom is set aside for the line that says what was left out.
	markerRoom = 220
)

// Buffer is a writer that remembers the start and the end of what it is given.
type Buffer struct {
	budget int
	dir    string

	head, tail []byte
	size       int64
	lines      int64
	file       *os.File
	sum        hash.Hash
	saveErr    error
}

// New returns a Buffer whose text takes at most budget bytes. It saves to dir.
func New(budget int, dir string) *Buffer { return &Buffer{budget: budget, dir: dir} }

// Text clips a string.
func Text(text string, budget int, dir string) string {
	if len(text) <= budget {
		return text
	}
	b := New(budget, dir)
	_, _ = b.Write([]byte(text))
	return b.Finish()
}

// Write never fails: a command should not die because its output cannot be saved.
func (b *Buffer) Write(p []byte) (int, error) {
	if b.size+int64(len(p)) > int64(b.budget) {
		b.save(p)
	}
	b.size += int64(len(p))
	b.lines += int64(bytes.Count(p, []byte{'\n'}))
	b.head = append(b.head, p[:min(len(p), b.budget-len(b.head))]...)
	b.tail = append(b.tail, p[max(len(p)-b.budget, 0):]...)
	if len(b.tail) > 4*b.budget {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-b.budget:]...)
	}
	return len(p), nil
}

func (b *Buffer) save(p []byte) {
	if b.sum == nil {
		b.sum = sha256.New()
		if b.saveErr = os.MkdirAll(b.dir, 0o700); b.saveErr == nil {
			b.file, b.saveErr = os.CreateTemp(b.dir, "partial-")
		}
		p = append(bytes.Clone(b.head), p...)
	}
	if b.saveErr == nil && b.size < MaxSaved {
		b.sum.Write(p)
		_, b.saveErr = b.file.Write(p)
	}
}

// Finish returns the text: all of it if it fits, else its start, a line that
// says where the rest is, and its end.
func (b *Buffer) Finish() string {
	if b.sum == nil {
		return string(b.head)
	}
	where := b.keep()
	room := max(b.budget-markerRoom-len(b.dir), 0)
	head := b.head[:room*2/5]
	if i := bytes.LastIndexByte(head, '\n'); i > len(head)/2 {
		head = head[:i]
	}
	tail := b.tail[len(b.tail)-room*3/5:]
	if i := bytes.IndexByte(tail, '\n'); i >= 0 && i < len(tail)/2 {
		tail = tail[i+1:]
	}
	return fmt.Sprintf("%s\n[Clipped after line %d of %d (%d bytes). %s]\n%s", strings.ToValidUTF8(string(head), ""),
		bytes.Count(head, []byte{'\n'})+1, max(b.lines, 1), b.size, where, strings.ToValidUTF8(string(tail), ""))
}

// keep names the saved file after its content, so that equal outputs give equal
// results and the loop breaker can see them.
func (b *Buffer) keep() string {
	path := filepath.Join(b.dir, fmt.Sprintf("output-%x.txt", b.sum.Sum(nil)[:6]))
	if b.file != nil {
		if b.saveErr = errors.Join(b.saveErr, b.file.Close()); b.saveErr == nil {
			b.saveErr = os.Rename(b.file.Name(), path)
		}
		_ = os.Remove(b.file.Name()) // still there only after a failure
	}
	switch {
	case b.saveErr != nil:
		return fmt.Sprintf("The rest could not be saved: %.100s", b.saveErr)
	case b.size > MaxSaved:
		return fmt.Sprintf("The first %d MiB are in %s ; use read_file or search_files on it.", MaxSaved>>20, path)
	}
	return "All of it is in " + path + " ; use read_file or search_files on it."
}

// Ends keeps about budget bytes from the two ends of a text, and saves nothing.
func Ends(text string, budget int) string {
	const marker = "\n[… left out to save room …]\n"
	if len(text) <= budget+len(marker) {
		return text
	}
	return strings.ToValidUTF8(text[:budget/2]+marker+text[len(text)-budget/2:], "")
}
