package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/sqlite"
	"github.com/talaria/talaria/internal/textfile"
)

// Saved files are the outputs of sessions and jobs, and the outbox's parcels. They do not change,
// and are too many to mirror, so a node fetches those that it needs. With SQLite nothing here does anything.
const (
	maxSavedBytes = 128 << 20
	// withPrefix is a range, so that the index serves it.
	withPrefix = "path >= $1 AND path < $1 || chr(1114111)"
)

// glob returns names from the home, whose own path may look like a pattern.
func (s *Store) glob(patterns ...string) (names []string) {
	for _, pattern := range patterns {
		more, _ := fs.Glob(os.DirFS(s.home), pattern) // they are valid
		names = append(names, more...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(path.Base(name), ".") })
}

// outputsOf leaves out the shell's variables, and all else that belongs to one machine.
func (s *Store) outputsOf(session string) []string {
	return s.glob(scratchOf(session)+"output-*", scratchOf(session)+"mcp-*", scratchOf(session)+"files/*")
}

func scratchOf(session string) string { return "scratch/" + session + "/" }

// Keep lets other nodes fetch a file of the home.
func (s *Store) Keep(ctx context.Context, file string) (err error) {
	if s.Cluster != nil {
		_, err = s.keep(ctx, paths.Show(s.home, file))
	}
	return err
}

func (s *Store) keep(ctx context.Context, names ...string) (kept int, _ error) {
	for _, name := range names {
		var data []byte
		file, err := inHome(s.home, name)
		if err == nil {
			data, err = textfile.Read(file, maxSavedBytes)
		}
		if err != nil {
			s.cannotShare(name, err)
			continue
		} else if s.Mask != nil && strings.HasPrefix(path.Base(name), "output-") {
			data = []byte(s.Mask(string(data)))
		}
		if err := s.all(ctx, statement("INSERT INTO saved_files VALUES ($1, $2) ON CONFLICT (path) DO UPDATE SET data = $2, saved = now()", name, data)); err != nil {
			return kept, err
		}
		kept++
	}
	return kept, nil
}

// KeepOutputs keeps those of a session's that are new. If it has none it costs no query.
func (s *Store) KeepOutputs(ctx context.Context, session string) error {
	if s.Cluster == nil {
		return nil
	}
	names := s.outputsOf(session)
	if names == nil {
		return nil
	}
	names, err := query(ctx, s, sqlite.Column[string], "SELECT unnest($1::text[]) EXCEPT SELECT path FROM saved_files WHERE path = ANY($1)", names)
	if err == nil {
		_, err = s.keep(ctx, names...)
	}
	return err
}

// Fetch brings the saved files that this home lacks. prefix is a name from the home, or the start of some.
func (s *Store) Fetch(ctx context.Context, prefix string) error {
	if s.Cluster == nil {
		return nil
	}
	names, err := query(ctx, s, sqlite.Column[string], "SELECT path FROM saved_files WHERE "+withPrefix, prefix)
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(s.home, name)); err == nil {
			continue
		}
		data, err := query(ctx, s, sqlite.Column[[]byte], "SELECT data FROM saved_files WHERE path = $1", name)
		if err != nil {
			return err
		}
		file, err := inHome(s.home, name)
		if err == nil && data != nil {
			err = put(file, data[0], 0o600)
		}
		if err != nil {
			s.cannotShare(name, err)
		}
	}
	return err
}

// FetchOutputs is Fetch for a session's.
func (s *Store) FetchOutputs(ctx context.Context, session string) error {
	return s.Fetch(ctx, scratchOf(session))
}

// Discard removes a saved file from the home, and from a shared database.
func (s *Store) Discard(ctx context.Context, file string) error {
	if s.Cluster != nil {
		if err := s.all(ctx, statement("DELETE FROM saved_files WHERE path = $1", paths.Show(s.home, file))); err != nil {
			return err
		}
	}
	return os.Remove(file)
}

// discardOutputs also leaves word for the nodes that have copies.
func (s *Store) discardOutputs(ctx context.Context, sessions []string) error {
	var parts []work
	for _, id := range sessions {
		parts = append(parts, statement("DELETE FROM saved_files WHERE "+withPrefix, scratchOf(id)),
			statement("INSERT INTO deleted_sessions SELECT id FROM sessions WHERE id = $1 ON CONFLICT (id) DO UPDATE SET deleted = now()", id))
	}
	return s.all(ctx, parts...)
}

// TidySaved removes this node's files of sessions that another has deleted, and parcels that no letter can need.
func (s *Store) TidySaved(ctx context.Context) error {
	if s.Cluster == nil {
		return nil
	}
	gone, err := query(ctx, s, sqlite.Column[string], "SELECT id FROM deleted_sessions d WHERE NOT EXISTS (SELECT FROM sessions WHERE id = d.id)")
	for _, id := range gone {
		if dir, refused := inHome(s.home, "scratch/"+id); refused == nil {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return errors.Join(err, s.all(ctx, statement("DELETE FROM deleted_sessions WHERE deleted < now() - interval '30 days'"),
		statement("DELETE FROM saved_files WHERE "+withPrefix+" AND saved < (SELECT coalesce(to_timestamp(min(time) / 1000), now()) FROM outbox WHERE state = $2) - interval '14 days'", "outbox/", Waiting)))
}
