// Package testkit holds the few helpers that the tests of many packages share.
package testkit

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

// Need returns the path of a program. Without it the test is skipped, or in CI fails.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	Require(t, err == nil, program+" on PATH")
	return path
}

// Require skips a test on a machine that lacks something, and fails it in CI.
func Require(t testing.TB, has bool, what string) {
	t.Helper()
	if !has && os.Getenv("CI") != "" {
		t.Fatalf("needs %s, and CI may skip nothing", what)
	} else if !has {
		t.Skipf("needs %s", what)
	}
}

// OK ends the test if err is not nil.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal checks two values deeply.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

// Contains checks that text has each of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

// Lacks checks that text has none of the parts.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%.4000s", part, text)
		}
	}
}

// Fails checks that err is an error whose text has each of the parts.
func Fails(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	Contains(t, err.Error(), parts...)
}

// Write creates files below dir, from pairs of name and content, and returns dir.
func Write(t testing.TB, dir string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(dir, pairs[i])
		OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
		OK(t, os.WriteFile(path, []byte(pairs[i+1]), 0o644))
	}
	return dir
}

// Hollow makes a file that has a size and takes no room, and returns its path.
func Hollow(t testing.TB, dir, name string, size int64) string {
	t.Helper()
	path := filepath.Join(Write(t, dir, name, ""), name)
	OK(t, os.Truncate(path, size))
	return path
}

// Read returns a file's content, or "" if there is no such file.
func Read(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return string(data)
}

// Eventually waits for something that happens in another process. Its limit only
// ends a test that would hang.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// Running reports whether a process exists and is not a zombie.
func Running(t testing.TB, pid string) bool {
	t.Helper()
	if pid = strings.TrimSpace(pid); pid == "" {
		t.Fatal("no process id")
	}
	if _, after, ok := strings.Cut(Read("/proc", pid, "stat"), ") "); ok || Read("/proc/self/stat") != "" {
		return ok && after[0] != 'Z'
	}
	state, _ := exec.CommandContext(t.Context(), Need(t, "ps"), "-o", "stat=", "-p", pid).Output()
	return len(state) > 0 && state[0] != 'Z'
}

// TALARIA_TEST_PATIENCE, such as 10s, makes a test that hangs fail sooner.
var patience = func() time.Duration {
	chosen, _ := time.ParseDuration(os.Getenv("TALARIA_TEST_PATIENCE"))
	return cmp.Or(chosen, time.Minute)
}()

// Patience is how long [Eventually] waits.
func Patience() time.Duration { return patience }
