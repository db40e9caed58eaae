package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/settings"
)

// settingsChange edits the config.yaml and the .env of a home.
type settingsChange func(ctx context.Context, home string) error

// holdSettings lets one request change them at a time. It counts as work, so the server does not reopen under it.
func (s *Server) holdSettings() (release func()) {
	s.settling.Add(1)
	s.settingsMu.Lock()
	return func() {
		s.settingsMu.Unlock()
		s.settling.Add(-1)
	}
}

// reopenPatience is how long after a change the server can be expected to reopen, if nothing keeps it.
const reopenPatience = 3 * time.Second

// awaitReopening holds back a message that comes right after a change, as its turn would run on the old settings.
// Once intake has ended it is refused, and the page sends it again.
func (s *Server) awaitReopening() {
	for _, name := range []string{config.YAMLFile, config.EnvFile} {
		if file, err := os.Stat(filepath.Join(s.Runtime.Home(), name)); err == nil && file.ModTime().After(s.started) && s.Working() == 0 {
			if age := time.Since(file.ModTime()); age >= 0 {
				keyed.Sleep(s.intake, reopenPatience-age)
			}
		}
	}
}

// settle makes a change to a copy first, and to the real files only if the server could reopen with it and every check passes.
func (c *call) settle(change settingsChange, checks ...func(*settings.Settings) error) (condition, error) {
	defer c.holdSettings()()
	trial, err := c.trySettings(change)
	for _, check := range checks {
		if err == nil {
			err = check(trial)
		}
	}
	if err != nil {
		return condition{}, invalid("Nothing was changed: %v", err)
	}
	return condition{Status: "ok"}, change(context.WithoutCancel(c.ctx), c.Runtime.Home()) // a hang-up must not leave half of it
}

// trySettings returns the settings as they would be.
func (c *call) trySettings(change settingsChange) (*settings.Settings, error) {
	home := c.Runtime.Home()
	_, profile := config.Locate(home)
	stage := filepath.Join(home, "locks", "trial-"+fmt.Sprint(os.Getpid())) // tools cannot read there
	defer os.RemoveAll(stage)
	twin := filepath.Join(stage, config.ProfileDir, profile)     // the name chooses its secrets in the keyring
	err := cmp.Or(os.RemoveAll(stage), os.MkdirAll(twin, 0o700)) // a crash may have left one
	for _, name := range []string{config.YAMLFile, config.EnvFile} {
		if data, failure := os.ReadFile(filepath.Join(home, name)); !errors.Is(failure, fs.ErrNotExist) {
			err = cmp.Or(err, failure, os.WriteFile(filepath.Join(twin, name), data, 0o600))
		}
	}
	if err == nil {
		err = change(c.ctx, twin)
	}
	var cfg *settings.Settings
	var rt *talaria.Runtime
	if err == nil {
		rt, err = talaria.Open(c.ctx, talaria.Options{Home: twin, SafeMode: true})
	}
	if err == nil {
		defer rt.Close()
		cfg, err = settings.Load(twin)
	}
	if err == nil {
		cfg.Home = home
		err = c.Vet(cfg)
	}
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), twin, home))
	}
	return cfg, nil
}
