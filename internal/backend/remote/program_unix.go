//go:build unix

package remote

import "syscall"

// detached keeps the terminal's Ctrl-C from a client, and the client's prompts from the terminal.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
