package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/scan"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/skills/hub"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/termtext"
	"github.com/talaria/talaria/internal/textfile"
)

func skillsCommand() *cobra.Command {
	return group("skills", "Find, install and review skills", append([]*cobra.Command{
		reporting("list", "List the skills, and what any of them lacks", func(ctx context.Context, rt *talaria.Runtime, _ []string) (report, error) {
			text, err := command.Skills(ctx, rt, "")
			return report{rt.Skills(), text}, err
		}),
		catalogCommand("search QUERY...", "Search the taps"), catalogCommand("browse", "List what the taps offer"),
		withHub("inspect ID", "Show a skill and its scan, and install nothing", func(ctx context.Context, h hub.Hub, args []string) (report, error) {
			p, err := h.Fetch(ctx, args[0])
			return report{p, present(p, textfile.Clean(p.Files[skills.Main].Data))}, err
		}),
		installCommand(), withHub("check [NAME]", "Compare installed skills with their pins and their sources", checkSkills), updateCommand(),
		uninstallCommand(),
		group("tap", "Manage the sources that a search looks in",
			withHub("list", "List them", listTaps), tapCommand("add SOURCE", "Add one", true), tapCommand("remove SOURCE", "Remove one", false)),
	}, journalCommands(skills.Kind)...)...)
}

func withHub(use, short string, run func(context.Context, hub.Hub, []string) (report, error)) *cobra.Command {
	return reportingInHome(use, short, func(ctx context.Context, home string, args []string) (report, error) {
		cfg, err := settings.Load(home)
		if err = cmp.Or(err, os.MkdirAll(filepath.Join(home, "locks"), 0o700)); err != nil {
			return report{}, err
		}
		var db *store.Store // only to share them
		if cfg.Database.URL != "" {
			shared, err := cfg.Store(ctx)
			if err != nil {
				return report{}, err
			}
			db = shared
			defer db.Close()
		}
		return run(ctx, hub.Hub{Library: cfg.Library(db), HTTP: http.DefaultClient}, args)
	})
}

func catalogCommand(use, short string) *cobra.Command {
	var sources []string
	var fresh bool
	var limit int
	cmd := withHub(use, short, func(ctx context.Context, h hub.Hub, args []string) (report, error) {
		entries, err := h.Search(ctx, strings.Join(args, " "), sources, fresh)
		if err != nil && len(entries) == 0 {
			return report{}, err
		} else if err != nil {
			fmt.Fprintln(os.Stderr, "Warning:", termtext.Safe(err.Error()))
		}
		shown, lines := append([]hub.Entry{}, entries[:min(len(entries), max(limit, 1))]...), []string{}
		for _, e := range shown {
			lines = append(lines, fmt.Sprintf("%s\n    %.200s", e.ID, e.Description))
		}
		if len(shown) < len(entries) {
			lines = append(lines, fmt.Sprintf("There are %d more; raise --limit.", len(entries)-len(shown)))
		}
		return report{shown, cmp.Or(scan.Reveal(strings.Join(lines, "\n")), "No skill matches.")}, nil
	})
	cmd.Flags().StringArrayVar(&sources, "source", nil, "look in this `SOURCE` instead of the taps; can be repeated")
	cmd.Flags().BoolVar(&fresh, "refresh", false, "ask the sources again, not yesterday's lists")
	cmd.Flags().IntVar(&limit, "limit", 50, "how many to show")
	return cmd
}

// present shows some of a package's content, with nothing hidden, and then its scan.
func present(p hub.Package, content string) string {
	lines := []string{scan.Reveal(strings.TrimSpace(content)), "", fmt.Sprintf("%s, from %s", p.Name, p.ID), p.Hash}
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		lines = append(lines, fmt.Sprintf("  %s (%d bytes)", scan.Reveal(name), len(p.Files[name].Data)))
	}
	for _, finding := range p.Findings {
		lines = append(lines, finding.String())
	}
	if p.Findings == nil {
		lines = append(lines, "The scan found nothing, which proves nothing: read it.")
	}
	return strings.Join(lines, "\n")
}

// consent is how a package gets the user's word.
type consent struct{ yes, force bool }

func (c *consent) flags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&c.force, "force", false, "go on despite dangerous findings, and archive what is in the way")
	return cmd
}

func (c *consent) ask(cmd *cobra.Command, p hub.Package, content, question string) error {
	out := os.Stdout
	if cmd.Flags().Changed("json") {
		out = os.Stderr
	}
	fmt.Fprintln(out, termtext.Safe(present(p, content)))
	switch danger := scan.Danger(p.Findings); {
	case danger != "" && !c.force:
		return fmt.Errorf("%s is not installed, as it %s; if you have read it and trust it, add --force", p.Name, danger)
	case c.yes:
		return nil
	}
	return confirm(question)
}

func installCommand() (cmd *cobra.Command) {
	var c consent
	var name string
	cmd = withHub("install ID", "Show a skill and its scan, then install it; nothing of it is run", func(ctx context.Context, h hub.Hub, args []string) (report, error) {
		p, err := h.Fetch(ctx, args[0])
		if err != nil {
			return report{}, err
		}
		if name != "" && skills.Slug(name) != name {
			return report{}, usagef("a name has up to 64 lower-case letters, digits and dashes")
		}
		p.Name = cmp.Or(name, p.Name)
		if pins, _ := h.Pins(); pins[p.Name].Hash == p.Hash && !c.force {
			return report{p, p.Name + " is installed already."}, nil
		}
		if err := c.ask(cmd, p, textfile.Clean(p.Files[skills.Main].Data), "Install it?"); err != nil {
			return report{}, err
		}
		if err := h.Install(ctx, p, c.force); err != nil {
			return report{}, err
		}
		text := fmt.Sprintf("Installed %s. New sessions have it, and /%[1]s uses it.", p.Name)
		if command.Taken(p.Name) {
			text = fmt.Sprintf("Installed %s. New sessions have it, but /%[1]s is a built-in command; --name installs it under another.", p.Name)
		}
		if s, err := h.Find(p.Name); err == nil && h.Missing(s) != nil {
			text += "\nIt may not work: " + strings.Join(h.Missing(s), "; ")
		}
		return report{p, text}, nil
	})
	cmd.Flags().StringVar(&name, "name", "", "install it under this name")
	return c.flags(cmd)
}

func uninstallCommand() *cobra.Command {
	cmd := withHub("uninstall NAME", "Archive an installed skill", func(ctx context.Context, h hub.Hub, args []string) (report, error) {
		return report{args[0], "Moved " + args[0] + " to skills/.archive."}, h.Uninstall(ctx, args[0])
	})
	cmd.Flags().BoolP("yes", "y", false, "changes nothing: it never asks, as nothing is deleted")
	return cmd
}

func standings(ctx context.Context, h hub.Hub, names []string) ([]hub.Standing, error) {
	pins, err := h.Pins()
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(pins))
	}
	all := []hub.Standing{}
	for _, name := range names {
		if _, ok := pins[name]; !ok {
			return nil, cmp.Or(err, fmt.Errorf("the hub did not install %q; see: talaria skills list", name))
		}
		all = append(all, h.Check(ctx, name, pins[name]))
	}
	return all, err
}

func describeStandings(all []hub.Standing) (report, error) {
	var lines []string
	var err error
	for _, s := range all {
		state := "is up to date"
		switch {
		case s.Problem != "":
			state, err = "cannot be checked: "+s.Problem, partialError{errors.New("some sources could not be read")}
		case s.Outdated:
			state = "has an update"
		case s.Updated:
			state = "has been updated"
		}
		if s.Edited {
			state += ", and no longer has its pinned hash: it was edited here"
		}
		lines = append(lines, s.Name+" "+state)
	}
	return report{all, cmp.Or(strings.Join(lines, "\n"), "The hub has installed no skill.")}, err
}

func checkSkills(ctx context.Context, h hub.Hub, args []string) (report, error) {
	all, err := standings(ctx, h, args)
	if err != nil {
		return report{}, err
	}
	return describeStandings(all)
}

func updateCommand() (cmd *cobra.Command) {
	var c consent
	cmd = withHub("update [NAME]", "Show what changed at the source, scan it again, then install it", func(ctx context.Context, h hub.Hub, args []string) (report, error) {
		all, err := standings(ctx, h, args)
		if err != nil {
			return report{}, err
		}
		var failures error
		for i, s := range all {
			if !s.Outdated {
				continue
			} else if s.Edited && !c.force {
				err = fmt.Errorf("%s was edited here; add --force to archive your version and update it", s.Name)
			} else if err = c.ask(cmd, s.Newest, s.Diff, "Update it?"); err == nil {
				err = h.Install(ctx, s.Newest, true)
			}
			if failures = errors.Join(failures, err); err == nil {
				all[i].Outdated, all[i].Edited, all[i].Updated = false, false, true
			}
		}
		r, err := describeStandings(all)
		if failures != nil {
			err = partialError{failures}
		}
		return r, err
	})
	return c.flags(cmd)
}

func listTaps(_ context.Context, h hub.Hub, _ []string) (report, error) {
	taps, err := h.Taps()
	return report{taps, cmp.Or(strings.Join(taps, "\n"), "There are no taps.")}, err
}

func tapCommand(use, short string, add bool) *cobra.Command {
	return withHub(use, short, func(ctx context.Context, h hub.Hub, args []string) (report, error) {
		if err := h.Tap(ctx, args[0], add); err != nil {
			return report{}, err
		}
		return listTaps(ctx, h, nil)
	})
}
