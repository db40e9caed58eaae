//go:build unix

package textfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

func hasHardLinks(f *os.File) bool {
	var stat syscall.Stat_t
	return syscall.Fstat(int(f.Fd()), &stat) == nil && stat.Nlink > 1
}

func copyOwner(f *os.File, from fs.FileInfo) error {
	if stat, ok := from.Sys().(*syscall.Stat_t); ok {
		return f.Chown(int(stat.Uid), int(stat.Gid))
	}
	return nil
}

// needsInPlace reports whether a file can be written but not replaced: its owner
// is another user or has no id in this container, its folder is read-only, or it is a mount point.
func needsInPlace(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EBUSY) || errors.Is(err, errors.ErrUnsupported)
}
