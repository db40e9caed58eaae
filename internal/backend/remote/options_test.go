//go:build linux

package remote

import (
	"os"
	"testing"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/testkit"
)

func TestOpenStartsNothingAndErrorsNameTheFix(t *testing.T) {
	t.Setenv("PATH", "")
	for name, fix := range map[string]string{
		"docker": "terminal.docker_program", "ssh": "terminal.ssh_host", "singularity": "install Apptainer",
		"daytona": "DAYTONA_API_KEY", "modal": "addons/talaria-modal",
	} {
		s := newSettings(t, name)
		testkit.OK(t, s.open(t).Close())
		made, _ := os.ReadDir(s.Home)
		testkit.Equal(t, len(made), 0)
		s.fails(t, name+": ", fix)
	}
	_, err := Open(backend.Options{Backend: "vercel"}, Defaults(), "", nil)
	testkit.Fails(t, err, `"vercel"`, "docker, ssh")
}

func TestDir(t *testing.T) {
	for _, c := range [][3]string{
		{"docker", "", "/workspace"}, {"modal", ".", "/workspace"}, {"daytona", "src", "/workspace/src"},
		{"ssh", "", "~"}, {"ssh", "src", "~/src"}, {"ssh", "/srv/", "/srv"},
	} {
		s := newSettings(t, c[0])
		s.Common.Dir = c[1]
		testkit.Equal(t, s.enter(t).Dir, c[2])
	}
}

func TestIsolated(t *testing.T) {
	for name, isolated := range map[string]bool{"docker": true, "singularity": true, "daytona": true, "modal": true, "ssh": false, "local": false} {
		testkit.Equal(t, Defaults().Isolated(name), isolated)
	}
	for _, o := range []Options{{DockerMountCwd: true}, {DockerVolumes: []string{"/:/host"}}, {DockerExtraArgs: []string{"--privileged"}}} {
		testkit.Equal(t, o.Isolated("docker"), false)
	}
}
