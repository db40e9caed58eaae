// Package logs writes structured, rotated log files that processes can share.
// Nothing that is logged may hold the text of a message or of a tool's output.
package logs

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// Options is the logging section of the settings.
type Options struct {
	Level     string  `yaml:"level" oneof:"debug info warn warning error critical"`
	MaxSizeMB float64 `yaml:"max_size_mb" min:"0.001"`
	Backups   int     `yaml:"backup_count"`
}

// Defaults returns the options that apply with no settings.
func Defaults() Options { return Options{Level: "info", MaxSizeMB: 5, Backups: 3} }

// Open returns a logger that writes JSON lines to agent.log in dir, and warnings
// and errors to errors.log too. The files are made on first use.
func Open(dir string, opts Options, mask func(string) string) (log *slog.Logger, closeFiles func() error) {
	level := map[string]slog.Level{
		"debug": slog.LevelDebug, "warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError, "critical": slog.LevelError,
	}[opts.Level]
	all := &file{path: filepath.Join(dir, "agent.log"), opts: opts, mask: mask}
	problems := &file{path: filepath.Join(dir, "errors.log"), opts: opts, mask: mask}
	log = slog.New(slog.NewMultiHandler(
		slog.NewJSONHandler(all, &slog.HandlerOptions{Level: level}),
		slog.NewJSONHandler(problems, &slog.HandlerOptions{Level: max(level, slog.LevelWarn)}),
	))
	return log.With("pid", os.Getpid()), func() error { return errors.Join(all.close(), problems.close()) }
}

type file struct {
	path string
	opts Options
	mask func(string) string

	mu   sync.Mutex
	out  *os.File
	info os.FileInfo // of out
}

func (f *file) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	current, err := os.Stat(f.path)
	full := err == nil && f.full(current)
	if full {
		f.rotate()
	}
	// Another process may have rotated the file that we hold.
	if err != nil || full || f.out == nil || !os.SameFile(current, f.info) {
		if err := f.reopen(); err != nil {
			return 0, err
		}
	}
	_, err = f.out.WriteString(f.mask(string(line)))
	return len(line), err
}

func (f *file) full(info os.FileInfo) bool { return float64(info.Size()) >= f.opts.MaxSizeMB*(1<<20) }

// rotate does its best: if it fails, the log grows and the next line tries again.
func (f *file) rotate() {
	lock := flock.New(filepath.Join(filepath.Dir(f.path), ".rotate"))
	if lock.Lock() != nil {
		return
	}
	defer lock.Close()
	if current, err := os.Stat(f.path); err != nil || !f.full(current) {
		return
	}
	_ = f.out.Close() // Windows will not rename an open file
	backup := func(n int) string { return fmt.Sprint(f.path, ".", n) }
	for n := min(f.opts.Backups, 1000); n > 1; n-- {
		_ = os.Rename(backup(n-1), backup(n))
	}
	if f.opts.Backups == 0 {
		_ = os.Remove(f.path)
	} else {
		_ = os.Rename(f.path, backup(1))
	}
}

func (f *file) reopen() (err error) {
	_ = f.out.Close() // it may be nil or closed already
	if err = os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	if f.out, err = os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		return err
	}
	f.info, err = f.out.Stat()
	return err
}

func (f *file) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.out == nil {
		return nil
	}
	out := f.out
	f.out = nil
	return out.Close()
}
