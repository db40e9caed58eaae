package paths

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// native reads a path as Git's bash prints it, such as /c/Users or /tmp, and gives any
// other that begins at a root the drive of dir.
func native(dir, path string) string {
	rest, rooted := strings.CutPrefix(filepath.ToSlash(path), "/")
	switch top, below, _ := strings.Cut(rest, "/"); {
	case !rooted || filepath.IsAbs(path):
		return path
	case len(top) == 1:
		return strings.ToUpper(top) + ":/" + below
	case top == "tmp":
		return filepath.Join(os.TempDir(), below)
	}
	return filepath.VolumeName(dir) + path
}

// resolve asks the system, because [filepath.EvalSymlinks] stops at a junction and keeps a \\?\.
func resolve(path string) (string, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return "", err
	}
	file, err := windows.CreateFile(name, 0, 0, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return filepath.EvalSymlinks(path)
	}
	defer func() { _ = windows.CloseHandle(file) }()
	var buffer [4096]uint16
	n, err := windows.GetFinalPathNameByHandle(file, &buffer[0], uint32(len(buffer)), 0)
	final := strings.TrimPrefix(windows.UTF16ToString(buffer[:]), `\\?\`)
	if err != nil || int(n) >= len(buffer) || !filepath.IsAbs(final) { // a share keeps the name it was given
		return filepath.EvalSymlinks(path)
	}
	return final, nil
}
