package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const boxName = "talaria-sandbox"

// A box is this program started again under another name, whatever program has linked us in.
// During init the goroutine stays on the main thread: that is the one which is confined, and
// from which every command is forked.
func init() {
	if len(os.Args) == 1 && os.Args[0] == boxName {
		serve()
		syscall.Exit(0)
	}
}

func serve() {
	var s setup
	var ready reply
	if json.NewDecoder(os.Stdin).Decode(&s) != nil {
		return
	} else if err := confine(s); err != nil {
		ready.Error = err.Error()
	}
	if json.NewEncoder(os.Stdin).Encode(ready) != nil || ready.Error != "" {
		return
	}
	var running sync.WaitGroup
	defer running.Wait()
	for data, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(64)); ; {
		n, size, _, _, err := unix.Recvmsg(0, data, rights, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return
		}
		var files []*os.File
		messages, _ := unix.ParseSocketControlMessage(rights[:size]) // a stray byte has none
		for _, message := range messages {
			fds, _ := unix.ParseUnixRights(&message)
			for _, fd := range fds {
				files = append(files, os.NewFile(uintptr(fd), "command"))
			}
		}
		if len(files) > 0 {
			running.Go(start(files[0], files[1:]))
		}
	}
}

// start runs the command that comes over conn, and returns what reports its end.
func start(conn *os.File, files []*os.File) (report func()) {
	var r request
	var process *os.Process
	err := json.NewDecoder(conn).Decode(&r)
	if err == nil {
		process, err = os.StartProcess(r.Path, r.Args, &os.ProcAttr{Dir: r.Dir, Env: r.Env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: r.Terminal}})
	}
	for _, f := range files {
		_ = f.Close() // the command has its own
	}
	return func() {
		defer conn.Close()
		replies := json.NewEncoder(conn) // which fails only if Talaria has gone
		if err != nil {
			_ = replies.Encode(reply{Error: err.Error()})
			return
		}
		_ = replies.Encode(reply{PID: process.Pid})
		state, _ := process.Wait()
		_ = replies.Encode(reply{Code: exitCode(state)})
	}
}

func confine(s setup) (err error) {
	if s.Mounts {
		err = mount(s.Steps)
	}
	if err == nil && s.Mounts && !s.Network {
		err = raiseLoopback()
	}
	if err != nil {
		return err
	}
	// Our other threads are not confined, so no command may reach into this process.
	if err := cmp.Or(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)); err != nil {
		return err
	}
	return cmp.Or(landlock(s), dropCapabilities(), filterSyscalls(s))
}

// dropCapabilities leaves root what it needs to handle files and its own processes.
func dropCapabilities() error {
	var kept uint32
	for _, c := range []uint{unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_KILL, unix.CAP_SETGID, unix.CAP_SETUID, unix.CAP_NET_BIND_SERVICE} {
		kept |= 1 << c
	}
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	if kept &= sets[0].Permitted; os.Geteuid() != 0 {
		kept = 0
	}
	// With no_new_privs, no program that is run can get back what is not permitted now.
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &sets[0])
}
