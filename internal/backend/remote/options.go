// Package remote runs commands in a container or on another host. Every backend here is
// the same POSIX shell scripts over a different transport, so nothing is installed there.
package remote

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/backend"
)

// Options are the keys of the terminal section that only these backends read.
type Options struct {
	DockerProgram    string            `yaml:"docker_program"`
	DockerImage      string            `yaml:"docker_image"`
	DockerVolumes    []string          `yaml:"docker_volumes"`
	DockerEnv        map[string]string `yaml:"docker_env"`
	DockerForwardEnv []string          `yaml:"docker_forward_env"`
	DockerMountCwd   bool              `yaml:"docker_mount_cwd_to_workspace"`
	DockerHostUser   bool              `yaml:"docker_run_as_host_user"`
	DockerExtraArgs  []string          `yaml:"docker_extra_args"`

	CPU        float64 `yaml:"container_cpu"`
	MemoryMB   int     `yaml:"container_memory"`
	DiskMB     int     `yaml:"container_disk"`
	Persistent bool    `yaml:"container_persistent"`

	SingularityImage string `yaml:"singularity_image"`
	DaytonaImage     string `yaml:"daytona_image"`
	ModalImage       string `yaml:"modal_image"`

	SSHHost string `yaml:"ssh_host"`
	SSHUser string `yaml:"ssh_user"`
	SSHPort int    `yaml:"ssh_port" max:"65535"`
	SSHKey  string `yaml:"ssh_key"`
}

// Defaults are the same as Hermes's.
func Defaults() Options {
	const image = "nikolaik/python-nodejs:python3.11-nodejs20"
	return Options{
		DockerImage: image, SingularityImage: "docker://" + image, DaytonaImage: image, ModalImage: image,
		CPU: 1, MemoryMB: 5120, DiskMB: 51200, Persistent: true,
	}
}

// Isolated reports whether a backend's commands can reach no files but their sandbox's own.
func (o Options) Isolated(backendName string) bool {
	switch backendName {
	case "docker": // extra arguments can mount anything
		return !o.DockerMountCwd && len(o.DockerVolumes) == 0 && len(o.DockerExtraArgs) == 0
	case "singularity", "daytona", "modal":
		return true
	}
	return false
}

// workspaceDir is where commands begin in a sandbox.
const workspaceDir = "/workspace"

// setup is what a transport is made from.
type setup struct {
	Options
	network bool
	state   string // this backend's folder in Talaria's home
	getenv  func(string) string
}

// Open returns the backend that common names. It starts nothing, so a missing program,
// host or key is reported by the first command.
func Open(common backend.Options, own Options, home string, getenv func(string) string) (backend.Backend, error) {
	state, err := filepath.Abs(filepath.Join(home, "sandboxes", common.Backend))
	if err != nil {
		return nil, err
	}
	s := setup{own, common.Network, state, getenv}
	b := &shell{name: common.Backend, dir: workspaceDir, makeDir: true, env: forward(common.Passthrough, getenv)}
	switch common.Backend {
	case "docker":
		b.transport = &docker{setup: s, containers: map[string]*holder{}}
		b.env = slices.Concat(b.env, backend.Env(own.DockerEnv).List(), forward(own.DockerForwardEnv, getenv))
		if own.DockerMountCwd {
			return b, nil // terminal.cwd then names a folder of this machine
		}
	case "ssh":
		b.transport, b.dir, b.makeDir = &ssh{setup: s}, "~", false
	case "singularity":
		b.transport = &apptainer{setup: s}
	case "daytona":
		b.transport = newDaytona(s)
	case "modal":
		b.transport = &modal{setup: s}
	default:
		return nil, fmt.Errorf("terminal.backend is %q; choose local, docker, ssh, singularity, daytona or modal", common.Backend)
	}
	if dir := cmp.Or(common.Dir, "."); path.IsAbs(dir) || inHome(dir) {
		b.dir = path.Clean(dir)
	} else {
		b.dir = path.Join(b.dir, dir)
	}
	return b, nil
}

func inHome(name string) bool { return name == "~" || strings.HasPrefix(name, "~/") }

func forward(names []string, getenv func(string) string) (env []string) {
	for _, name := range names {
		if value := getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}
