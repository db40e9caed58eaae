package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/talaria/talaria/internal/keyed"
)

const filesLock = "shared.files" // no session has a dot

// mirror keeps a home's memory, skills, jobs and pairings the same as a shared database's,
// so that whatever reads them reads plain files. With SQLite its methods do nothing.
type mirror struct {
	// Warn is told of a file that cannot be shared, or has been set aside.
	Warn func(text string)
	// Mask takes the secrets out of a saved output, before it goes to the database.
	Mask func(string) string
	seen atomic.Pointer[head]
}

// head names one state of the database's files.
type head struct {
	Origin   string `json:"origin"`
	Revision int64  `json:"revision"`
}

func (m *mirror) warn(text string) {
	if m.Warn != nil {
		m.Warn(text)
	}
}

func (s *Store) filesHead(ctx context.Context) (head, error) {
	rows, err := query(ctx, s, func(rows *sql.Rows) (h head, err error) {
		err = rows.Scan(&h.Origin, &h.Revision)
		return h, err
	}, "SELECT origin, revision FROM files_head")
	return append(rows, head{})[0], err
}

// PullFiles brings in what other nodes have changed. If they have changed nothing it costs one query.
func (s *Store) PullFiles(ctx context.Context) error {
	if s.Cluster == nil {
		return nil
	}
	now, err := s.filesHead(ctx)
	if seen := s.seen.Load(); err != nil || seen != nil && *seen == now {
		return err
	}
	return s.SyncFiles(ctx)
}

// SyncFiles also looks for edits in this home, and sends them. After it, so does Close.
func (s *Store) SyncFiles(ctx context.Context) error {
	if s.Cluster == nil {
		return nil
	}
	return s.mirroring(ctx, nil)
}

// KeepSyncing calls SyncFiles every second, until ctx ends.
func (s *Store) KeepSyncing(ctx context.Context) {
	for last := ""; keyed.Sleep(ctx, time.Second); {
		if err := s.SyncFiles(ctx); err == nil {
			last = ""
		} else if err.Error() != last && ctx.Err() == nil && !errors.Is(err, ErrUnreachable) {
			last = err.Error()
			s.warn("this node's files are not being shared: " + last)
		}
	}
}

// ChangeFiles runs change on the newest files, while no other node changes any, and sends what
// it leaves, also if it fails. change must not call the methods above. s may be nil.
func (s *Store) ChangeFiles(ctx context.Context, change func() error) error {
	if s == nil || s.Cluster == nil {
		return change()
	}
	return s.mirroring(ctx, change)
}

// mirroring takes the home's lock first, so that a process which waits for its neighbour holds up no other node.
func (s *Store) mirroring(ctx context.Context, change func() error) error {
	lock := flock.New(filepath.Join(s.home, lockDir, filesLock))
	if _, err := lock.TryLockContext(ctx, 3*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	b, err := loadBase(s.home)
	if err != nil {
		return err
	}
	here := scanTree(s.home, b.Files)
	if change == nil {
		if now, err := s.filesHead(ctx); err != nil {
			return err
		} else if now == b.head && b.matches(here) {
			s.seen.Store(&now)
			b.Files = here.files // for their stamps
			return b.save(s.home)
		}
	}
	ctx, unlock, err := s.Lock(ctx, filesLock)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.merge(ctx, b, here); err != nil || change == nil {
		return err
	}
	err = change()
	if here = scanTree(s.home, b.Files); b.matches(here) {
		return err
	}
	return cmp.Or(s.merge(ctx, b, here), err)
}

// leave sends the last edits of a process. While the database is away they wait for the next.
func (s *Store) leave() error {
	if s.seen.Load() == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second) // longer than a frozen node keeps a lock
	defer cancel()
	if err := s.SyncFiles(ctx); ctx.Err() == nil && !errors.Is(err, ErrUnreachable) {
		return err
	}
	return nil
}

// ShareAll sends all that a home has for other nodes, saved outputs and parcels too, and counts the files.
func (s *Store) ShareAll(ctx context.Context) (files int, err error) {
	if err := s.SyncFiles(ctx); err != nil {
		return 0, err
	}
	b, err := loadBase(s.home)
	if err != nil {
		return 0, err
	}
	saved := append(s.glob("outbox/*", "cron/output/*/*.md"), s.outputsOf("*")...)
	kept, err := s.keep(ctx, saved...)
	return len(b.Files) + kept, err
}
