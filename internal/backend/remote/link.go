package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// A link is one script running on the far side. Its output is raw bytes, with messages among
// them that begin with a random mark. Each message is one short write, so others cannot split it.
type link struct {
	in      *os.File
	sent    chan struct{} // closed once the script has been written to in
	out     *bufio.Reader
	mark    []byte
	abort   context.CancelCauseFunc
	ended   chan struct{}
	process *process // set, under the shell's lock, once a command has started
}

// dial starts a script, which can send messages with "say". The caller reads to the end or aborts.
func (b *shell) dial(ctx context.Context, workspace, script string) (*link, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if strings.Contains(script, "\x00") {
		return nil, errors.New("a command, variable or path cannot hold a NUL byte")
	}
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	out, stdout := io.Pipe()
	id := rand.Text()
	l := &link{
		in: in, out: bufio.NewReaderSize(out, 64<<10), mark: []byte("\x1e" + id + " "),
		abort: abort, sent: make(chan struct{}), ended: make(chan struct{}),
	}
	context.AfterFunc(ctx, func() {
		stdout.CloseWithError(context.Cause(ctx))
		_ = in.Close()
	})
	if err := b.track(l); err != nil {
		abort(err)
		_ = stdin.Close()
		return nil, err
	}
	go func() {
		defer close(l.sent)
		say := "talaria_id=" + id + `; say() { printf '\036%s %s\n' $talaria_id "$*"; }`
		_, _ = in.Write(escapeLine([]byte(say + "\n" + script))) // if this fails, so does the transport
	}()
	go func() {
		err := b.transport.run(ctx, workspace, stdin, stdout)
		_ = stdin.Close()
		abort(fmt.Errorf("%s: %w", b.name, cmp.Or(err, errors.New("the shell ended without an answer"))))
		b.forget(l)
		close(l.ended)
	}()
	return l, nil
}

// next copies raw output to w up to the next message, and returns that.
func (l *link) next(w io.Writer) (verb, rest string, err error) {
	for {
		buffered, _ := l.out.Peek(l.out.Buffered())
		raw, _, found := bytes.Cut(buffered, l.mark)
		if i := bytes.LastIndexByte(raw, l.mark[0]); !found && i >= 0 && bytes.HasPrefix(l.mark, raw[i:]) {
			raw = raw[:i] // it may be the beginning of a mark
		}
		if len(raw) > 0 {
			if _, err := w.Write(raw); err != nil {
				return "", "", err
			}
			_, _ = l.out.Discard(len(raw))
		}
		if found {
			line, err := l.out.ReadSlice('\n')
			verb, rest, _ = strings.Cut(strings.TrimSuffix(string(line[len(l.mark):]), "\n"), " ")
			return verb, rest, err
		}
		if _, err := l.out.Peek(l.out.Buffered() + 1); err != nil {
			return "", "", err
		}
	}
}

// escapeLine returns one line of ASCII that printf %b turns back into data.
func escapeLine(data []byte) []byte {
	line := make([]byte, 0, len(data)+len(data)/4+1)
	for _, c := range data {
		if c < ' ' || c > '~' || c == '\\' {
			line = append(line, '\\', '0', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		} else {
			line = append(line, c)
		}
	}
	return append(line, '\n')
}

// quote makes text one literal word of the shell.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// quotePath also lets a path begin at the far side's home, which is not known here.
func quotePath(name string) string {
	switch name = filepath.ToSlash(name); {
	case inHome(name):
		return `"$HOME"` + quote(name[1:])
	case strings.HasPrefix(name, "/"):
		return quote(name)
	}
	return quote("./" + name) // never an option
}
