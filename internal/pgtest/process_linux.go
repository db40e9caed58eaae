package pgtest

import (
	"os"
	"syscall"
)

const quit = syscall.SIGQUIT

// unprivileged gives dir to nobody if we are root, as whom PostgreSQL does not run.
func unprivileged(dir string) *syscall.SysProcAttr {
	const nobody = 65534
	attr := &syscall.SysProcAttr{Pdeathsig: quit}
	if os.Getuid() == 0 && os.Chown(dir, nobody, nobody) == nil {
		attr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attr
}
