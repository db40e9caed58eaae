// Package profile manages the homes below the first one.
package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/archive"
	"github.com/talaria/talaria/internal/auth"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/memory/remote"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/textfile"
)

// Root is the first home.
type Root string

// Names lists the profiles, the default one first.
func (r Root) Names() []string {
	names := []string{config.DefaultProfile}
	entries, _ := os.ReadDir(filepath.Join(string(r), config.ProfileDir)) // no folder, no others
	for _, entry := range entries {
		if _, err := r.Home(entry.Name()); err == nil && !entry.Type().IsRegular() && entry.Name() != config.DefaultProfile {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Home returns the home of a profile that exists.
func (r Root) Home(name string) (string, error) {
	if name == "" {
		return "", errors.New("a profile's name cannot be empty")
	}
	return config.Home(string(r), name)
}

// Sticky is the profile that is used when none is named.
func (r Root) Sticky() string {
	data, _ := os.ReadFile(filepath.Join(string(r), config.StickyFile))
	return cmp.Or(strings.TrimSpace(textfile.Clean(data)), config.DefaultProfile)
}

// Use makes a profile the sticky one.
func (r Root) Use(name string) error {
	if _, err := r.Home(name); err != nil {
		return err
	}
	return cmp.Or(os.MkdirAll(string(r), 0o700), textfile.Write(filepath.Join(string(r), config.StickyFile), []byte(strings.ToLower(name)+"\n"), 0o600))
}

// build makes a new profile, which appears only once fill has succeeded.
func (r Root) build(name string, fill func(dir string) error) error {
	home, err := r.free(name)
	if err != nil {
		return err
	}
	stage, err := os.MkdirTemp(filepath.Dir(home), ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	if err := fill(stage); err != nil {
		return err
	}
	return os.Rename(stage, home)
}

func (r Root) free(name string) (string, error) {
	home, err := config.ProfileHome(string(r), name)
	if _, missing := os.Lstat(home); err == nil && (missing == nil || home == string(r)) {
		err = fmt.Errorf("there is a profile %q already; choose another name", name)
	}
	if err != nil {
		return "", err
	}
	return home, os.MkdirAll(filepath.Dir(home), 0o700)
}

// own leaves out of the first home what belongs to the others.
func own(name string) bool { return name == config.ProfileDir || name == config.StickyFile }

// Create makes a profile. From a home, if given, it copies the settings, keys, soul and
// skills, or with all everything.
func (r Root) Create(ctx context.Context, name, from string, all bool) error {
	return r.build(name, func(dir string) error {
		if _, err := os.Stat(from); err != nil {
			return nil // nothing to copy
		}
		file := dir + ".zip"
		defer os.Remove(file)
		backup := archive.Backup{Home: from, Skip: func(name string) bool {
			top, _, _ := strings.Cut(strings.ToLower(name), "/")
			// A login works for one holder: refreshing it in the copy would end the original.
			return own(name) || name == "auth.json" || isDevice(name) || !all && !slices.Contains([]string{config.YAMLFile, config.EnvFile, "soul.md", "skills"}, top)
		}}
		err := backup.Write(ctx, file)
		if err == nil {
			_, err = archive.Restore(ctx, file, dir, false)
		}
		if err != nil {
			return err
		}
		return cmp.Or(copyKeys(ctx, from, dir), unshareMemory(ctx, dir))
	})
}

func copyKeys(ctx context.Context, from, to string) error {
	theirs, err := auth.File{Home: from}.Read()
	if err != nil || len(theirs.Pools) == 0 {
		return err
	}
	return auth.File{Home: to}.Update(ctx, func(c *auth.Contents) error {
		for provider, entries := range theirs.Pools {
			c.Pools[provider] = slices.DeleteFunc(entries, auth.Entry.IsLogin)
		}
		return nil
	})
}

// unshareMemory gives a copy its own place in any external memory.
func unshareMemory(ctx context.Context, home string) error {
	files, err := config.Load(home)
	for _, service := range remote.Services {
		if err == nil && files.Env[service.Scope] != "" {
			_, err = config.Set(ctx, home, service.Scope, "", nil)
		}
	}
	return err
}

// idle returns the home of a profile that can be moved or deleted.
func (r Root) idle(name string) (string, error) {
	home, err := r.Home(name)
	switch {
	case err != nil:
	case home == string(r):
		err = errors.New("the default profile holds the others, so it cannot be renamed or deleted")
	case store.Busy(home):
		err = fmt.Errorf("the profile %s is at work; stop it first", name)
	}
	return home, err
}

// Rename moves a profile.
func (r Root) Rename(name, to string) error {
	from, err := r.idle(name)
	if err != nil {
		return err
	} else if settings.SharesDatabase(from) {
		return fmt.Errorf("every machine finds this profile's data in PostgreSQL by its name, so nothing was renamed. Stop them all, rename the schema that "+
			"\"talaria -p %s db show\" names with ALTER SCHEMA (a - in a profile's name is __ there), and rename the folder %s on each", name, from)
	}
	home, err := r.free(to)
	if err == nil {
		err = os.Rename(from, home)
	}
	if err != nil || !strings.EqualFold(r.Sticky(), name) {
		return err
	}
	return r.Use(to)
}

// Delete removes a profile and all that it has.
func (r Root) Delete(name string) error {
	home, err := r.idle(name)
	if err == nil && strings.EqualFold(r.Sticky(), name) {
		err = r.Use(config.DefaultProfile)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(home)
}

// isDevice says that a file is of a chat platform's login, such as a linked phone's.
func isDevice(name string) bool {
	return strings.HasPrefix(name, "platforms/") && !strings.HasPrefix(name, "platforms/pairing")
}

// Export writes a profile to a new file, without its keys unless asked.
func (r Root) Export(ctx context.Context, name, file string, secrets bool) error {
	home, err := r.Home(name)
	if err != nil {
		return err
	}
	backup := archive.Backup{Home: home, Skip: func(name string) bool {
		return own(name) || !secrets && slices.Contains([]string{config.EnvFile, "auth.json", "mcp-tokens", "scratch", "platforms", "webhook_subscriptions.json"}, name)
	}}
	return backup.Write(ctx, file)
}

// InlineSecrets names the settings of a profile whose secrets stand in config.yaml itself.
func (r Root) InlineSecrets(name string) (keys []string) {
	home, _ := r.Home(name)
	data, _ := os.ReadFile(filepath.Join(home, config.YAMLFile))
	var all map[string]any
	if config.Parse(textfile.Clean(data), &all) != nil {
		return []string{"whatever is in it, as it cannot be read"}
	}
	for _, line := range config.Show(all) {
		if key, value, _ := strings.Cut(line, ": "); strings.HasPrefix(value, "****") || strings.Contains(value, "xxxxx") { // as Show masks them
			keys = append(keys, key)
		}
	}
	return keys
}

// Import makes a new profile from an export.
func (r Root) Import(ctx context.Context, name, file string) error {
	return r.build(name, func(dir string) error {
		_, err := archive.Restore(ctx, file, dir, false)
		return cmp.Or(err, os.RemoveAll(filepath.Join(dir, config.ProfileDir)), os.RemoveAll(filepath.Join(dir, config.StickyFile)))
	})
}
