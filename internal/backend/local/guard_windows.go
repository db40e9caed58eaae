package local

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

const joinGuard = ``

// A guard is a job object that kills its processes when its last handle closes,
// as it does however we die. Each command has a job of its own inside it.
type guard struct{ job windows.Handle }

func newGuard() (*guard, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	return &guard{job}, nil
}

func (g *guard) gone() bool { return false }
func (g *guard) close()     { _ = windows.CloseHandle(g.job) }

func (g *guard) start(cmd *exec.Cmd, _ bool, run func() (pid int, err error)) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	// Suspended, or it could start a child before it is in the job.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
	if _, err := run(); err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	var assigned error
	err = cmd.Process.WithHandle(func(process uintptr) {
		assigned = errors.Join(
			windows.AssignProcessToJobObject(g.job, windows.Handle(process)),
			windows.AssignProcessToJobObject(job, windows.Handle(process)))
		if assigned == nil {
			assigned = resume(process)
		}
	})
	if err = errors.Join(err, assigned); err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), windows.CloseHandle(job))
	}
	return &group{job: job}, nil
}

// resume takes a process, because os/exec has closed the handle of its thread.
func resume(process uintptr) error {
	if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(process); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

// group is the processes of one command. After release, job is invalid and every
// call on it fails harmlessly.
type group struct {
	mu  sync.Mutex
	job windows.Handle
}

func (g *group) alive() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	var list struct { // JOBOBJECT_BASIC_PROCESS_ID_LIST
		assigned, listed uint32
		ids              [16]uintptr
	}
	err := windows.QueryInformationJobObject(g.job, windows.JobObjectBasicProcessIdList,
		uintptr(unsafe.Pointer(&list)), uint32(unsafe.Sizeof(list)), nil)
	return errors.Is(err, windows.ERROR_MORE_DATA) || slices.ContainsFunc(list.ids[:list.listed], isAtWork)
}

// isAtWork leaves out the console's host, which is in the job and ends a moment after the shell.
func isAtWork(id uintptr) bool {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(id))
	if err != nil {
		return errors.Is(err, windows.ERROR_ACCESS_DENIED)
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var name [windows.MAX_PATH]uint16
	_ = windows.QueryFullProcessImageName(process, 0, &name[0], new(uint32(len(name)))) // with no name, it counts
	state, _ := windows.WaitForSingleObject(process, 0)
	return state != windows.WAIT_OBJECT_0 && !strings.EqualFold(filepath.Base(windows.UTF16ToString(name[:])), "conhost.exe")
}

func (g *group) terminate()  { g.kill() }
func (*group) marked() []int { return nil }

func (g *group) kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = windows.TerminateJobObject(g.job, 1)
}

func (g *group) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = windows.CloseHandle(g.job)
	g.job = windows.InvalidHandle
}

func openTerminal() (ours, theirs *os.File, err error) {
	return nil, nil, errors.New("pty is not available on Windows; run the command without it")
}
