package store

import (
	"strings"

	"golang.org/x/sys/unix"
)

func networkFileSystem(dir string) string {
	var info unix.Statfs_t
	if unix.Statfs(dir, &info) != nil {
		return ""
	}
	if name := unix.ByteSliceToString(info.Fstypename[:]); info.Flags&unix.MNT_LOCAL == 0 || strings.Contains(name, "virt") {
		return name
	}
	return ""
}
