package sandbox

import (
	"os"
	"os/exec"
	"syscall"
)

// The ways in which commands are confined, as people are told of them.
const (
	Namespaces   = "mount namespaces, with Landlock where the kernel has it, and seccomp"
	LandlockOnly = "Landlock and seccomp only"
	Seatbelt     = "Seatbelt"
)

// Reduced is what the user is told when there are no namespaces.
const Reduced = "this system allows no user namespaces, so the sandbox grants less: no file can be created directly in a folder " +
	"that holds something protected, such as the top of a git repository or its .git. docs/security.md says how to allow them"

// Started is a process that is running.
type Started struct {
	PID int
	// Wait returns its exit code, or 128 and the number of the signal that ended it.
	Wait func() int
	// Kind is how it is confined, if it is.
	Kind string
}

// Unconfined starts a command as it is.
func Unconfined(cmd *exec.Cmd) (Started, error) {
	if err := cmd.Start(); err != nil {
		return Started{}, err
	}
	return Started{PID: cmd.Process.Pid, Wait: func() int {
		_ = cmd.Wait() // the state says it
		return exitCode(cmd.ProcessState)
	}}, nil
}

func exitCode(state *os.ProcessState) int {
	if state == nil {
		return -1
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
