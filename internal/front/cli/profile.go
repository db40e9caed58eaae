package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/profile"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/termtext"
)

// withProfiles makes a command that works even when the chosen profile is missing.
func withProfiles(use, short string, run func(context.Context, profile.Root, []string) (report, error)) *cobra.Command {
	return reportingAt(func() (string, error) { return config.Root("") }, use, short, func(ctx context.Context, dir string, args []string) (report, error) {
		root, _ := config.Locate(dir)
		return run(ctx, profile.Root(root), args)
	})
}

func done(name, format string, args ...any) report {
	return report{map[string]string{"profile": name}, fmt.Sprintf(format, args...)}
}

func profileCommand() *cobra.Command {
	return group("profile", "Manage separate agents, each with its own soul, memory, skills, sessions, settings and keys",
		withProfiles("list", "List them", listProfiles), createProfileCommand(),
		withProfiles("use NAME", "Make one the default for new commands", func(_ context.Context, root profile.Root, args []string) (report, error) {
			return done(args[0], "Talaria now uses the profile %s.", args[0]), root.Use(args[0])
		}),
		withProfiles("show [NAME]", "Describe one", showProfile),
		withProfiles("rename NAME NEW", "Rename one", func(_ context.Context, root profile.Root, args []string) (report, error) {
			return done(args[1], "The profile %s is now %s.", args[0], args[1]), root.Rename(args[0], args[1])
		}),
		deleteProfileCommand(), exportProfileCommand(), importProfileCommand(),
	)
}

type profileInfo struct {
	Name   string `json:"name"`
	Active bool   `json:"active"`
	Home   string `json:"home"`
	Model  string `json:"model"`
	Skills int    `json:"skills"`
}

func describeProfile(root profile.Root, name string) (info profileInfo, err error) {
	active, _ := config.Home("", "")
	if info.Home, err = root.Home(name); err != nil {
		return info, err
	}
	info.Name, info.Active, info.Skills = strings.ToLower(name), info.Home == active, len(skills.In(filepath.Join(info.Home, skills.Kind)))
	if cfg, err := settings.Load(info.Home); err != nil {
		info.Model = "(its settings have a mistake)"
	} else {
		info.Model = cmp.Or(cfg.Model.Model, "(no model set)")
	}
	return info, nil
}

func listProfiles(_ context.Context, root profile.Root, _ []string) (report, error) {
	var all []profileInfo
	var lines []string
	for _, name := range root.Names() {
		info, err := describeProfile(root, name)
		if err != nil {
			return report{}, err
		}
		all, lines = append(all, info), append(lines, fmt.Sprintf("%1s %-20s %s", cond.If(info.Active, "*"), name, info.Model))
	}
	return report{all, strings.Join(lines, "\n")}, nil
}

func showProfile(_ context.Context, root profile.Root, args []string) (report, error) {
	if len(args) == 0 {
		home, err := config.Home("", "")
		if err != nil {
			return report{}, err
		}
		_, name := config.Locate(home)
		args = []string{name}
	}
	info, err := describeProfile(root, args[0])
	return report{info, fmt.Sprintf("Profile  %s\nHome     %s\nModel    %s\nSkills   %d of its own", info.Name, info.Home, info.Model, info.Skills)}, err
}

func createProfileCommand() *cobra.Command {
	var clone, all bool
	var source string
	cmd := withProfiles("create NAME", "Make a new one", func(ctx context.Context, root profile.Root, args []string) (_ report, err error) {
		from := ""
		if source != "" {
			from, err = root.Home(source)
		} else if clone || all {
			from, err = config.Home("", "")
		}
		if err != nil {
			return report{}, err
		}
		if err = root.Create(ctx, args[0], from, all); err == nil {
			warnOfSchema(ctx, root, args[0])
		}
		return done(args[0], "Created. Use it with: talaria -p %s", args[0]), err
	})
	cmd.Flags().BoolVar(&clone, "clone", false, "copy this profile's settings, keys, soul and skills")
	cmd.Flags().BoolVar(&all, "clone-all", false, "copy its memory and sessions too")
	cmd.Flags().StringVar(&source, "clone-from", "", "copy from this `PROFILE` instead")
	return cmd
}

func deleteProfileCommand() *cobra.Command {
	var yes bool
	cmd := withProfiles("delete NAME", "Delete one for good", func(_ context.Context, root profile.Root, args []string) (report, error) {
		home, err := root.Home(args[0])
		if err == nil && !yes && home != string(root) {
			err = confirm("Delete " + home + ", with its memory, skills and sessions, for good?")
		}
		if err != nil {
			return report{}, err
		}
		stays := ""
		if settings.SharesDatabase(home) {
			stays = " What it has in PostgreSQL stays, as other machines may use it, and a new profile of this name would find it. To erase it, drop the schema that ends in its name."
		}
		return done(args[0], "Deleted the profile %s.%s", args[0], stays), root.Delete(args[0])
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func exportProfileCommand() *cobra.Command {
	var file string
	var secrets bool
	cmd := withProfiles("export NAME", "Write one to a file", func(ctx context.Context, root profile.Root, args []string) (report, error) {
		file = cmp.Or(file, args[0]+".tar.gz")
		if err := root.Export(ctx, args[0], file, secrets); err != nil {
			return report{}, err
		}
		if keys := root.InlineSecrets(args[0]); keys != nil && !secrets {
			fmt.Fprintf(os.Stderr, "Warning: the export has secrets that stand in config.yaml: %s. Before you share it, move each to .env with \"talaria -p %s config set KEY VALUE\", and export again.\n",
				termtext.Safe(strings.Join(keys, ", ")), args[0])
		}
		holds := "and config.yaml, but not .env or auth.json"
		if secrets {
			holds = "and your keys"
		}
		if home, _ := root.Home(args[0]); settings.SharesDatabase(home) { // it was exported
			warnNotArchived(args[0])
			holds = "the memory " + holds
		} else {
			holds = "the memory, the sessions " + holds
		}
		return report{map[string]string{"file": file}, "Wrote " + file + ". It holds " + holds + "."}, nil
	})
	cmd.Flags().StringVarP(&file, "output", "o", "", "the `FILE`, a .tar.gz or a .zip (default: NAME.tar.gz)")
	cmd.Flags().BoolVar(&secrets, "secrets", false, "take .env and auth.json along")
	return cmd
}

func importProfileCommand() *cobra.Command {
	var name string
	cmd := withProfiles("import FILE", "Make a new one from an export", func(ctx context.Context, root profile.Root, args []string) (report, error) {
		stem, _, _ := strings.Cut(filepath.Base(args[0]), ".")
		name = cmp.Or(name, stem)
		err := root.Import(ctx, name, args[0])
		if err == nil {
			warnOfSchema(ctx, root, name)
		}
		return done(name, "Imported. Use it with: talaria -p %s", name), err
	})
	cmd.Flags().StringVar(&name, "name", "", "its name (default: the file's)")
	return cmd
}
