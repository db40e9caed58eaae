package checkpoint

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/talaria/talaria/internal/ignore"
	"github.com/talaria/talaria/internal/textfile"
)

const (
	maxFiles = 20_000
	// maxNames also counts folders, and the ignored names beside the files.
	maxNames = 3 * maxFiles
	// settleTime is the coarsest step of a file system's clock, FAT's. A file that changed
	// more recently could change again and keep its stamp.
	settleTime = 2 * time.Second
)

var errUnwalkable = errors.New("the workspace is too large or unreadable")

// capture stores the workspace as it is now, and returns a record that is not yet written.
func (w *workspace) capture(ctx context.Context, session string, turn int64) (*record, error) {
	r := &record{Snapshot: Snapshot{Time: time.Now(), Session: session, Turn: turn}, name: recordName(session, turn), named: tree{}}
	found, err := w.survey(ctx)
	if r.Partial = errors.Is(err, errUnwalkable); r.Partial {
		return r, nil
	}
	if err == nil {
		err = w.fill(ctx, found)
	}
	if err != nil {
		return nil, err
	}
	known := make(tree, len(found))
	for path, e := range found {
		e.stamp = 0
		if found[path] = e; e.kind != unknown {
			known[path] = e
		}
		if e.hasContent() {
			r.Files++
		}
	}
	r.walked, r.State = found, digest(known.encode())
	r.Tree, err = w.put(found.encode())
	return r, err
}

// survey describes the workspace without reading a file, and counts before it asks for any size,
// so that a huge one is soon given up.
func (w *workspace) survey(ctx context.Context) (tree, error) {
	disk := &lister{root: w.root, found: tree{}, unreadable: map[string]bool{}}
	var visited []string
	var files int
	err := ignore.Walk(ctx, disk, w.root, func(file string, d fs.DirEntry) error {
		path := disk.key(file)
		if w.skips(path) {
			return fs.SkipDir
		}
		if visited = append(visited, path); !d.IsDir() {
			files++
		}
		if files > maxFiles || disk.overflowed {
			return errUnwalkable
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case disk.overflowed || disk.unreadable["."]:
		return nil, errUnwalkable
	}
	settled, room := time.Now().Add(-settleTime), int64(w.store.MaxTotalMB)<<20
	for _, path := range visited {
		if disk.unreadable[path] {
			continue
		}
		info, err := os.Lstat(w.abs(path))
		e := w.describe(info, err)
		if e.kind == regular && changeTime(info).Before(settled) {
			e.stamp = changeTime(info).UnixNano()*31 + info.ModTime().UnixNano()
		}
		if room -= e.size; room < 0 {
			return nil, errUnwalkable
		}
		disk.found[path] = e
	}
	return disk.found, nil
}

// fill gives each entry its hash, from the cache or by storing the content.
func (w *workspace) fill(ctx context.Context, found tree) (err error) {
	cache := w.cache()
	for path, e := range found {
		if e.hash = cache[path].hash; e.stamp == 0 || e != cache[path] {
			e.hash = ""
			if e, err = w.keep(path, e); err != nil {
				return err
			}
		}
		if found[path] = e; ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if maps.Equal(found, cache) {
		return nil
	}
	return w.write(cacheName, found.encode())
}

// lister notes every name that a walk is shown as unknown, so those that it ignores stay so.
type lister struct {
	textfile.Disk
	root       string
	found      tree
	unreadable map[string]bool
	overflowed bool
}

func (l *lister) key(file string) string {
	path, _ := relative(l.root, file)
	return path
}

// ReadDir stops early in a folder of millions, and does not sort.
func (l *lister) ReadDir(dir string) (entries []fs.DirEntry, err error) {
	f, err := os.Open(dir)
	if err == nil {
		defer f.Close()
		entries, err = f.ReadDir(maxNames + 1)
	}
	// A folder that is gone, even the workspace itself, is known to hold nothing.
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
		l.unreadable[l.key(dir)] = true
		return nil, err
	}
	if len(l.found)+len(entries) > maxNames {
		l.overflowed = true
		return nil, errUnwalkable
	}
	for _, d := range entries {
		l.found[l.key(filepath.Join(dir, d.Name()))] = entry{kind: unknown}
	}
	return entries, nil
}
