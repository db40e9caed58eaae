//go:build unix

package update

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

// standIn writes a program that tells a version. These tests are not parallel, since a fork
// during the write would keep the file busy.
func standIn(t *testing.T, path, version string) string {
	testkit.OK(t, os.WriteFile(path, []byte("#!/bin/sh\necho talaria version "+version+"\n"), 0o755))
	return path
}

func runs(t *testing.T, path, want string) {
	t.Helper()
	version, err := versionOf(t.Context(), path)
	testkit.OK(t, err)
	testkit.Equal(t, version, want)
}

// eachWay tests with v2 in place of v1, by one rename and by stepping aside.
func eachWay(t *testing.T, test func(*testing.T, *Program)) {
	for name, windows := range map[string]bool{"unix": false, "windows": true} {
		t.Run(name, func(t *testing.T) {
			p, err := Open(standIn(t, filepath.Join(t.TempDir(), "talaria"), "v1"))
			testkit.OK(t, err)
			defer p.Close()
			p.windows = windows
			testkit.OK(t, p.swap(standIn(t, p.scratch(), "v2")))
			test(t, p)
		})
	}
}

func TestRollbackGoesBackAndForth(t *testing.T) {
	eachWay(t, func(t *testing.T, p *Program) {
		for _, want := range []string{"v1", "v2"} {
			version, err := p.Rollback(t.Context())
			testkit.OK(t, err)
			testkit.Equal(t, version, want)
			runs(t, p.path, want)
		}
		testkit.OK(t, os.Chmod(p.previous(), 0o644))
		_, err := p.Rollback(t.Context())
		testkit.Fails(t, err, "does not run")
		runs(t, p.path, "v2")
	})
}

// D23
func TestALockedFileLeavesTheOldVersion(t *testing.T) {
	eachWay(t, func(t *testing.T, p *Program) {
		next := standIn(t, p.scratch(), "v3")
		for _, locked := range []string{p.path, next} {
			p.rename = func(from, to string) error {
				if from == locked || to == locked {
					return os.ErrPermission
				}
				return os.Rename(from, to)
			}
			testkit.Fails(t, p.swap(next), "cannot replace", "try again")
			runs(t, p.path, "v2")
			runs(t, p.previous(), "v1")
		}
	})
}
