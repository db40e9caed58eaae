package checkpoint

import (
	"context"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/talaria/talaria/internal/textfile"
)

const maxDiff = 64 << 10

// Diff returns the unified diff from a snapshot to now, of one file or folder or, for "", of all.
// It is cut at 64 KiB.
func (s Store) Diff(ctx context.Context, workspace string, number int, file string) (string, error) {
	w, err := s.open(ctx, workspace)
	if err != nil {
		return "", err
	}
	defer w.lock.Close()
	c, err := w.compare(ctx, number, file)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for i, change := range c.changes {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if out.WriteString(w.diff(change)); out.Len() > maxDiff {
			text := out.String()[:maxDiff]
			return fmt.Sprintf("%s[cut here, with %d more paths to come; name a file to see it alone]\n",
				text[:strings.LastIndexByte(text, '\n')+1], len(c.changes)-i-1), nil
		}
	}
	if c.gap != nil {
		fmt.Fprintf(&out, "[%v]\n", c.gap)
	}
	return out.String(), nil
}

func (w *workspace) diff(c change) string {
	if c.now.kind == unknown {
		return fmt.Sprintf("%s: %v\n", c.path, errUnsaved)
	}
	labels, texts := [2]string{"/dev/null", "/dev/null"}, [2]string{}
	var note string
	if c.then.kind != absent && c.now.kind != absent && c.then.what() != c.now.what() {
		note = fmt.Sprintf("%s: was %s, is %s\n", c.path, c.then.what(), c.now.what())
	}
	if c.then.hash == c.now.hash {
		return note
	}
	var binary bool
	for i, e := range []entry{c.then, c.now} {
		if !e.hasContent() {
			continue
		}
		data, err := w.get(e.hash)
		if err != nil {
			return fmt.Sprintf("%s: %v\n", c.path, err)
		}
		binary = binary || textfile.IsBinary(data)
		labels[i] = "ab"[i:i+1] + "/" + c.path
		texts[i], _ = textfile.Decode(data)
	}
	if binary || texts[0] == texts[1] {
		return fmt.Sprintf("%sFiles %s and %s differ\n", note, labels[0], labels[1])
	}
	return note + udiff.Unified(labels[0], labels[1], texts[0], texts[1])
}

func (e entry) what() string {
	switch e.kind {
	case link:
		return "a link"
	case folder:
		return fmt.Sprintf("a folder of mode %03o", e.perm)
	}
	return fmt.Sprintf("a file of mode %03o", e.perm)
}
