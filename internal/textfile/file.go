package textfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/talaria/talaria/internal/paths"
)

// Open opens a regular file. It refuses a pipe or a device, which could block
// for ever.
func Open(path string) (*os.File, fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, nil, err
	case info.IsDir():
		return nil, nil, fmt.Errorf("%s is a folder, not a file", path)
	case !info.Mode().IsRegular():
		return nil, nil, fmt.Errorf("%s is not a regular file", path)
	}
	f, err := os.Open(path)
	return f, info, err
}

// Read returns the bytes of a regular file that has at most limit of them.
func Read(path string, limit int64) ([]byte, error) {
	f, info, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > limit {
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d MiB", path, info.Size(), limit>>20)
	}
	return io.ReadAll(io.LimitReader(f, limit))
}

// WriteWithin is [Write], unless [Read] with the same limit would then refuse the file.
func WriteWithin(path string, data []byte, mode fs.FileMode, limit int) error {
	if len(data) > limit {
		return fmt.Errorf("%s would grow past the limit of %d MiB, so it is unchanged; take something out first", path, limit>>20)
	}
	return Write(path, data, mode)
}

// Write replaces a file's content in one step, so that a crash leaves the old
// or the new. An existing file keeps its mode, its owner and the links to it; a
// new one gets perm, and its folders are made.
func Write(path string, data []byte, perm fs.FileMode) error {
	path = paths.Real(path)
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		return replace(path, data, perm, nil)
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	}

	// Opening it respects a read-only file, which a rename would not.
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	linked := hasHardLinks(f)
	if err := f.Close(); err != nil {
		return err
	}
	if !linked {
		if err := replace(path, data, 0o600, old); !needsInPlace(err) {
			return err
		}
	}
	return os.WriteFile(path, data, perm)
}

func replace(path string, data []byte, perm fs.FileMode, old fs.FileInfo) error {
	temp := filepath.Join(filepath.Dir(path), ".talaria-"+rand.Text()[:10])
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err == nil && old != nil {
		err = errors.Join(copyOwner(f, old), f.Chmod(old.Mode()))
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp) // err is the one to report
	}
	return err
}

// Copy copies a regular file, for its owner alone, and makes the folders that it needs.
func Copy(from, to string) error {
	in, info, err := Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode()&0o700|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}
