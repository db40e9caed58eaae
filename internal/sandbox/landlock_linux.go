package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/talaria/talaria/internal/cond"
)

const (
	readFile  = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	writeFile = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	changeDir = unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SYM | unix.LANDLOCK_ACCESS_FS_REFER
	makeDevice = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	// reachSocket covers the named sockets that were made outside the sandbox.
	reachSocket = 1 << 16

	// The versions of Landlock that brought what is used here.
	referABI, truncateABI, scopeABI, socketABI = 2, 3, 6, 9

	devices = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/pts /dev/dri /dev/kfd /dev/nvidia*"
)

var landlockABI = sync.OnceValue(func() int {
	version, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return max(int(version), 0)
})

// HasLandlock reports whether the kernel has it.
func HasLandlock() bool { return landlockABI() > 0 }

// landlock confines this thread. Behind mounts it is the second fence, and what keeps
// commands from devices, sockets and other processes.
func landlock(s setup) error {
	abi := landlockABI()
	if abi == 0 && s.Mounts {
		return nil
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: readFile | writeFile | changeDir | makeDevice | reachSocket, Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	for since, right := range map[int]uint64{referABI: unix.LANDLOCK_ACCESS_FS_REFER, truncateABI: unix.LANDLOCK_ACCESS_FS_TRUNCATE, socketABI: reachSocket} {
		if abi < since {
			attr.Handled_access_fs &^= right
		}
	}
	if abi < scopeABI {
		attr.Scoped = 0
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("landlock: %w", errno)
	}
	defer unix.Close(int(ruleset))
	for path, rights := range rightsOf(s) {
		allow(ruleset, path, rights&attr.Handled_access_fs)
	}
	if _, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return fmt.Errorf("landlock: %w", errno)
	}
	return nil
}

func rightsOf(s setup) map[string]uint64 {
	rights := map[string]uint64{}
	if s.Mounts {
		rights["/"] = readFile
	}
	for pattern := range strings.FieldsSeq(devices) {
		found, _ := filepath.Glob(pattern) // the patterns are valid
		for _, path := range found {
			rights[path] = readFile | writeFile
		}
	}
	for path := range strings.FieldsSeq(harmless) {
		rights[path] = reachSocket
	}
	for _, r := range s.Steps {
		rights[r.Path] |= map[Access]uint64{ReadOnly: readFile, Writable: readFile | writeFile | changeDir}[r.Access]
		if r.Sockets {
			rights[r.Path] |= reachSocket
		}
	}
	return rights
}

// allow passes over a path that takes no rule: it then stays denied.
func allow(ruleset uintptr, path string, rights uint64) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &^= changeDir
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
}

// pieces is the plan for Landlock alone, which cannot take a path out of a folder that it
// grants. So a folder that holds something with less access is granted entry by entry.
func (p Plan) pieces() (pieces []Rule) {
	steps := slices.DeleteFunc(p.steps(), func(r Rule) bool {
		info, err := os.Lstat(r.Path)
		return r.Access == Hidden && (err != nil || info.Mode()&fs.ModeSocket != 0) // sockets have a right of their own
	})
	var visit func(path string, readable bool)
	visit = func(path string, readable bool) {
		r := p.At(path)
		below := slices.DeleteFunc(slices.Clone(steps), func(s Rule) bool { return s.Path == path || !within(path, s.Path) })
		hides := slices.ContainsFunc(below, func(s Rule) bool { return s.Access == Hidden })
		whole := r.Access == Writable && !slices.ContainsFunc(below, func(s Rule) bool { return s.Access != Writable })
		if whole || r.Access != Hidden && !hides && !readable {
			pieces, readable = append(pieces, Rule{Path: path, Access: cond.If(whole, Writable), Sockets: r.Sockets && whole}), true
		}
		if len(below) > 0 {
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				if child := filepath.Join(path, entry.Name()); !whole || slices.ContainsFunc(below, func(s Rule) bool { return within(child, s.Path) }) {
					visit(child, readable)
				}
			}
		}
	}
	visit("/", false)
	return pieces
}
