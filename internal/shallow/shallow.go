// Package shallow bounds the nesting that a recursive parser follows. The shell's parser has no
// bound of its own: a line of brackets takes it a gigabyte of stack, and then ends the process.
package shallow

import (
	"errors"
	"io"
	"runtime"
	"strings"
)

const (
	// maxFrames leaves room for well over 100 levels of any construct.
	maxFrames = 4000
	// checkEvery bounds how much deeper a parser can go between two checks.
	checkEvery = 1024
)

type reader struct{ text *strings.Reader }

// Reader reads a text, and fails when the parser that reads from it has gone too deep.
// Unlike a count of brackets, it takes no quoted text or here-document for nesting.
func Reader(text string) io.Reader { return reader{strings.NewReader(text)} }

func (r reader) Read(p []byte) (int, error) {
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("it is nested too deeply")
	}
	return r.text.Read(p[:min(len(p), checkEvery)])
}
