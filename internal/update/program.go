package update

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockFile      = "lock"
	previousFile  = "previous"
	asideFile     = "aside"
	scratchPrefix = "scratch-"
)

// Program is an installed talaria, held against other updates until it is closed.
type Program struct {
	path string
	// dir is beside the program, so that a rename can move a file between them.
	dir     string
	lock    *flock.Flock
	windows bool
	rename  func(from, to string) error
}

// Open takes hold of the program at path, or says who may replace it instead.
func Open(path string) (*Program, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	if manager := managerOf(path); manager != "" {
		return nil, fmt.Errorf("%s belongs to %s; install the new package with that", path, manager)
	}
	dir := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"-update")
	p := &Program{path: path, dir: dir, lock: flock.New(filepath.Join(dir, lockFile)), windows: runtime.GOOS == "windows", rename: os.Rename}
	var held bool
	if err = os.MkdirAll(dir, 0o755); err == nil {
		held, err = p.lock.TryLock()
	}
	if err != nil {
		return nil, fmt.Errorf(`cannot write beside %s: %w; run "talaria update --url URL" as its owner, or install Talaria in a folder of your own`, path, err)
	} else if !held {
		return nil, fmt.Errorf("another update of %s is under way; wait for it to end", path)
	}
	return p, nil
}

// Close removes what this update, or one that was killed, has left over.
func (p *Program) Close() error {
	files, _ := os.ReadDir(p.dir) // the next update tries again
	for _, file := range files {
		if strings.HasPrefix(file.Name(), scratchPrefix) {
			_ = os.Remove(filepath.Join(p.dir, file.Name())) // Windows keeps one that still runs
		}
	}
	return p.lock.Close()
}

// Install replaces the program with a release, once that has proved to be whole and to run.
func (p *Program) Install(ctx context.Context, r Release) error {
	next := p.scratch()
	if err := p.stage(ctx, r, next); err != nil {
		return err
	}
	version, err := versionOf(ctx, next)
	if err != nil {
		return fmt.Errorf("%s does not run here, so it was not installed: %w", r.Version, err)
	} else if version != r.Version {
		return fmt.Errorf("%s holds %s, so it was not installed; tell whoever publishes it", r.file, version)
	}
	return p.swap(next)
}

// Rollback exchanges the program with the one that it replaced, and returns that one's version.
func (p *Program) Rollback(ctx context.Context) (string, error) {
	if _, err := os.Stat(p.previous()); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is nothing to go back to, as no update has replaced %s", p.path)
	}
	version, err := versionOf(ctx, p.previous())
	if err != nil {
		return "", fmt.Errorf(`%s does not run: %w; install that release with "talaria update --force --url URL"`, p.previous(), err)
	}
	return version, p.swap(p.previous())
}

// stage writes the release's program to a file, with the mode of the present one.
func (p *Program) stage(ctx context.Context, r Release, file string) error {
	present, err := os.Stat(p.path)
	if err != nil {
		return err
	}
	archive, err := os.Create(p.scratch())
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := r.download(ctx, archive); err != nil {
		return err
	}
	size, err := archive.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	err = unpack(out, io.NewSectionReader(archive, 0, size), strings.HasSuffix(r.file, ".zip"))
	if err = errors.Join(err, out.Sync(), out.Close()); err != nil {
		return fmt.Errorf("cannot unpack %s: %w", r.file, err)
	}
	return os.Chmod(file, present.Mode().Perm())
}

// swap puts next in the program's place, and keeps the program as the previous one.
func (p *Program) swap(next string) error {
	old, err := p.replace(next)
	if err != nil {
		return fmt.Errorf("cannot replace %s: %w; close what holds it, check that you may write to its folder, and try again", p.path, err)
	}
	_ = p.rename(p.previous(), p.scratch()) // there may be none; if it still runs, Windows can move it but not overwrite it
	if err := p.rename(old, p.previous()); err != nil {
		return fmt.Errorf("%s was replaced, but there is no way to roll back: %w", p.path, err)
	}
	return nil
}

// replace is one rename. Where that cannot be, on Windows and on a disk with no hard links, the program steps aside first.
func (p *Program) replace(next string) (old string, err error) {
	if old = p.scratch(); !p.windows && os.Link(p.path, old) == nil {
		return old, p.rename(next, p.path)
	}
	old = p.file(asideFile) // no scratch file, since for a moment it is the only copy
	if err := p.rename(p.path, old); err != nil {
		return "", err
	}
	if err := p.rename(next, p.path); err != nil {
		return "", errors.Join(err, p.rename(old, p.path))
	}
	return old, nil
}

func (p *Program) previous() string { return p.file(previousFile) }

func (p *Program) scratch() string { return p.file(scratchPrefix + rand.Text()) }

func (p *Program) file(name string) string {
	if p.windows {
		name += ".exe"
	}
	return filepath.Join(p.dir, name)
}

func versionOf(ctx context.Context, program string) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "version")
	cmd.WaitDelay = 10 * time.Second
	out, err := cmd.Output()
	if err != nil {
		return "", err
	}
	if _, err := fmt.Sscanf(string(out), "talaria version %s", &version); err != nil {
		return "", errors.New("it does not tell its version")
	}
	return version, nil
}
