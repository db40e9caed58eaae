package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/textfile"
)

// workspace reads a folder of the user's into its shelf, whose lock it holds.
type workspace struct {
	*shelf
	store    Store
	lock     *flock.Flock
	given    string // the folder as the caller spells it
	root     string // and with its links followed
	storeDir string // likewise, for a store that is inside the workspace
}

func (s Store) open(ctx context.Context, dir string) (*workspace, error) {
	if err := os.MkdirAll(s.home(), 0o700); err != nil {
		return nil, err
	}
	w := &workspace{store: s, given: filepath.Clean(dir), root: paths.Real(dir), storeDir: paths.Real(s.Dir)}
	w.shelf = s.shelfOf(w.root)
	w.lock = w.newLock()
	if _, err := w.lock.TryLockContext(ctx, 3*time.Millisecond); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return nil, errors.Join(err, w.lock.Close())
	}
	return w, nil
}

func (w *workspace) abs(path string) string { return filepath.Join(w.root, path) }

func (w *workspace) skips(path string) bool {
	file, skip := w.abs(path), w.store.Skip
	return file == w.storeDir || skip != nil && (skip(file) || w.given != w.root && skip(filepath.Join(w.given, path)))
}

// skipsAnyOf is for a path that no walk has led to.
func (w *workspace) skipsAnyOf(path string) bool {
	for parent := range parents(path) {
		if w.skips(parent) {
			return true
		}
	}
	return w.skips(path)
}

// look stores what is at a path now. Nothing is there if a link or a file stands for one of its folders.
func (w *workspace) look(path string) (entry, error) {
	for parent := range parents(path) {
		if info, err := os.Lstat(w.abs(parent)); err == nil && !info.IsDir() {
			return entry{kind: absent}, nil
		}
	}
	return w.keep(path, w.describe(os.Lstat(w.abs(path))))
}

// describe gives an entry that lacks only its hash.
func (w *workspace) describe(info fs.FileInfo, err error) entry {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return entry{kind: absent}
	case err != nil:
		return entry{kind: unknown}
	case info.IsDir():
		return entry{kind: folder, perm: info.Mode().Perm()}
	case info.Mode().Type() == fs.ModeSymlink:
		return entry{kind: link}
	case info.Mode().IsRegular() && info.Size() <= w.maxFileSize():
		return entry{kind: regular, perm: info.Mode().Perm(), size: info.Size()}
	}
	return entry{kind: unknown}
}

func (w *workspace) maxFileSize() int64 { return int64(w.store.MaxFileMB) << 20 }

// keep stores an entry's content. Only the store can make it fail.
func (w *workspace) keep(path string, e entry) (entry, error) {
	var data []byte
	var err error
	switch e.kind {
	case regular:
		data, err = textfile.Read(w.abs(path), w.maxFileSize())
	case link:
		var target string
		target, err = os.Readlink(w.abs(path))
		data = []byte(target)
	default:
		return e, nil
	}
	if err != nil {
		return entry{kind: unknown}, nil
	}
	e.size = int64(len(data))
	e.hash, err = w.put(data)
	return e, err
}
