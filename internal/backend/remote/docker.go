package remote

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// docker runs commands in a container of this process's own, with Docker or Podman.
type docker struct {
	setup
	gate       gate
	program    string
	containers map[string]*holder // by the workspace that is mounted, if one is
}

func (d *docker) run(ctx context.Context, workspace string, stdin *os.File, stdout io.Writer) error {
	if !d.DockerMountCwd {
		workspace = ""
	}
	program, container, err := d.container(ctx, workspace)
	if err != nil {
		return err
	}
	return newProgram(ctx, program, "exec", "--interactive", container, "sh", "-c", bootstrap).relay(stdin, stdout)
}

// container returns a running container, in place of one that has died if need be.
func (d *docker) container(ctx context.Context, workspace string) (program, name string, err error) {
	if err := d.gate.enter(ctx); err != nil {
		return "", "", err
	}
	defer d.gate.leave()
	if running := d.containers[workspace]; running.alive() {
		return d.program, running.id, nil
	}
	engine, err := d.findEngine(ctx)
	if err != nil {
		return "", "", err
	}
	args, err := d.runArgs(engine, workspace)
	if err != nil {
		return "", "", err
	}
	started, err := hold(ctx, newProgram(context.WithoutCancel(ctx), d.program, args...))
	if err != nil {
		return "", "", fmt.Errorf("%w (terminal.docker_image is %s)", err, d.DockerImage)
	}
	d.containers[workspace] = started
	return d.program, started.id, nil
}

// engine is what "info" says. Podman fills in Host, and Docker the rest.
type engine struct {
	ServerErrors                        []string
	MemoryLimit, CPUCfsQuota, PidsLimit bool
	Host                                struct {
		CgroupControllers []string
		Security          struct{ Rootless bool }
	}
}

func (d *docker) findEngine(ctx context.Context) (e engine, err error) {
	names := []string{"docker", "podman"}
	if d.DockerProgram != "" {
		names = []string{d.DockerProgram}
	}
	if d.program, err = findProgram("install it, or set terminal.docker_program", names...); err != nil {
		return e, err
	}
	info := newProgram(ctx, d.program, "info", "--format", "{{json .}}")
	answer, err := info.Output()
	if err == nil {
		err = json.Unmarshal(answer, &e)
	}
	if len(e.ServerErrors) > 0 {
		err = errors.New(e.ServerErrors[0])
	}
	if err != nil {
		return e, fmt.Errorf("%w; start the engine and check that `%s info` works", info.explain(err), filepath.Base(d.program))
	}
	return e, nil
}

func (d *docker) runArgs(e engine, workspace string) ([]string, error) {
	name := "talaria-" + strings.ToLower(rand.Text()[:12])
	args := []string{
		"run", "--rm", "--interactive", "--name=" + name, "--label=talaria", "--entrypoint=sh",
		"--security-opt=no-new-privileges", "--cap-drop=ALL", "--env=HOME=/root",
	}
	if d.DockerHostUser && os.Getuid() >= 0 {
		args = append(args, fmt.Sprintf("--user=%d:%d", os.Getuid(), os.Getgid()))
		if e.Host.Security.Rootless {
			args = append(args, "--userns=keep-id")
		}
	} else { // what package managers need
		args = append(args, "--cap-add=CHOWN", "--cap-add=DAC_OVERRIDE", "--cap-add=FOWNER", "--cap-add=SETUID", "--cap-add=SETGID")
	}
	if e.PidsLimit || slices.Contains(e.Host.CgroupControllers, "pids") {
		args = append(args, "--pids-limit=1024")
	}
	if d.MemoryMB > 0 && (e.MemoryLimit || slices.Contains(e.Host.CgroupControllers, "memory")) {
		args = append(args, fmt.Sprintf("--memory=%dm", d.MemoryMB))
	}
	if d.CPU > 0 && (e.CPUCfsQuota || slices.Contains(e.Host.CgroupControllers, "cpu")) {
		args = append(args, fmt.Sprintf("--cpus=%g", d.CPU))
	}
	if !d.network {
		args = append(args, "--network=none")
	}
	mounts, err := d.mounts(workspace)
	// The shell stays to reap orphans while cat waits for the end of input.
	return slices.Concat(args, mounts, d.DockerExtraArgs, []string{d.DockerImage, "-c", "echo " + name + "; cat >/dev/null; exit 0"}), err
}

func (d *docker) mounts(workspace string) (args []string, err error) {
	volumes := slices.Clone(d.DockerVolumes)
	taken := func(target string) bool {
		return slices.ContainsFunc(volumes, func(v string) bool { return strings.Contains(v+":", ":"+target+":") })
	}
	if workspace != "" && !taken(workspaceDir) {
		if strings.Contains(workspace[len(filepath.VolumeName(workspace)):], ":") {
			return nil, fmt.Errorf("%s cannot be mounted, because its path has a colon", workspace)
		}
		volumes = append(volumes, workspace+":"+workspaceDir)
	}
	for _, own := range [][2]string{{"workspace", workspaceDir}, {"home", "/root"}} {
		switch source, target := filepath.Join(d.state, own[0]), own[1]; {
		case taken(target):
		case d.Persistent:
			// Any user of the image may write here; on this machine the folder above keeps others out.
			if err := errors.Join(os.MkdirAll(source, 0o700), os.Chmod(d.state, 0o700), os.Chmod(source, 0o777)); err != nil {
				return nil, err
			}
			volumes = append(volumes, source+":"+target+":z")
		default:
			args = append(args, "--tmpfs="+target+":rw,exec,mode=1777")
		}
	}
	for _, volume := range volumes {
		args = append(args, "--volume="+expandHome(volume))
	}
	return args, nil
}

// expandHome resolves a leading ~ on this machine.
func expandHome(name string) string {
	if home, err := os.UserHomeDir(); err == nil && inHome(name) {
		return home + name[1:]
	}
	return name
}

func (d *docker) close() (err error) {
	for _, container := range d.containers {
		err = errors.Join(err, container.release())
	}
	return err
}
