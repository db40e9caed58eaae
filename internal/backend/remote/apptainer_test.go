//go:build linux

package remote

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/backendtest"
	"github.com/talaria/talaria/internal/testkit"
)

func TestApptainer(t *testing.T) {
	program, image := testkit.Need(t, "apptainer"), busyboxRoot(t, t.TempDir())
	if os.Getuid() == 0 { // Apptainer is for ordinary users, so root becomes one
		shim(t, "apptainer", "exec "+testkit.Need(t, "unshare")+" --map-user=65534 --map-group=65534 "+program+` "$@"`)
	}
	t.Setenv("APPTAINER_CONFIGDIR", t.TempDir())
	t.Setenv("APPTAINER_CACHEDIR", t.TempDir())
	singularity := func(t *testing.T) settings {
		s := newSettings(t, "singularity")
		s.Own.SingularityImage = image
		return s
	}
	backendtest.Run(t, func(t *testing.T) backend.Backend { return singularity(t).open(t) })
	t.Run("Persistence", func(t *testing.T) { singularity(t).keepsFiles(t) })

	t.Run("Contained", func(t *testing.T) {
		private := testkit.Write(t, t.TempDir(), "file", "private")
		t.Setenv("APPTAINER_BIND", private)
		t.Setenv("APPTAINERENV_HANDED", "private")
		t.Setenv("SECRET", "private")
		t.Chdir(private)
		p := singularity(t).enter(t)
		testkit.Lacks(t, p.Sh("cat "+private+"/file 2>/dev/null; env"), "private")
		testkit.Equal(t, p.Sh("grep -c : /proc/net/dev"), "1\n")
	})
	t.Run("Killed", func(t *testing.T) {
		s := singularity(t)
		s.killTalaria(t)
		p := s.enter(t)
		awaitSilence(p)
		testkit.OK(t, p.Backend.Close())
		left, _ := filepath.Glob(s.Home + "/sandboxes/singularity/scratch-*")
		testkit.Equal(t, left, nil)
	})
	t.Run("BuildsAnImageOnce", func(t *testing.T) {
		shim(t, "apptainer", `[ $2 = build ] && echo "$4" >>"${3%/*}/built" && exec touch "$3"; echo "$*" >&2; exit 1`)
		s := newSettings(t, "singularity")
		s.Own.SingularityImage = "example/image:1"
		s.fails(t, ".sif sh -c")
		s.fails(t, ".sif sh -c")
		testkit.Equal(t, testkit.Read(s.Home, "sandboxes/singularity/built"), "docker://example/image:1\n")
	})
}
