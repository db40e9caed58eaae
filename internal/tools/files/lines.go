package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/textfile"
)

const (
	// Larger files are streamed, and taken to be UTF-8.
	maxDecodedBytes = 4 << 20
	// A line is read up to this length, so that memory stays bounded.
	maxLineBytes = 8 << 20
	// A line is shown up to this length.
	shownLineBytes = 2000
)

var (
	errBinary = errors.New("binary file")
	// errEnough ends eachLine early, and is not returned by it.
	errEnough = errors.New("enough")
)

// eachLine calls visit with every line of a text file, numbered from 1 and valid
// until visit returns. If worthwhile is not nil, it may pass over a small file
// by its whole text.
func eachLine(ctx context.Context, files backend.Files, path string, size int64, worthwhile func(text string) bool, visit func(n int, line []byte) error) error {
	f, err := files.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	r := bufio.NewReaderSize(f, 16<<10)
	start, _ := r.Peek(8000) // a shorter file is fine
	if textfile.IsBinary(start) {
		return errBinary
	}
	if size <= maxDecodedBytes || textfile.IsUTF16(start) && size <= maxEditedBytes {
		data, err := io.ReadAll(io.LimitReader(r, maxEditedBytes))
		if err != nil {
			return err
		}
		text, _ := textfile.Decode(data)
		if worthwhile != nil && !worthwhile(text) {
			return nil
		}
		r.Reset(strings.NewReader(text))
	}
	var line []byte
	for n := 1; ctx.Err() == nil; n++ {
		if line, err = readLine(r, line[:0]); err == nil {
			err = visit(n, line)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func readLine(r *bufio.Reader, line []byte) ([]byte, error) {
	for {
		piece, more, err := r.ReadLine()
		if err != nil && len(line) == 0 {
			return nil, err
		}
		if line = append(line, piece[:min(len(piece), maxLineBytes-len(line))]...); !more {
			return line, nil
		}
	}
}

// excerpt returns up to width bytes of a line, from the given byte on, and says
// how to see the rest.
func excerpt(line []byte, n, from, width int) string {
	from = min(from, len(line))
	to := min(from+width, len(line))
	for to < len(line) && to > from && line[to]&0xC0 == 0x80 {
		to-- // not in the middle of a character
	}
	text := string(bytes.ToValidUTF8(line[from:to], []byte("\uFFFD")))
	if to < len(line) {
		text += fmt.Sprintf(" [%d more bytes: read_file offset=%d column=%d]", len(line)-to, n, to+1)
	}
	return text
}
