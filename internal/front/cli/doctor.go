package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/front/gateway"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/textfile"
)

// finding is the outcome of one check. Its State is "ok", "warning", "failed" or "fixed".
type finding struct {
	Check string `json:"check"`
	State string `json:"state"`
	Text  string `json:"text"`
	Fix   string `json:"fix,omitempty"`
}

type doctor struct {
	fix, deep bool
	home      string
	findings  []finding
}

func doctorCommand() *cobra.Command {
	var d doctor
	cmd := reportingInHome("doctor", "Look for what is wrong, and say how to mend each thing", func(ctx context.Context, home string, _ []string) (_ report, err error) {
		d.home = home
		d.examine(ctx)
		var lines []string
		for _, f := range d.findings {
			mark := map[string]string{"ok": "✓", "fixed": "✓", "warning": "!", "failed": "✗"}[f.State]
			if lines = append(lines, fmt.Sprintf("%s %-12s%s", mark, f.Check, strings.ReplaceAll(f.Text, "\n", "\n              "))); f.Fix != "" {
				lines = append(lines, "              Fix: "+f.Fix)
			}
			if f.State == "failed" {
				err = partialError{errors.New("something needs mending; each finding says how")}
			}
		}
		return report{d.findings, strings.Join(lines, "\n")}, err
	})
	cmd.Flags().BoolVar(&d.fix, "fix", false, "mend what can be mended without losing anything")
	cmd.Flags().BoolVar(&d.deep, "deep", false, "also send the model a request")
	return cmd
}

func (d *doctor) note(check, state, text, fix string) {
	d.findings = append(d.findings, finding{check, state, text, fix})
}

// verdict notes a check that either passes or fails.
func (d *doctor) verdict(check string, err error, good, fix string) bool {
	if err != nil {
		d.note(check, "failed", err.Error(), fix)
	} else {
		d.note(check, "ok", good, "")
	}
	return err == nil
}

// mendable notes a problem that --fix can mend.
func (d *doctor) mendable(check, problem string, mend func() error) {
	if !d.fix {
		d.note(check, "warning", problem, "talaria doctor --fix")
	} else if err := mend(); err != nil {
		d.note(check, "failed", problem, "it could not be mended: "+err.Error())
	} else {
		d.note(check, "fixed", "Mended: "+problem, "")
	}
}

func (d *doctor) examine(ctx context.Context) {
	cfg, err := settings.Load(d.home)
	if !d.verdict("Settings", err, "config.yaml and .env are valid.", "talaria config edit") {
		return
	}
	if n := len(cfg.Notes); n > 0 {
		d.note("Settings", "warning", fmt.Sprintf("%s (%s in all)", cfg.Notes[0], count(n, "such note")), `"talaria config check" lists them; remove or correct each`)
	}
	d.privacy(ctx)
	database := filepath.Join(d.home, store.File)
	if cfg.Database.URL != "" {
		if where, err := reachDatabase(ctx, d.home); !d.verdict("Database", err, where+" answers.", "start the server, or run: talaria config set database.url URL") {
			return
		}
	} else if _, err := os.Stat(database); err == nil && !d.verdict("Database", store.Verify(ctx, database), "state.db passes SQLite's integrity check.", "talaria sessions repair") {
		return
	}
	if err := withRuntime(ctx, talaria.Options{Home: d.home}, func(rt *talaria.Runtime) error { d.runtime(ctx, rt); return nil }); err != nil {
		d.note("Runtime", "failed", err.Error(), "talaria config edit")
	}
	d.gateway(ctx, cfg)
	if _, err := exec.LookPath("git"); err != nil {
		d.note("Programs", "warning", "git is missing, so -w, @diff and skills from repositories cannot work.", "install git")
	}
}

func (d *doctor) privacy(ctx context.Context) {
	for _, name := range []string{".", config.EnvFile, "auth.json", store.File} {
		path := filepath.Join(d.home, name)
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			d.mendable("Privacy", "other users can read "+path, func() error { return os.Chmod(path, info.Mode().Perm()&0o700) })
		}
	}
	var written map[string]any
	data, _ := textfile.Read(filepath.Join(d.home, config.YAMLFile), 1<<20) // it has just been read, if it is there
	if config.Parse(textfile.Clean(data), &written) != nil {
		return
	}
	config.Each(written, func(key, value string) {
		if config.IsSecret(key) && value != "" && config.Unset(value) == "" {
			d.mendable("Privacy", key+" is written in config.yaml, and belongs in .env", func() error {
				_, err := command.SetConfig(ctx, d.home, key, value)
				return err
			})
		}
	})
}

func (d *doctor) gateway(ctx context.Context, cfg *settings.Settings) {
	platforms := cfg.Post().Enabled()
	for _, p := range platforms {
		name, err := whoami(ctx, cfg.Post(), p)
		d.verdict(p.Title, err, "The bot is "+name+".", "talaria gateway setup "+p.Name)
	}
	jobs, err := cron.Load(d.home)
	switch {
	case err != nil:
		d.note("Jobs", "failed", err.Error(), "mend the file")
	case served(d.home):
		for _, trouble := range gateway.ReadHealth(d.home).Troubles() {
			d.note("Gateway", "failed", trouble, "talaria logs gateway")
		}
	case len(platforms)+len(jobs) > 0:
		d.note("Gateway", "warning", "It is not running, so chats get no answer and jobs do not run.", "talaria gateway install")
	}
}

func (d *doctor) runtime(ctx context.Context, rt *talaria.Runtime) {
	info, err := rt.Model(ctx, "")
	if err == nil && d.deep {
		model, failure := rt.Auxiliary(ctx, "", "doctor")
		if err = failure; err == nil {
			err = tryModel(ctx, model)
		}
	}
	if err != nil {
		err = errors.New(rt.Mask(err.Error()))
	}
	d.verdict("Model", err, info.Name+cond.Pick(d.deep, " answers.", " is set up; --deep sends it a request."), "talaria setup")
	if _, held := rt.Confined(); held {
		d.note("Sandbox", "ok", rt.Confinement(), "")
	} else {
		d.note("Sandbox", "warning", rt.Confinement(), "set terminal.sandbox to on, or terminal.backend to docker")
	}
	for _, warning := range rt.Warnings() {
		if warning != rt.Confinement() {
			d.note("Home", "warning", warning, "talaria config edit")
		}
	}
	for _, s := range rt.Skills() {
		if len(s.Problems) > 0 && s.Origin != "bundled" {
			d.note("Skills", "warning", s.Name+": "+strings.Join(s.Problems, "; "), "supply that, or add the skill to skills.disabled")
		}
	}
}
