package files

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/textfile"
	"github.com/talaria/talaria/internal/tools"
)

const maxEditedBytes = 32 << 20

// draft is a file as it is on disk and as it is going to be.
type draft struct {
	path     string
	existed  bool
	before   []byte
	perm     fs.FileMode
	exists   bool
	text     string
	encoding textfile.Encoding
}

// changeset holds edits in memory, so that a patch changes all its files or none.
type changeset struct {
	inv    core.Invocation
	files  backend.Files
	drafts []*draft
}

// open returns the draft of a file, which need not exist.
func (c *changeset) open(name string) (*draft, error) {
	path := tools.Path(c.inv, name)
	if i := slices.IndexFunc(c.drafts, func(d *draft) bool { return paths.Real(d.path) == paths.Real(path) }); i >= 0 {
		return c.drafts[i], nil
	}
	d := &draft{path: path, perm: 0o666}
	data, info, err := readAll(c.files, path, maxEditedBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; check the path, or use terminal", err)
	}
	if err == nil {
		d.existed, d.exists, d.before, d.perm = true, true, data, info.Mode().Perm()
		d.text, d.encoding = textfile.Decode(data)
	}
	c.drafts = append(c.drafts, d)
	return d, nil
}

func (c *changeset) openExisting(name string) (*draft, error) {
	d, err := c.open(name)
	if err == nil && !d.exists {
		err = explain(c.files, fs.ErrNotExist, d.path)
	}
	return d, err
}

// save writes every draft, and puts things back if one fails.
func (c *changeset) save() (out core.Output, err error) {
	// Removals come last, so that a crash in a move leaves two copies, not none.
	slices.SortStableFunc(c.drafts, func(a, b *draft) int { return btoi(b.exists) - btoi(a.exists) })
	contents := make([][]byte, len(c.drafts))
	for i, d := range c.drafts {
		if contents[i], err = d.encoding.Encode(d.text); err != nil {
			return out, fmt.Errorf("nothing was changed: %s: %w; use an escape or another character", d.path, err)
		}
	}
	var lines []string
	for i, d := range c.drafts {
		if err := c.put(d.path, d.exists, contents[i], d.perm); err != nil {
			for _, done := range c.drafts[:i] {
				err = errors.Join(err, c.put(done.path, done.existed, done.before, done.perm))
			}
			return core.Output{}, fmt.Errorf("cannot change %s, so the edit was undone: %w", d.path, err)
		}
		summary, diff := d.describe(paths.Show(c.inv.Dir, d.path))
		lines, out.Detail = append(lines, summary), out.Detail+diff
	}
	out.Text = strings.Join(lines, "\n")
	return out, nil
}

func (c *changeset) put(path string, exists bool, data []byte, perm fs.FileMode) error {
	if exists {
		return c.files.Write(path, data, perm)
	}
	if err := c.files.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// describe returns a line for the model and a diff for people.
func (d *draft) describe(name string) (summary, diff string) {
	after := ""
	if d.exists {
		after = textfile.Clean([]byte(d.text))
	}
	if !textfile.IsBinary(d.before) {
		diff = udiff.Unified("a/"+name, "b/"+name, textfile.Clean(d.before), after)
	}
	switch {
	case !d.exists:
		return "Deleted " + name, diff
	case !d.existed:
		return fmt.Sprintf("Created %s (%d bytes)", name, len(d.text)), diff
	case diff == "":
		return "Wrote " + name, diff
	}
	return fmt.Sprintf("Changed %s (+%d -%d lines)", name, strings.Count(diff, "\n+")-1, strings.Count(diff, "\n-")), diff
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
