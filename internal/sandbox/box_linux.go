package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxBoxes is how many are kept ready. One that is dropped lasts as long as its commands do.
const maxBoxes = 8

// Boxes starts confined commands. Building a sandbox takes longer than most commands do,
// so each plan gets a box: a copy of this program that confines itself once, and then
// starts that plan's commands.
type Boxes struct {
	mu    sync.Mutex
	ready []*box // the most recently used last
	// plain is set once namespaces have been refused.
	plain   bool
	running sync.WaitGroup
}

type box struct {
	key     string
	kind    string
	control *net.UnixConn
}

// setup is what a box is told when it starts.
type setup struct {
	Steps   []Rule
	Network bool
	Mounts  bool
}

// request is a command for a box. Its standard streams and further files come with it.
type request struct {
	Path, Dir string
	Args, Env []string
	Terminal  bool
}

type reply struct {
	PID, Code int
	Error     string
}

// Available reports whether this system can confine a command.
func (b *Boxes) Available() bool { return HasLandlock() || HasNamespaces() }

// HasNamespaces reports whether this system lets us mount.
var HasNamespaces = sync.OnceValue(func() bool {
	var b Boxes
	defer b.Close()
	box, err := b.open(setup{Mounts: true, Network: true})
	return err == nil && box.control.Close() == nil
})

// Start runs a command under a plan, in a session of its own. Its streams must be files.
func (b *Boxes) Start(plan Plan, cmd *exec.Cmd, terminal bool) (started Started, err error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return started, err
	}
	defer null.Close()
	conn, theirs, err := socketPair()
	if err != nil {
		return started, err
	}
	stdin, _ := cmd.Stdin.(*os.File)
	var fds []int
	for _, f := range append([]*os.File{theirs, cmp.Or(stdin, null), cmd.Stdout.(*os.File), cmd.Stderr.(*os.File)}, cmd.ExtraFiles...) {
		fds = append(fds, int(f.Fd()))
	}
	// What fits in the socket goes first, so that the box has to wake only once.
	message, _ := json.Marshal(request{cmd.Path, cmd.Dir, cmd.Args, cmd.Env, terminal}) // only strings
	sent, _ := conn.Write(message[:min(len(message), 16<<10)])                          // a failure shows below
	started.Kind, err = b.hand(plan, unix.UnixRights(fds...))
	_ = theirs.Close() // the box has its own, if it got one
	var first reply
	replies := json.NewDecoder(conn)
	if err == nil && sent < len(message) {
		_, err = conn.Write(message[sent:])
	}
	if err == nil {
		err = replies.Decode(&first)
	}
	if r := plan.At(cmd.Dir); first.Error != "" && r.Access == Hidden {
		first.Error = fmt.Sprintf("%s is hidden from commands, as it is %s; work in another folder", cmd.Dir, r.Why)
	}
	if err != nil || first.Error != "" {
		return started, errors.Join(cmp.Or(err, errors.New(first.Error)), conn.Close())
	}
	started.PID, started.Wait = first.PID, func() int {
		defer conn.Close()
		var last reply
		if replies.Decode(&last) != nil { // the box was killed, so nobody can tell how the command ends
			_ = unix.Kill(-first.PID, unix.SIGKILL)
			return 128 + int(unix.SIGKILL)
		}
		return last.Code
	}
	return started, nil
}

// hand passes a command's files to the plan's box, and makes a new one if that is gone.
func (b *Boxes) hand(plan Plan, rights []byte) (kind string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for range 2 {
		var found *box
		if found, err = b.take(plan); err != nil {
			return "", err
		}
		if _, _, err = found.control.WriteMsgUnix([]byte{0}, rights, nil); err == nil {
			if b.ready = append(b.ready, found); len(b.ready) > maxBoxes {
				_, b.ready = b.ready[0].control.Close(), b.ready[1:]
			}
			return found.kind, nil
		}
		_ = found.control.Close()
	}
	return "", err
}

func (b *Boxes) take(plan Plan) (*box, error) {
	s := setup{Network: plan.Network, Mounts: !b.plain}
	steps := plan.steps()
	if b.plain {
		steps = plan.pieces()
	}
	// A mount or a rule stays with the file that it was made on, so a file that has been replaced needs a new box.
	// Its inode's number alone would not tell: those are used again.
	key := fmt.Appendln(nil, s.Network)
	for _, r := range steps {
		var stat unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, r.Path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
			continue
		}
		born := stat.Btime
		if r.Access != Writable && stat.Mode&unix.S_IFMT == unix.S_IFREG && s.Mounts { // not every file system knows the birth
			born = stat.Ctime
		}
		s.Steps, key = append(s.Steps, r), fmt.Appendln(key, r.Path, r.Access, r.Sockets, stat.Ino, born.Sec, born.Nsec)
	}
	if i := slices.IndexFunc(b.ready, func(old *box) bool { return old.key == string(key) }); i >= 0 {
		found := b.ready[i]
		b.ready = slices.Delete(b.ready, i, i+1)
		return found, nil
	}
	opened, err := b.open(s)
	if err != nil && !b.plain && HasLandlock() && !HasNamespaces() {
		b.plain = true
		return b.take(plan)
	} else if err != nil {
		return nil, fmt.Errorf("the sandbox cannot be built: %w; the user can run without one by setting terminal.sandbox to off", err)
	}
	opened.key = string(key)
	return opened, nil
}

// open tries root's own right to mount first: in a user namespace, root would lose other users' files.
func (b *Boxes) open(s setup) (opened *box, err error) {
	if !s.Mounts {
		return b.spawn(s, LandlockOnly, &syscall.SysProcAttr{})
	}
	flags := uintptr(unix.CLONE_NEWNS)
	if !s.Network {
		flags |= unix.CLONE_NEWNET
	}
	if os.Geteuid() == 0 {
		if opened, err = b.spawn(s, Namespaces, &syscall.SysProcAttr{Cloneflags: flags}); err == nil {
			return opened, nil
		}
	}
	return b.spawn(s, Namespaces, &syscall.SysProcAttr{
		Cloneflags: flags | unix.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
	})
}

func (b *Boxes) spawn(s setup, kind string, attr *syscall.SysProcAttr) (*box, error) {
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	attr.Setsid = true
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{boxName}, Env: []string{"GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0"}, Dir: "/", Stdin: theirs, SysProcAttr: attr}
	if err = errors.Join(cmd.Start(), theirs.Close()); err != nil {
		return nil, errors.Join(err, control.Close())
	}
	b.running.Go(func() { _ = cmd.Wait() }) // it reports trouble through its socket
	var ready reply
	if err = cmp.Or(json.NewEncoder(control).Encode(s), json.NewDecoder(control).Decode(&ready)); err != nil || ready.Error != "" {
		return nil, errors.Join(cmp.Or(err, errors.New(ready.Error)), control.Close())
	}
	return &box{kind: kind, control: control}, nil
}

// Close waits for the boxes to end, which they do once their commands have.
func (b *Boxes) Close() {
	b.mu.Lock()
	for _, box := range b.ready {
		_ = box.control.Close() // that is what ends it
	}
	b.ready = nil
	b.mu.Unlock()
	b.running.Wait()
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "box"), os.NewFile(uintptr(fds[1]), "box")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}
