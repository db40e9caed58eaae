//go:build linux

package remote

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/backendtest"
	"github.com/talaria/talaria/internal/testkit"
)

// settings are the arguments of Open, in a form that another process can be given.
type settings struct {
	Common backend.Options
	Own    Options
	Home   string
	Env    map[string]string
}

func newSettings(t *testing.T, name string) settings {
	return settings{backend.Options{Backend: name}, Defaults(), t.TempDir(), map[string]string{}}
}

func (s settings) open(t *testing.T) backend.Backend {
	b, err := Open(s.Common, s.Own, s.Home, func(name string) string { return s.Env[name] })
	testkit.OK(t, err)
	return b
}

func (s settings) enter(t *testing.T) backendtest.Place { return backendtest.Enter(t, s.open(t)) }

func (s settings) fails(t *testing.T, parts ...string) {
	t.Helper()
	_, err := s.enter(t).Try(backend.Command{Script: "true"})
	testkit.Fails(t, err, parts...)
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), program, args...) // cleanups use it too
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, stderr.String())
	}
	return string(out)
}

// shim puts a shell script first on PATH.
func shim(t *testing.T, name, script string) {
	dir := t.TempDir()
	testkit.OK(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

// busyboxRoot makes a root file system with nothing but a static busybox.
func busyboxRoot(t *testing.T, root string) string {
	busybox := testkit.Need(t, "busybox")
	for _, dir := range []string{"bin", "etc", "proc", "sys", "dev", "tmp", "var/tmp"} {
		testkit.OK(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	testkit.OK(t, os.Chmod(filepath.Join(root, "tmp"), 0o777|os.ModeSticky))
	run(t, "cp", busybox, filepath.Join(root, "bin"))
	for applet := range strings.FieldsSeq(run(t, busybox, "--list")) {
		if applet != "busybox" {
			testkit.OK(t, os.Symlink("busybox", filepath.Join(root, "bin", applet)))
		}
	}
	return root
}

// TestMain doubles as a Talaria that starts a command and waits to be killed.
func TestMain(m *testing.M) {
	var s settings
	if json.Unmarshal([]byte(os.Getenv("VICTIM_SETTINGS")), &s) != nil {
		os.Exit(m.Run())
	}
	b, err := Open(s.Common, s.Own, s.Home, func(name string) string { return s.Env[name] })
	if err == nil {
		script := "trap '' TERM; (" + backendtest.Beat + ") & " + backendtest.AwaitBeat + "; echo ready; wait"
		_, err = b.Start(context.Background(), backend.Command{Script: script, Output: os.Stdout})
	}
	if err != nil {
		log.Fatal(err)
	}
	time.Sleep(time.Minute)
}

// killTalaria kills another process that has a stubborn command running.
func (s settings) killTalaria(t *testing.T) {
	encoded, err := json.Marshal(s)
	testkit.OK(t, err)
	victim := exec.CommandContext(t.Context(), os.Args[0])
	victim.Env, victim.Stderr = append(os.Environ(), "TMPDIR="+t.TempDir(), "VICTIM_SETTINGS="+string(encoded)), os.Stderr
	output, err := victim.StdoutPipe()
	testkit.OK(t, err)
	testkit.OK(t, victim.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	testkit.OK(t, errors.Join(err, victim.Process.Kill()))
	testkit.Fails(t, victim.Wait(), "killed")
}

func awaitSilence(p backendtest.Place) {
	testkit.Eventually(p, "the command to die", func() bool { return !p.Beating() })
}

// keepsFiles checks container_persistent both ways.
func (s settings) keepsFiles(t *testing.T) {
	for _, persistent := range []bool{true, false} {
		s.Own.Persistent = persistent
		first := s.enter(t)
		first.Sh("echo kept >file; echo kept >~/file")
		testkit.OK(t, first.Backend.Close())
		second := s.enter(t)
		testkit.Equal(t, second.Sh("cat file ~/file 2>&1 || :") == "kept\nkept\n", persistent)
		testkit.OK(t, second.Backend.Close())
	}
}
