package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/archive"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/profile"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/update"
)

type updater struct {
	source                         update.Options
	check, rollback, backup, force bool
	home, running                  string
}

func selfUpdateCommand() *cobra.Command {
	var u updater
	cmd := reportingInHome("update", "Replace this program with the newest release", func(ctx context.Context, home string, _ []string) (report, error) {
		u.home, u.running = home, strings.Fields(command.Version())[0]
		switch {
		case u.rollback && (u.check || u.force || u.source.URL != ""):
			return report{}, usagef("--rollback goes with none of --check, --force and --url")
		case u.rollback:
			return u.change(ctx, func(p *update.Program) (string, error) { return p.Rollback(ctx) })
		}
		return u.update(ctx)
	})
	cmd.Flags().BoolVar(&u.check, "check", false, "only say whether there is a newer one")
	cmd.Flags().BoolVar(&u.rollback, "rollback", false, "go back to the program that the last update replaced")
	cmd.Flags().BoolVar(&u.backup, "backup", false, "back up the home first")
	cmd.Flags().BoolVar(&u.force, "force", false, "install the release even if it is no newer")
	cmd.Flags().StringVar(&u.source.URL, "url", "", "the `URL` of the release's folder (default: update.url)")
	cmd.Flags().BoolP("yes", "y", false, "accepted as in Hermes; nothing is asked")
	return cmd
}

func (u *updater) update(ctx context.Context) (report, error) {
	if u.source.URL == "" {
		cfg, err := settings.Load(u.home)
		if err != nil {
			return report{}, err
		}
		u.source = cfg.Update
	}
	latest, err := u.source.Latest(ctx)
	if err != nil {
		return report{}, err
	}
	newer := latest.NewerThan(u.running)
	found := map[string]any{"version": u.running, "latest": latest.Version, "newer": newer}
	switch {
	case newer && u.check:
		return report{found, fmt.Sprintf(`This is %s, and %s is out. Install it with "talaria update".`, u.running, latest.Version)}, nil
	case !newer && (u.check || !u.force):
		return report{found, fmt.Sprintf("Up to date: this is %s, and the release is %s.", u.running, latest.Version)}, nil
	}
	return u.change(ctx, func(p *update.Program) (string, error) {
		fmt.Fprintf(os.Stderr, "Downloading %s.\n", latest.Version)
		return latest.Version, p.Install(ctx, latest)
	})
}

// change replaces the program by a function that returns the version now in place.
func (u *updater) change(ctx context.Context, replace func(*update.Program) (string, error)) (report, error) {
	self, err := os.Executable()
	if err != nil {
		return report{}, err
	}
	program, err := update.Open(self)
	if err != nil {
		return report{}, err
	}
	defer program.Close()
	if u.backup {
		file := filepath.Join(u.home, store.BackupDir, "talaria-"+time.Now().Format(fileStamp)+"-before-update.zip")
		warnNotArchived(sharedProfilesOf(u.home)...)
		if err := (&archive.Backup{Home: u.home}).Write(ctx, file); err != nil {
			return report{}, fmt.Errorf("the backup failed, so the program is as it was: %w", err)
		}
		fmt.Fprintln(os.Stderr, "Saved the home to", file)
	}
	version, err := replace(program)
	if err != nil {
		return report{}, err
	}
	lines := []string{fmt.Sprintf(`Replaced %s with %s. To go back: talaria update --rollback`, u.running, version)}
	root, _ := config.Locate(u.home)
	for _, name := range profile.Root(root).Names() {
		if home, err := profile.Root(root).Home(name); err == nil && served(home) {
			flag := strings.TrimSuffix(" -p "+name, " -p "+config.DefaultProfile)
			lines = append(lines, fmt.Sprintf(`A gateway still runs the old one. Run "talaria%s gateway restart" if it is a service, or else "talaria%[1]s gateway run --replace".`, flag))
		}
	}
	return report{map[string]any{"version": version, "previous": u.running}, strings.Join(lines, "\n")}, nil
}
