package plugins

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/paths"
)

const (
	sourceFile = ".source"
	staged     = ".staged"
	maxBytes   = 200 << 20
)

// Install copies a plugin from a folder, a git URL or a GitHub OWNER/REPO. It runs nothing of it.
// only, if set, is the name that it must have, and replaces the one of that name.
func Install(ctx context.Context, home, source, only string, force bool) (Plugin, error) {
	if err := os.MkdirAll(folder(home), 0o700); err != nil {
		return Plugin{}, err
	}
	staging, err := os.MkdirTemp(folder(home), ".new")
	if err != nil {
		return Plugin{}, err
	}
	defer os.RemoveAll(staging)
	fresh := filepath.Join(staging, staged)
	if source, err = fetch(ctx, source, fresh); err != nil {
		return Plugin{}, err
	}
	p, err := read(fresh)
	target := filepath.Join(folder(home), p.Name)
	switch _, missing := os.Lstat(target); {
	case err != nil:
		return p, fmt.Errorf("%s is no plugin: %w", source, err)
	case only != "" && p.Name != only:
		return p, fmt.Errorf("%s is now called %s; install it as a new plugin", only, p.Name)
	case missing == nil && only == "" && !force:
		return p, fmt.Errorf("%s is installed already; add --force, or run: talaria plugins update %[1]s", p.Name)
	}
	_ = os.Remove(filepath.Join(fresh, sourceFile)) // it could be a link
	if err := os.WriteFile(filepath.Join(fresh, sourceFile), []byte(source), 0o600); err != nil {
		return p, err
	}
	old := filepath.Join(staging, "old")
	_ = os.Rename(target, old) // usually there is none
	if err = os.Rename(fresh, target); err != nil {
		_ = os.Rename(old, target)
	}
	p.Dir = target
	return p, err
}

// fetch returns the source in a form that means the same from any directory.
func fetch(ctx context.Context, source, to string) (string, error) {
	dir, _ := filepath.Abs(paths.Abs(".", source))
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		if _, err := os.Stat(filepath.Join(dir, manifestFile)); err != nil {
			return "", fmt.Errorf("%s has no %s", dir, manifestFile)
		} else if err := measure(dir); err != nil {
			return "", err
		}
		return dir, os.CopyFS(to, os.DirFS(dir))
	}
	if !strings.Contains(source, ":") {
		if strings.Count(source, "/") != 1 || strings.ContainsAny(source[:1], "./~-") {
			return "", fmt.Errorf("%q is no folder, git URL or OWNER/REPO", source)
		}
		source = "https://github.com/" + source
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	clone := exec.CommandContext(ctx, "git", "-c", "protocol.ext.allow=never", "clone", "--quiet", "--depth=1", "--", source, to)
	clone.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0")
	if out, err := clone.CombinedOutput(); err != nil {
		return "", fmt.Errorf("git could not fetch it: %s (%w)", strings.TrimSpace(string(out)), err)
	}
	return source, errors.Join(os.RemoveAll(filepath.Join(to, ".git")), measure(to))
}

func measure(dir string) error {
	var total int64
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
		if total > maxBytes {
			return fmt.Errorf("a plugin may have up to %d MiB", maxBytes>>20)
		}
		return nil
	})
}

// Update installs a plugin again from where it came. If it asks for more secrets than before, it is switched off.
func (o Options) Update(ctx context.Context, home string, old Plugin) (Plugin, error) {
	source, err := os.ReadFile(filepath.Join(old.Dir, sourceFile))
	if err != nil {
		return old, fmt.Errorf("%s was not put there by \"talaria plugins install\", so its source is unknown", old.Name)
	}
	p, err := Install(ctx, home, string(source), old.Name, true)
	if p.On = old.On; err == nil && slices.ContainsFunc(p.Variables(), func(name string) bool { return !slices.Contains(old.Variables(), name) }) {
		p.On, err = false, o.Switch(ctx, home, p.Name, false)
	}
	return p, err
}

// Switch enables or disables one in the settings.
func (o Options) Switch(ctx context.Context, home, name string, on bool) error {
	but := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(n string) bool { return n == name })
	}
	enabled := but(o.Enabled)
	if on {
		enabled = append(enabled, name)
	}
	return config.Edit(ctx, home, func(doc *config.Document) error {
		schema := &struct {
			Plugins Options `yaml:"plugins"`
		}{}
		_, err := doc.Set("plugins.enabled", "["+strings.Join(enabled, ", ")+"]", schema)
		if err == nil && slices.Contains(o.Disabled, name) {
			_, err = doc.Set("plugins.disabled", "["+strings.Join(but(o.Disabled), ", ")+"]", schema)
		}
		return err
	})
}
