package settings

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/talaria/talaria/internal/logs"
	"github.com/talaria/talaria/internal/store"
)

// join brings the home's files up to date with a shared database, before anything reads them.
func (s *Settings) join(ctx context.Context, db *store.Store) (*store.Store, error) {
	db.Mask = s.Vault.Masker.Text
	db.Warn = func(text string) { s.warn(text); db.Warning = strings.TrimSpace(db.Warning + " " + text) }
	if err := db.SyncFiles(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.Warn = s.warn
	return db, nil
}

func (s *Settings) warn(text string) {
	log, closeFiles := logs.Open(filepath.Join(s.Home, "logs"), s.Logging, s.Vault.Masker.Text)
	log.Warn(text)
	_ = closeFiles() // there is nowhere else to say it
}
