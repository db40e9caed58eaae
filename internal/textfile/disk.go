package textfile

import (
	"io"
	"io/fs"
	"os"
)

// Disk is this machine's files.
type Disk struct{}

// Stat follows links.
func (Disk) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

// ReadDir is sorted by name.
func (Disk) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

// Open is [Open].
func (Disk) Open(path string) (io.ReadCloser, error) {
	f, _, err := Open(path)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Write is [Write].
func (Disk) Write(path string, data []byte, perm fs.FileMode) error { return Write(path, data, perm) }

// Remove removes a file or an empty folder.
func (Disk) Remove(path string) error { return os.Remove(path) }
