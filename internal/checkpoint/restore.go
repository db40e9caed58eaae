package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

var errUnsaved = errors.New("what is there now is too large or unreadable, so a rollback leaves it; move it away, or raise checkpoints.max_file_size_mb")

// Restore brings back one file or folder or, for "", all, and returns the files that it changed,
// relative to the workspace. What it replaces becomes snapshot 1. A path that cannot be restored
// does not stop the others, so there can be both changes and an error.
func (s Store) Restore(ctx context.Context, workspace string, number int, file string) (changed []string, err error) {
	w, err := s.open(ctx, workspace)
	if err != nil {
		return nil, err
	}
	defer w.lock.Close()
	c, err := w.compare(ctx, number, file)
	if err != nil {
		return nil, err
	}
	if len(c.changes) == 0 {
		return nil, c.gap
	}
	if err := w.savePresent(ctx, c); err != nil {
		return nil, fmt.Errorf("nothing was restored, because the present state cannot be saved in %s: %w", s.Dir, err)
	}
	if err := os.MkdirAll(w.root, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(w.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	changed, err = w.apply(root, c.changes)
	return changed, errors.Join(err, c.gap)
}

// savePresent trusts no cache and waits for the disk, since these will be the only copies.
func (w *workspace) savePresent(ctx context.Context, c comparison) (err error) {
	w.durable = true
	r := c.present
	for i := range c.changes {
		change := &c.changes[i]
		if change.now.hasContent() {
			if change.now, err = w.look(change.path); err != nil {
				return err
			}
			if !r.lookup(change.path).hasContent() {
				r.Files++
			}
		}
		if r.named[change.path] = change.now; ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if !r.Partial {
		if _, err := w.put(r.walked.encode()); err != nil {
			return err
		}
	}
	r.name = recordPrefix + rand.Text()
	return w.writeRecord(r)
}

// apply cannot be cancelled: half a rollback is worse than either end.
func (w *workspace) apply(root *os.Root, changes []change) (changed []string, err error) {
	failed := map[string]error{}
	for _, c := range slices.Backward(changes) {
		failed[c.path] = makeWay(root, c)
	}
	for _, c := range changes {
		if failed[c.path] == nil && c.then.kind != absent {
			failed[c.path] = w.bringBack(root, c.path, c.then)
		}
	}
	// A folder gets its mode last, which may forbid writing in it.
	for _, c := range slices.Backward(changes) {
		if failed[c.path] == nil && c.then.kind == folder {
			failed[c.path] = root.Chmod(c.path, c.then.perm)
		}
	}
	var errs []error
	for _, c := range changes {
		if err := failed[c.path]; err != nil {
			errs = append(errs, fmt.Errorf("%s was not restored: %w", c.path, err))
		} else if c.then.hasContent() || c.now.hasContent() {
			changed = append(changed, c.path)
		}
	}
	const most = 10
	if len(errs) > most {
		errs = append(errs[:most], fmt.Errorf("nor were %d more", len(errs)-most))
	}
	return changed, errors.Join(errs...)
}

// makeWay removes what a rename will not replace.
func makeWay(root *os.Root, c change) error {
	switch {
	case c.now.kind == unknown:
		return errUnsaved
	case c.now.kind == folder && c.then.kind != folder:
		// A new folder stays if it holds ignored files.
		if err := root.Remove(c.path); err != nil && c.then.kind != absent {
			return fmt.Errorf("a folder is in its place; move that away: %w", err)
		}
	case c.now.hasContent() && !c.then.hasContent():
		return root.Remove(c.path)
	}
	return nil
}

func (w *workspace) bringBack(root *os.Root, path string, e entry) error {
	for parent := range parents(path) {
		if err := makeFolder(root, parent); err != nil {
			return err
		}
	}
	if e.kind == folder {
		return makeFolder(root, path)
	}
	data, err := w.get(e.hash)
	if err != nil {
		return err
	}
	// A rename writes through no link, hard or symbolic, and leaves no half of a file.
	temp := filepath.Join(filepath.Dir(path), ".talaria-"+rand.Text()[:10])
	defer root.Remove(temp)
	if e.kind == link {
		err = root.Symlink(string(data), temp)
	} else if err = root.WriteFile(temp, data, 0o600); err == nil {
		err = root.Chmod(temp, e.perm)
	}
	if err != nil {
		return err
	}
	return root.Rename(temp, path)
}

// makeFolder refuses a link even if it stays in the workspace: what it leads to has not been saved.
func makeFolder(root *os.Root, path string) error {
	info, err := root.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return root.Mkdir(path, 0o777)
	}
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is no longer a folder; move it away", path)
	}
	return err
}
