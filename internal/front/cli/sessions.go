package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/summary"
	"github.com/talaria/talaria/internal/termtext"
)

func sessionsCommand() *cobra.Command {
	return group("sessions", "List, search, export and delete sessions",
		listCommand(), leaf("browse", "Pick a session, and go on with it", browse), showCommand(), searchCommand(),
		reporting("rename ID TITLE...", "Give a session a title", rename),
		exportCommand(),
		reporting("import FILE", `Add the sessions of an export; "-" is standard input`, importSessions),
		deleteCommand(), pruneCommand(),
		reporting("stats", "Count what is stored", stats),
		requestCommand(), repairCommand(),
	)
}

func listCommand() *cobra.Command {
	var f talaria.Filter
	cmd := reporting("list", "List the newest sessions", func(ctx context.Context, rt *talaria.Runtime, _ []string) (report, error) {
		if f.Limit < 1 {
			return report{}, usagef("--limit must be at least 1")
		}
		sessions, err := rt.List(ctx, f)
		return report{sessions, command.Table(sessions)}, err
	})
	cmd.Flags().StringVar(&f.Source, "source", "", "only sessions from this source")
	cmd.Flags().IntVar(&f.Limit, "limit", 20, "how many")
	return cmd
}

func browse(cmd *cobra.Command, _ []string) error {
	var choices []command.Choice
	err := withRuntime(cmd.Context(), talaria.Options{}, func(rt *talaria.Runtime) (err error) {
		choices, err = command.SessionChoices(cmd.Context(), rt, "")
		return err
	})
	if err != nil || choices == nil || !isTerminal(os.Stdin) {
		return cmp.Or(err, errors.New(`browsing needs a terminal and a session; see "talaria sessions list"`))
	}
	chosen, err := choose(cmd.Context(), "Resume a session", choices)
	if err != nil {
		return err
	}
	return (&chatFlags{source: "cli", resume: strings.TrimPrefix(chosen, "/resume ")}).run(cmd.Context(), false)
}

func showCommand() *cobra.Command {
	return reporting("show ID", "Print a session's lineage and its messages", func(ctx context.Context, rt *talaria.Runtime, args []string) (report, error) {
		s, err := command.Find(ctx, rt, args[0])
		if err != nil {
			return report{}, err
		}
		children, err := rt.List(ctx, talaria.Filter{Parent: s.ID, Limit: -1})
		if err != nil {
			return report{}, err
		}
		entries, err := rt.History(ctx, s.ID, 0)
		lines := []string{s.Title, fmt.Sprintf("%s, from %s, with %s, in %s", s.ID, s.Source, s.Model, s.Dir)}
		if s.Parent != "" {
			lines = append(lines, "Parent: "+s.Parent)
		}
		for _, child := range children {
			lines = append(lines, "Child: "+child.ID+" "+child.Title)
		}
		return report{struct {
			talaria.Session
			Children []talaria.Session `json:"children"`
			Entries  []core.Entry      `json:"entries"`
		}{s, children, entries}, strings.Join(append(lines, "", summary.Transcript(summary.Messages(entries), math.MaxInt32)), "\n")}, err
	})
}

func searchCommand() *cobra.Command {
	var q talaria.Query
	var roles string
	cmd := reporting("search QUERY...", "Search every message, tool call and result", func(ctx context.Context, rt *talaria.Runtime, args []string) (_ report, err error) {
		if q.Roles, err = store.ParseRoles(roles); err != nil {
			return report{}, usageError{err}
		} else if q.Limit < 1 || !slices.Contains([]string{"", "newest", "oldest"}, q.Sort) {
			return report{}, usagef("--limit is at least 1, and --sort is newest or oldest")
		}
		if q.Session != "" {
			s, err := command.Find(ctx, rt, q.Session)
			if q.Session = s.ID; err != nil {
				return report{}, err
			}
		}
		q.Text = strings.Join(args, " ")
		hits, err := rt.Search(ctx, q)
		var blocks []string
		for _, hit := range hits {
			heading := fmt.Sprintf("%s  %s  %s\n", hit.Session.ID, hit.Session.Updated.Format(time.DateOnly), hit.Session.Title)
			blocks = append(blocks, heading+strings.Join(summary.Excerpt(hit.Around, hit.Seq, hit.Snippet), "\n"))
		}
		return report{hits, cmp.Or(strings.Join(blocks, "\n\n"), "No matches.")}, err
	})
	cmd.Flags().IntVar(&q.Limit, "limit", 20, "how many hits, up to 1000")
	cmd.Flags().IntVar(&q.Context, "context", 1, "how many messages on each side of a hit, up to 50")
	cmd.Flags().StringVar(&q.Session, "session-id", "", "only in this session")
	cmd.Flags().StringVar(&q.Source, "source", "", "only in sessions from this source")
	cmd.Flags().StringVar(&roles, "role", "", "only these of user, assistant and tool")
	cmd.Flags().StringVar(&q.Sort, "sort", "", "newest or oldest (default: best first)")
	return cmd
}

func rename(ctx context.Context, rt *talaria.Runtime, args []string) (report, error) {
	s, err := command.Find(ctx, rt, args[0])
	if err == nil {
		err = rt.Rename(ctx, s.ID, strings.Join(args[1:], " "))
	}
	if err == nil {
		s, err = command.Find(ctx, rt, s.ID)
	}
	return report{s, fmt.Sprintf("The title of %s is %q.", s.ID, s.Title)}, err
}

func deleteCommand() *cobra.Command {
	var yes bool
	cmd := reporting("delete ID...", "Delete sessions for good", func(ctx context.Context, rt *talaria.Runtime, args []string) (_ report, err error) {
		sessions := make([]talaria.Session, len(args))
		for i, name := range args {
			if sessions[i], err = command.Find(ctx, rt, name); err != nil {
				return report{}, err
			}
		}
		return purge(ctx, rt, sessions, yes)
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func pruneCommand() *cobra.Command {
	var yes bool
	var days int
	f := talaria.Filter{Limit: -1}
	cmd := reporting("prune", "Delete old sessions for good", func(ctx context.Context, rt *talaria.Runtime, _ []string) (report, error) {
		if days < 0 || days > 36500 {
			return report{}, usagef("--older-than must be from 0 to 36500")
		}
		f.Before = time.Now().AddDate(0, 0, -days)
		sessions, err := rt.List(ctx, f)
		if err != nil {
			return report{}, err
		}
		return purge(ctx, rt, sessions, yes)
	})
	cmd.Flags().IntVar(&days, "older-than", 90, "those with no input for this many `DAYS`")
	cmd.Flags().StringVar(&f.Source, "source", "", "only sessions from this source")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func purge(ctx context.Context, rt *talaria.Runtime, sessions []talaria.Session, yes bool) (report, error) {
	ids := []string{}
	for _, s := range sessions {
		ids = append(ids, s.ID)
	}
	if len(ids) > 0 && !yes {
		if err := confirm(fmt.Sprintf("%s\nDelete %s for good?", command.Table(sessions[:min(len(ids), 10)]), count(len(ids), "session"))); err != nil {
			return report{}, err
		}
	}
	return report{map[string]any{"deleted": ids}, "Deleted " + count(len(ids), "session") + "."}, rt.Delete(ctx, ids...)
}

func stats(ctx context.Context, rt *talaria.Runtime, _ []string) (report, error) {
	db, err := settings.OpenStore(ctx, rt.Home())
	if err != nil {
		return report{}, err
	}
	defer db.Close()
	s, err := db.Stats(ctx)
	var text strings.Builder
	fmt.Fprintf(&text, "%s and %s, in %.1f MB", count(s.Sessions, "session"), count(s.Messages, "message"), float64(s.Bytes)/1e6)
	for _, source := range slices.Sorted(maps.Keys(s.BySource)) {
		fmt.Fprintf(&text, "\n  %s: %d", source, s.BySource[source])
	}
	return report{s, text.String()}, err
}

func requestCommand() *cobra.Command {
	var step int
	cmd := reporting("request ID", "Print the exact request of a past step", func(ctx context.Context, rt *talaria.Runtime, args []string) (report, error) {
		s, err := command.Find(ctx, rt, args[0])
		if err != nil {
			return report{}, err
		}
		body, err := rt.Request(ctx, s.ID, step)
		if err == nil && isTerminal(os.Stdout) {
			body = []byte(termtext.Safe(string(body)))
		}
		if err == nil {
			_, err = fmt.Printf("%s\n", body)
		}
		return report{}, err
	})
	cmd.Flags().IntVar(&step, "step", 0, "the model's `N`th reply, from 1 (default: the newest)")
	return cmd
}

func repairCommand() *cobra.Command {
	return reportingInHome("repair", "Check the database, and save what can be read of a damaged one", func(ctx context.Context, home string, _ []string) (report, error) {
		if settings.SharesDatabase(home) {
			return report{}, errors.New(`this profile is on PostgreSQL, and repair is for state.db; "talaria doctor" checks the connection, and pg_amcheck the data`)
		}
		saved, err := store.Repair(ctx, home)
		if !saved.Damaged {
			return report{saved, "The database is whole. The search index was built again."}, err
		}
		if saved.Whole+saved.Partial == 0 {
			return report{saved, "Nothing could be read, so the database is empty now. The damaged file is kept in " + saved.Copy +
				". To restore a backup, run: talaria import --force FILE"}, err
		}
		return report{saved, fmt.Sprintf("Saved %s whole and %d in part; at least %d could not be read. The damaged file is kept in %s. Restart any Talaria that is running.",
			count(saved.Whole, "session"), saved.Partial, saved.Lost, saved.Copy)}, err
	})
}
