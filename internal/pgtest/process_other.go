//go:build !linux

package pgtest

import "syscall"

const quit = syscall.SIGKILL

func unprivileged(string) *syscall.SysProcAttr { return nil }
