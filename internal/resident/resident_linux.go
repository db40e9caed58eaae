package resident

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// shed leaves a mapping that has been written to, as by a loader or a debugger: the file does not have that.
func shed() {
	maps, err := os.Open("/proc/self/smaps")
	if err != nil {
		return
	}
	defer maps.Close()
	var start, end uintptr
	var program, inode, mode string
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		switch fields := strings.Fields(lines.Text()); {
		case len(fields) >= 5 && strings.Contains(fields[0], "-"):
			_, _ = fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			if mode, inode = fields[1], fields[3]+fields[4]; program == "" {
				program = inode
			}
			if inode != program || fields[4] == "0" {
				return // the program's mappings come first
			}
		case len(fields) == 3 && fields[0] == "Anonymous:" && fields[1] == "0" && !strings.Contains(mode, "w"):
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_DONTNEED)
		}
	}
}
