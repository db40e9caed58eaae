// Package backendtest is the conformance suite that every backend passes. It needs only
// sh and busybox's programs where the commands run.
package backendtest

import (
	"bytes"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/testkit"
)

// Run checks a backend. Each check opens one of its own and closes it.
func Run(t *testing.T, open func(t *testing.T) backend.Backend) {
	for _, check := range []struct {
		name string
		run  func(Place)
	}{
		{"Output", output},
		{"ExitCodes", exitCodes},
		{"Directory", directory},
		{"Variables", variables},
		{"Cancel", cancel},
		{"Stop", stop},
		{"Input", input},
		{"Lingering", lingering},
		{"Concurrent", concurrent},
		{"Close", closeEndsAll},
		{"ReadAndWrite", readAndWrite},
		{"Replace", replace},
		{"Refusals", refusals},
		{"Folders", folders},
	} {
		t.Run(check.name, func(t *testing.T) { check.run(Enter(t, open(t))) })
	}
}

// Place is a workspace on a backend.
type Place struct {
	*testing.T
	Backend        backend.Backend
	Workspace, Dir string
}

// Enter makes a fresh workspace, and closes the backend when the test ends.
func Enter(t *testing.T, b backend.Backend) Place {
	workspace := t.TempDir()
	t.Cleanup(func() { testkit.OK(t, b.Close()) })
	return Place{t, b, workspace, b.Dir(workspace)}
}

// Files returns the workspace's files.
func (p Place) Files() backend.Files { return p.Backend.Files(p.Context(), p.Workspace) }

// Path returns the path of a file in the folder where commands begin.
func (p Place) Path(name string) string { return path.Join(p.Dir, name) }

// Try starts a command, by default in the place's folder.
func (p Place) Try(c backend.Command) (*Job, error) {
	job := &Job{t: p.T}
	c.Session, c.Workspace, c.Output = "test", p.Workspace, &job.output
	if c.Dir == "" {
		c.Dir = p.Dir
	}
	var err error
	job.Process, err = p.Backend.Start(p.Context(), c)
	return job, err
}

// Start is [Place.Try] for a command that must start.
func (p Place) Start(c backend.Command) *Job {
	p.Helper()
	job, err := p.Try(c)
	testkit.OK(p, err)
	return job
}

// Sh returns the output of a script that must succeed.
func (p Place) Sh(script string) string {
	p.Helper()
	job := p.Start(backend.Command{Script: script})
	if exit := job.Wait(); exit.Code != 0 {
		p.Fatalf("%s\nended with %+v:\n%s", script, exit, job.Output())
	}
	return job.Output()
}

// Job is a process and what it has written.
type Job struct {
	backend.Process
	t      *testing.T
	output lockedBuffer
}

// Output returns what has come so far.
func (j *Job) Output() string {
	j.output.Lock()
	defer j.output.Unlock()
	return j.output.data.String()
}

// Await waits for some text in the output.
func (j *Job) Await(text string) {
	j.t.Helper()
	testkit.Eventually(j.t, "the output "+text, func() bool { return strings.Contains(j.Output(), text) })
}

// Wait waits for the shell to exit.
func (j *Job) Wait() backend.Exit {
	j.t.Helper()
	testkit.Eventually(j.t, "the shell to exit", j.done)
	return j.Exit()
}

func (j *Job) done() bool {
	select {
	case <-j.Done():
		return true
	default:
		return false
	}
}

type lockedBuffer struct {
	sync.Mutex
	data bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.data.Write(p)
}

// awkward is text that a careless shell would run, split or lose.
const awkward = "-a 'b' \"c\" $(echo d) `e` \\n %s * é\n\tf "

// everyByte returns each byte value, so many times over.
func everyByte(times int) string {
	var all [256]byte
	for i := range all {
		all[i] = byte(i)
	}
	return strings.Repeat(string(all[:]), times)
}

// sameBytes compares data that is too long to print.
func sameBytes(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %d bytes, %.60q\nwant %d bytes, %.60q", len(got), got, len(want), want)
	}
}
