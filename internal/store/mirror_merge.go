package store

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/talaria/talaria/internal/sqlite"
	"github.com/talaria/talaria/internal/textfile"
)

// baseFile is in the cache, which no backup or export takes along: without its files it would delete them.
const (
	baseFile    = "cache/shared.json"
	baseVersion = 1
)

// base is what a home and the database last agreed on. It tells which of them has changed a file.
// It is written last, so after a crash the two merely agree again.
type base struct {
	Version int `json:"version"`
	head
	Files map[string]version `json:"files"`
	Left  map[string]string  `json:"left"`

	onDisk []byte
}

// loadBase gives an empty one for one that is missing or damaged. With that, nothing is deleted.
func loadBase(home string) (*base, error) {
	file, b := filepath.Join(home, baseFile), &base{}
	data, _ := os.ReadFile(file)
	if err := json.Unmarshal(data, b); b.Version > baseVersion {
		return nil, fmt.Errorf("%s has a newer format than this Talaria reads; update Talaria", file)
	} else if err != nil || b.Files == nil {
		b = &base{Files: map[string]version{}}
	}
	b.Version, b.onDisk = baseVersion, data
	return b, nil
}

func (b *base) save(home string) error {
	data, err := json.Marshal(b)
	if err != nil || bytes.Equal(data, b.onDisk) {
		return err
	}
	b.onDisk = data
	return put(filepath.Join(home, baseFile), data, 0o600)
}

func (b *base) matches(here tree) bool {
	return maps.Equal(b.Left, here.left) && maps.EqualFunc(b.Files, here.files, func(a, b version) bool { return a.Hash == b.Hash })
}

func (s *Store) cannotShare(name string, why any) {
	s.warn(fmt.Sprintf("%s is not shared with the other nodes: %v", name, why))
}

// merge makes the home and the database agree. The caller has the locks of both.
func (s *Store) merge(ctx context.Context, b *base, here tree) error {
	now, err := s.filesHead(ctx)
	if err != nil {
		return err
	} else if now.Origin != b.Origin || now.Revision < b.Revision { // another database, or one restored from a backup
		clear(b.Files)
	}
	there := map[string]version{}
	if _, err := query(ctx, s, func(rows *sql.Rows) (name string, err error) {
		var v version
		if err = rows.Scan(&name, &v.Hash); mirrored(name) {
			there[name] = v
		}
		return name, err
	}, "SELECT path, hash FROM files"); err != nil {
		return err
	}
	send, take := b.plan(here, there)
	whole := true
	for _, name := range take {
		data, err := query(ctx, s, sqlite.Column[[]byte], "SELECT data FROM files WHERE path = $1", name)
		if err != nil {
			return err
		} else if ctx.Err() != nil { // the lock may be another's by now
			return context.Cause(ctx)
		} else if err := s.take(b, here, name, there[name], slices.Concat(data...)); err != nil {
			if whole = false; b.Revision != 0 || b.Origin != now.Origin {
				s.cannotShare(name, err)
			}
		}
	}
	for some := range slices.Chunk(send, 100) {
		if now, err = s.send(ctx, b, here, some); err != nil {
			return err
		}
	}
	for name, why := range here.left {
		if b.Left[name] == "" {
			s.cannotShare(name, why)
		}
	}
	if b.head, b.Left = now, here.left; !whole {
		b.Revision = 0 // so that the next sync tries again, and does not warn again
	}
	maps.DeleteFunc(b.Files, func(_ string, v version) bool { return v.Hash == "" })
	s.seen.Store(&now)
	return b.save(s.home)
}

// plan records the files that are the same on both sides, and sorts the others by which side wins.
func (b *base) plan(here tree, there map[string]version) (send, take []string) {
	all := maps.Clone(there)
	maps.Copy(all, b.Files)
	maps.Copy(all, here.files)
	var removed []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch ours, theirs := here.files[name], there[name]; {
		case here.leaves(name) && ours.Hash == "":
			delete(b.Files, name)
		case ours.Hash == theirs.Hash:
			b.Files[name] = ours
		case theirs.Hash == b.Files[name].Hash:
			send = append(send, name)
		case theirs.Hash == "":
			removed = append(removed, name)
		default:
			take = append(take, name)
		}
	}
	return send, append(removed, take...) // a file may take a folder's place
}

// take puts the database's version in the home. If the home's has changed too, that is kept in backups.
func (s *Store) take(b *base, here tree, name string, theirs version, data []byte) error {
	aside := ""
	if ours := here.files[name].Hash; ours != "" && ours != b.Files[name].Hash {
		aside = filepath.Join(s.home, BackupDir, "conflicts", ours[:12], name)
		if err := textfile.Copy(filepath.Join(s.home, name), aside); err != nil {
			return err
		}
	}
	if err := here.replace(name, theirs.Hash, data); err != nil {
		return err
	} else if aside != "" {
		s.warn(fmt.Sprintf("%s was changed both here and on another node, whose version now holds. Copy what you need from %s", name, aside))
	}
	b.Files[name] = theirs
	return nil
}

// send commits the home's version of some files, which may be that they are gone.
func (s *Store) send(ctx context.Context, b *base, here tree, names []string) (now head, err error) {
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, name := range names {
			var v version
			change := statement("DELETE FROM files WHERE path = $1", name)
			if scanned := here.files[name].Hash; scanned != "" {
				data, err := here.read(name)
				if err != nil {
					continue // it has just changed, and the next scan says how
				}
				v.Hash = hashOf(data, isExecutable(scanned))
				change = statement("INSERT INTO files VALUES ($1, $2, $3) ON CONFLICT (path) DO UPDATE SET hash = $2, data = $3", name, v.Hash, data)
			}
			if err := change(ctx, tx); err != nil {
				return err
			}
			b.Files[name] = v
		}
		return tx.QueryRowContext(ctx, "INSERT INTO files_head DEFAULT VALUES ON CONFLICT (single) DO UPDATE SET revision = files_head.revision + 1 RETURNING origin, revision").
			Scan(&now.Origin, &now.Revision)
	})
	return now, err
}
