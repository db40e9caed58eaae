//go:build unix

package local

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/creack/pty"
)

// A guard is a tiny shell that holds the read end of a pipe. The kernel closes
// the other end however we die, kill -9 included, and the guard then kills every
// process group on its list. Where there is /proc it also finds processes that
// left their group, by the mark in their environment.
const guardScript = `groups=
while read -r op id; do
	case $op$groups in
	+*) groups="$groups $id " ;;
	-*" $id "*) groups=${groups%%" $id "*}${groups#*" $id "} ;;
	esac
done
for id in $groups; do kill -s KILL -- "-$id"; done
for try in 1 2 3 4 5; do
	marked=$(grep -lsF "$1" /proc/[0-9]*/environ)
	[ -n "$marked" ] || break
	for file in $marked; do file=${file#/proc/}; kill -s KILL "${file%%/*}"; done
done`

const (
	// joinGuard has each command put itself on the list. It holds the pipe open
	// until it has, so there is no moment at which it could be missed.
	joinGuard = `echo + $$ >&3; exec 3>&-; `
	markName  = "TALARIA_OWNER"
)

type guard struct {
	list   *os.File
	mark   string
	next   int
	exited chan struct{}
}

func newGuard() (*guard, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer read.Close()
	g := &guard{list: write, mark: markName + "=" + rand.Text(), exited: make(chan struct{})}
	cmd := exec.Command("/bin/sh", "-c", guardScript, "talaria-guard", g.mark) //nolint:noctx // it has to outlive us
	cmd.Stdin, cmd.Dir, cmd.Env = read, "/", []string{"LC_ALL=C", "PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, write.Close())
	}
	go func() {
		_ = cmd.Wait() // its status is that of its last kill
		close(g.exited)
	}()
	return g, nil
}

func (g *guard) gone() bool { return isDone(g.exited) }

func (g *guard) close() {
	closeAll(g.list)
	<-g.exited
}

// start runs cmd in a session of its own, where it cannot read our terminal.
func (g *guard) start(cmd *exec.Cmd, terminal bool, run func() (pid int, err error)) (*group, error) {
	g.next++
	mark := fmt.Sprintf("%s-%d.", g.mark, g.next)
	cmd.Env, cmd.ExtraFiles = append(cmd.Env, mark), []*os.File{g.list}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: terminal}
	pid, err := run()
	return &group{id: pid, mark: mark, list: g.list}, err
}

// group is the processes of one command.
type group struct {
	id       int
	mark     string
	list     *os.File
	released atomic.Bool
}

func (g *group) alive() bool { return !g.released.Load() && syscall.Kill(-g.id, 0) == nil }
func (g *group) terminate()  { g.signal(syscall.SIGTERM) }
func (g *group) kill()       { g.signal(syscall.SIGKILL) }

func (g *group) release() {
	g.released.Store(true)
	_, _ = fmt.Fprintln(g.list, "-", g.id) // closed once the guard has been told to finish
}

// signal ignores errors: they mean that the process has gone already.
func (g *group) signal(sig syscall.Signal) {
	if !g.released.Load() {
		_ = syscall.Kill(-g.id, sig)
	}
	for _, pid := range g.marked() {
		if pgid, _ := syscall.Getpgid(pid); pgid != g.id {
			_ = syscall.Kill(pid, sig)
		}
	}
}

// marked lists the processes that have the group's mark, where there is /proc.
func (g *group) marked() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if env, _ := os.ReadFile("/proc/" + entry.Name() + "/environ"); bytes.Contains(env, []byte(g.mark)) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func openTerminal() (ours, theirs *os.File, err error) {
	if ours, theirs, err = pty.Open(); err == nil {
		_ = pty.Setsize(ours, &pty.Winsize{Rows: 40, Cols: 160}) // programs cope with no size
	}
	return ours, theirs, err
}
