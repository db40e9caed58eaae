// Package checkpoint keeps snapshots of a workspace outside its git history, and brings them back.
//
// The store is one folder for each version of its format:
//
//	v1/ID/HASH      content, or a tree that lists it; ID stands for a workspace
//	v1/ID/turn-KEY  the record of one snapshot
//	v1/ID/cache     the newest tree, with the stamps that spare reading its files again
//	v1/lock-I       held while a workspace whose ID begins with I is in use
//	v1/growth       when the store was last pruned, and what it has gained since
//
// Each file appears by a rename, after everything that it refers to.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/talaria/talaria/internal/paths"
)

// Options are the settings under "checkpoints".
type Options struct {
	Enabled       bool `yaml:"enabled" scalar:"true"`
	MaxSnapshots  int  `yaml:"max_snapshots" min:"1"` // for each workspace
	MaxTotalMB    int  `yaml:"max_total_size_mb" min:"1"`
	MaxFileMB     int  `yaml:"max_file_size_mb" min:"1"`
	RetentionDays int  `yaml:"retention_days" min:"1"`
}

// Defaults returns the options of someone who has set none.
func Defaults() Options {
	return Options{Enabled: true, MaxSnapshots: 20, MaxTotalMB: 500, MaxFileMB: 10, RetentionDays: 7}
}

// Store holds the snapshots of every workspace. Several processes may share it.
type Store struct {
	Options
	Dir string
	// Skip, if set, names files and folders that are never read, stored, changed or removed.
	Skip func(path string) bool
}

// Snapshot describes a workspace as it was before a turn.
type Snapshot struct {
	Number  int       `json:"number"` // 1 is the newest
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Turn    int64     `json:"turn"`
	Files   int       `json:"files"`
	// Partial says that the workspace was too large, so only named files were kept.
	Partial bool `json:"partial"`
}

// Take makes the turn's snapshot, unless it has one. The named files, which are about to be
// written, are added if the snapshot does not cover them. What it holds is never replaced.
func (s Store) Take(ctx context.Context, workspace, session string, turn int64, named ...string) error {
	if !s.Enabled {
		return nil
	}
	w, err := s.open(ctx, workspace)
	if err == nil {
		err = errors.Join(w.take(ctx, session, turn, named), w.lock.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot take a checkpoint: %w; check the space and the permissions of %s, or set checkpoints.enabled to false", err, s.Dir)
	}
	s.pruneIfDue(ctx, w.added)
	return nil
}

func (w *workspace) take(ctx context.Context, session string, turn int64, named []string) error {
	r, err := w.readRecord(recordName(session, turn))
	isNew := errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged)
	if isNew {
		r, err = w.capture(ctx, session, turn)
	}
	if err != nil {
		return err
	}
	before := len(r.named)
	for _, name := range named {
		if err := w.cover(r, paths.Real(name)); err != nil {
			return err
		}
	}
	if !isNew && len(r.named) == before {
		return nil
	}
	return w.writeRecord(r)
}

// cover adds a file to a record that has no content for it.
func (w *workspace) cover(r *record, file string) error {
	path, inside := relative(w.root, file)
	if _, covered := r.named[path]; covered || !inside || w.skipsAnyOf(path) {
		return nil
	}
	err := w.loadTree(r)
	if err != nil && !errors.Is(err, errDamaged) {
		return err
	}
	e := r.lookup(path)
	if e.hasContent() {
		return nil
	}
	// An absent file is named too: if git ignores it, no later walk will find it.
	if e.kind == unknown {
		if e, err = w.look(path); err != nil {
			return err
		}
	}
	if r.named[path] = e; e.hasContent() {
		r.Files++
	}
	return nil
}

// List returns a workspace's snapshots, newest first. Of identical neighbours it has the newest.
func (s Store) List(workspace string) ([]Snapshot, error) {
	records, err := s.shelfOf(paths.Real(workspace)).listed(s.MaxSnapshots)
	var list []Snapshot
	for _, r := range records {
		list = append(list, r.Snapshot)
	}
	return list, err
}

func (s Store) home() string { return filepath.Join(s.Dir, "v1") }
