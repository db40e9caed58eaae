package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// mount makes everything read-only, and then lays each step over it.
func mount(steps []Rule) error {
	readOnly := func(fd int, path string, flags uint) error {
		return unix.MountSetattr(fd, path, flags|unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	// What is shown is taken first, while it can still be reached and written.
	trees, isDir := make([]int, len(steps)), make([]bool, len(steps))
	for i, r := range steps {
		info, err := os.Stat(r.Path)
		source := r.Path
		if isDir[i] = err == nil && info.IsDir(); r.Access == Hidden {
			source = os.DevNull
		}
		if trees[i], err = unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.AT_RECURSIVE|unix.O_CLOEXEC); err == nil && r.Access != Writable {
			err = readOnly(trees[i], "", unix.AT_RECURSIVE)
		}
		if errors.Is(err, unix.ENOENT) { // a socket, and its folder, can go at any moment
			trees[i] = -1
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", r.Path, err)
		}
		defer unix.Close(trees[i])
	}
	rootWritable := len(steps) > 0 && steps[0].Path == "/" && steps[0].Access == Writable
	if !rootWritable {
		if err := readOnly(unix.AT_FDCWD, "/", unix.AT_RECURSIVE); err != nil {
			return err
		}
	}
	var blinds []string
	for i, r := range steps {
		var err error
		switch {
		case r.Path == "/", trees[i] < 0:
		case r.Access == Hidden && isDir[i]:
			err, blinds = unix.Mount("hidden", r.Path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755,size=64k"), append(blinds, r.Path)
		default:
			if slices.ContainsFunc(blinds, func(dir string) bool { return within(dir, r.Path) }) && r.Access != Hidden {
				err = mountPoint(r.Path, isDir[i])
			}
			err = cmp.Or(err, unix.MoveMount(trees[i], "", unix.AT_FDCWD, r.Path, unix.MOVE_MOUNT_F_EMPTY_PATH))
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("%s: %w", r.Path, err)
		}
	}
	for _, dir := range blinds {
		if err := readOnly(unix.AT_FDCWD, dir, 0); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("%s: %w", dir, err)
		}
	}
	return nil
}

// mountPoint makes a place for what is shown inside a hidden folder.
func mountPoint(path string, isDir bool) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	} else if isDir {
		return os.MkdirAll(path, 0o755)
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o600))
}

// raiseLoopback lets a command with no network still talk to its own servers.
func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}
