package remote

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// apptainer gives each command a container of its own, since an instance would outlive a
// killed Talaria. The containers share the folders that they can write.
type apptainer struct {
	setup
	gate    gate
	command []string     // up to the image, once all is prepared
	scratch string       // removed at the end
	inUse   *flock.Flock // tells other processes that scratch is not abandoned
}

func (a *apptainer) run(ctx context.Context, _ string, stdin *os.File, stdout io.Writer) error {
	if err := a.prepare(ctx); err != nil {
		return err
	}
	p := newProgram(ctx, a.command[0], slices.Concat(a.command[1:], []string{"sh", "-c", bootstrap})...)
	// These variables would mount more of this machine, or hand it variables.
	p.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		rest := strings.TrimPrefix(strings.TrimPrefix(variable, "APPTAINER"), "SINGULARITY")
		return rest != variable && (strings.HasPrefix(rest, "_BIND") || strings.HasPrefix(rest, "_MOUNT") || strings.HasPrefix(rest, "ENV_"))
	})
	return p.relay(stdin, stdout)
}

func (a *apptainer) prepare(ctx context.Context) error {
	if err := a.gate.enter(ctx); err != nil {
		return err
	}
	defer a.gate.leave()
	if a.command != nil {
		return nil
	}
	program, err := findProgram("install Apptainer", "apptainer", "singularity")
	if err != nil {
		return err
	}
	if strings.ContainsAny(a.state, ":,") {
		return fmt.Errorf("%s cannot be mounted, because its path has a colon or a comma", a.state)
	}
	if err := os.MkdirAll(a.state, 0o700); err != nil {
		return err
	}
	image, err := a.image(ctx, program)
	if err != nil {
		return fmt.Errorf("%w (terminal.singularity_image is %s)", err, a.SingularityImage)
	}
	if err := a.claimScratch(); err != nil {
		return err
	}
	kept := a.scratch
	if a.Persistent {
		kept = a.state
	}
	workspace, home := filepath.Join(kept, "workspace"), filepath.Join(kept, "home")
	if err := errors.Join(os.MkdirAll(a.scratch, 0o700), os.MkdirAll(workspace, 0o700), os.MkdirAll(home, 0o700)); err != nil {
		return err
	}
	command := []string{
		program, "--silent", "exec", "--containall", "--no-eval", "--no-privs", "--no-mount=hostfs,cwd,bind-paths",
		"--workdir=" + a.scratch, "--home=" + home + ":/home/talaria", "--bind=" + workspace + ":" + workspaceDir,
	}
	if !a.network {
		command = append(command, "--net", "--network=none")
	}
	a.command = slices.Concat(command, []string{image})
	return nil
}

// claimScratch names this process's folder, and removes those of processes that were killed.
func (a *apptainer) claimScratch() error {
	if a.inUse != nil {
		return nil
	}
	entries, _ := os.ReadDir(a.state)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), "scratch-") {
			other := flock.New(filepath.Join(a.state, entry.Name()+".lock"))
			if abandoned, _ := other.TryLock(); abandoned {
				_ = removeScratch(other) // the next process tries again
			}
		}
	}
	a.scratch = filepath.Join(a.state, "scratch-"+rand.Text())
	a.inUse = flock.New(a.scratch + ".lock")
	return a.inUse.Lock()
}

func removeScratch(lock *flock.Flock) error {
	if lock == nil {
		return nil
	}
	return errors.Join(os.RemoveAll(strings.TrimSuffix(lock.Path(), ".lock")), os.RemoveAll(lock.Path()), lock.Close())
}

// image returns a file or folder to run. Any other image is built into a file, once.
func (a *apptainer) image(ctx context.Context, program string) (string, error) {
	source := expandHome(a.SingularityImage)
	if _, err := os.Stat(source); err == nil || filepath.IsAbs(source) {
		absolute, absErr := filepath.Abs(source)
		return absolute, errors.Join(err, absErr)
	}
	if !strings.Contains(source, ":/") {
		source = "docker://" + source
	}
	image := filepath.Join(a.state, digest(source)+".sif")
	if _, err := os.Stat(image); err == nil {
		return image, nil
	}
	draft := image + "." + rand.Text() // another process may be building it too
	defer os.Remove(draft)
	build := newProgram(ctx, program, "--silent", "build", draft, source)
	if err := build.Run(); err != nil {
		return "", build.explain(err)
	}
	return image, os.Rename(draft, image)
}

// digest is a short name for some settings.
func digest(settings ...any) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, settings...)))
}

func (a *apptainer) close() error { return removeScratch(a.inUse) }
