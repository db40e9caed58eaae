//go:build linux

package remote

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/backendtest"
	"github.com/talaria/talaria/internal/testkit"
)

const testImage = "localhost/busybox:test"

// startPodman puts on PATH a podman with a store of its own, which holds the test image.
func startPodman(t *testing.T) {
	podman, dir := testkit.Need(t, "podman"), t.TempDir()
	testkit.Need(t, "runc")
	runroot, err := os.MkdirTemp("/tmp", "podman") //nolint:usetesting // Podman refuses a path of over 50 bytes
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, os.RemoveAll(runroot)) })
	// Podman's own limits are higher than some machines allow.
	testkit.Write(t, dir, "containers.conf", "[containers]\ndefault_ulimits = ['nofile=1024:1024', 'nproc=1024:1024']\n"+
		"[engine]\npull_policy = 'never'\nevents_logger = 'none'\nexit_command_delay = 1\n")
	t.Setenv("CONTAINERS_CONF", filepath.Join(dir, "containers.conf"))
	shim(t, "podman", fmt.Sprintf(`exec %s --root %s/store --runroot %s --tmpdir %[3]s/tmp --storage-driver vfs --runtime runc "$@"`, podman, dir, runroot))
	run(t, "tar", "-C", busyboxRoot(t, t.TempDir()), "-cf", dir+"/image.tar", ".")
	run(t, "podman", "import", dir+"/image.tar", testImage)
}

func TestDocker(t *testing.T) {
	startPodman(t)
	podman := func(t *testing.T) settings {
		s := newSettings(t, "docker")
		s.Own.DockerProgram, s.Own.DockerImage = "podman", testImage
		return s
	}
	containers := func(t *testing.T) []string { return strings.Fields(run(t, "podman", "ps", "--all", "--quiet")) }

	backendtest.Run(t, func(t *testing.T) backend.Backend { return podman(t).open(t) })
	t.Run("Persistence", func(t *testing.T) { podman(t).keepsFiles(t) })
	testkit.Equal(t, containers(t), []string{})

	t.Run("Hardened", func(t *testing.T) {
		t.Setenv("SECRET", "of the host")
		s := podman(t)
		s.Env = map[string]string{"FORWARDED": "a", "PASSED": "b"}
		s.Own.DockerForwardEnv, s.Common.Passthrough, s.Own.DockerEnv = []string{"FORWARDED"}, []string{"PASSED"}, map[string]string{"SET": "c"}
		p := s.enter(t)
		testkit.Contains(t, p.Sh("cat /proc/self/status"), "NoNewPrivs:\t1", "CapBnd:\t00000000000000cb")
		testkit.Equal(t, p.Sh(`ls /sys/class/net; echo "$FORWARDED$PASSED$SET$SECRET"`), "lo\nabc\n")
		limits := run(t, "podman", "inspect", "--format={{with .HostConfig}}{{.PidsLimit}} {{.Memory}} {{.NanoCpus}}{{end}}", containers(t)[0])
		if controllers := run(t, "podman", "info", "--format={{.Host.CgroupControllers}}"); strings.Contains(controllers, "cpu ") {
			testkit.Equal(t, limits, "1024 5368709120 1000000000\n")
		}
	})
	t.Run("Mounts", func(t *testing.T) {
		s := podman(t)
		s.Own.DockerMountCwd, s.Own.DockerHostUser = true, true
		s.Own.DockerVolumes = []string{testkit.Write(t, t.TempDir(), "file", "shared") + ":/data:ro"}
		p := s.enter(t)
		testkit.Equal(t, p.Sh("cp /data/file copy; ! touch /data/new 2>/dev/null && id -u"), fmt.Sprintln(os.Getuid()))
		testkit.Equal(t, testkit.Read(p.Workspace, "copy"), "shared")
		p.Workspace = t.TempDir()
		testkit.Equal(t, p.Sh("ls"), "")
	})
	t.Run("Killed", func(t *testing.T) {
		s := podman(t)
		other := s.enter(t)
		other.Sh("true")
		s.killTalaria(t)
		testkit.Eventually(t, "only the other's container to be left", func() bool { return len(containers(t)) == 1 })
		testkit.Equal(t, other.Beating(), false)
	})
	t.Run("ContainerDies", func(t *testing.T) {
		p := podman(t).enter(t)
		job := p.Start(backend.Command{Script: "echo once >>runs; echo ready; sleep 300"})
		job.Await("ready")
		run(t, "podman", "kill", containers(t)[0])
		testkit.Contains(t, job.Wait().Note, "was not run again")
		testkit.Eventually(t, "a new container", func() bool { _, err := p.Files().Stat(p.Dir); return err == nil })
		testkit.Equal(t, p.Sh("cat runs"), "once\n")
	})
	t.Run("NoPTY", func(t *testing.T) {
		_, err := podman(t).enter(t).Try(backend.Command{PTY: true})
		testkit.Fails(t, err, "util-linux", "without pty")
	})
	t.Run("NoImage", func(t *testing.T) {
		s := podman(t)
		s.Own.DockerImage, s.Own.DockerExtraArgs = "localhost/missing", []string{"--pull=never"}
		s.fails(t, "did not start", "terminal.docker_image is localhost/missing")
	})
}

func TestDockerEngine(t *testing.T) {
	s := newSettings(t, "docker")
	shim(t, "docker", `echo '{"ServerErrors":["Cannot connect to the Docker daemon"]}'`)
	s.fails(t, "Cannot connect to the Docker daemon", "start the engine")

	shim(t, "docker", `[ $1 = info ] || { echo "$*" >&2; exit 1; }; echo '{"MemoryLimit":true,"CpuCfsQuota":false,"PidsLimit":true}'`)
	s.fails(t, "--pids-limit=1024 --memory=5120m --network=none")
}
