package sandbox

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// refused are the calls that would undo the mounts, go round them, or reach the kernel's own stores.
var refused = [...]uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSPICK,
	unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_TREE_ATTR, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SETNS, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
	unix.SYS_BPF, unix.SYS_IO_URING_SETUP, unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_USERFAULTFD,
}

// filterSyscalls confines this thread.
func filterSyscalls(s setup) error {
	const (
		numberAt, archAt, firstArgumentAt = 0, 4, 16 // in struct seccomp_data
		otherABI                          = 0x40000000
		load, equal, atLeast, give        = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE, unix.BPF_RET
	)
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "arm": unix.AUDIT_ARCH_ARM, "riscv64": unix.AUDIT_ARCH_RISCV64}[runtime.GOARCH]
	if !known {
		return fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}
	refuse, permit := unix.SockFilter{Code: give, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}, unix.SockFilter{Code: give, K: unix.SECCOMP_RET_ALLOW}
	program := []unix.SockFilter{{Code: load, K: archAt}, {Code: equal, K: arch, Jt: 1}, refuse, {Code: load, K: numberAt}, {Code: atLeast, K: otherABI, Jf: 1}, refuse}
	refuseEach := func(values ...uint32) {
		for _, value := range values {
			program = append(program, unix.SockFilter{Code: equal, K: value, Jf: 1}, refuse)
		}
	}
	refuseEach(refused[:]...)
	if !s.Mounts && landlockABI() < truncateABI {
		refuseEach(unix.SYS_TRUNCATE)
	}
	program = append(program, unix.SockFilter{Code: equal, K: unix.SYS_SOCKET, Jt: 1}, permit, unix.SockFilter{Code: load, K: firstArgumentAt})
	if refuseEach(unix.AF_VSOCK); !s.Mounts && !s.Network {
		refuseEach(unix.AF_INET, unix.AF_INET6)
	}
	if !s.Mounts && landlockABI() < socketABI { // nothing else would keep it from Docker's socket
		refuseEach(unix.AF_UNIX)
	}
	program = append(program, permit)
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	return nil
}
