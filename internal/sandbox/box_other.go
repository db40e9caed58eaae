//go:build !linux

package sandbox

import (
	"os"
	"os/exec"
	"runtime"
)

const seatbelt = "/usr/bin/sandbox-exec"

// Boxes starts confined commands.
type Boxes struct{}

// Available reports whether this system can confine a command.
func (*Boxes) Available() bool {
	_, err := os.Stat(seatbelt)
	return err == nil && runtime.GOOS == "darwin"
}

// Start runs a command under a plan.
func (*Boxes) Start(plan Plan, cmd *exec.Cmd, _ bool) (Started, error) {
	cmd.Path, cmd.Args = seatbelt, append([]string{seatbelt, "-p", plan.SeatbeltProfile()}, cmd.Args...)
	started, err := Unconfined(cmd)
	started.Kind = Seatbelt
	return started, err
}

// Close does nothing here.
func (*Boxes) Close() {}

// HasNamespaces reports whether this system lets us mount.
func HasNamespaces() bool { return false }
