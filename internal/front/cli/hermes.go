package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/hermes"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/termtext"
)

func hermesCommand() *cobra.Command {
	var m hermes.Migration
	var yes bool
	// The sticky profile does not apply: Hermes's first home belongs in ours.
	target := func() (string, error) {
		root, err := config.Root("")
		if err != nil {
			return "", err
		}
		return config.Home(root, os.Getenv(config.ProfileVariable))
	}
	migrate := reportingAt(target, "migrate", "Bring over a Hermes home, which is left as it is", func(ctx context.Context, home string, _ []string) (_ report, err error) {
		m.Target, m.Progress = home, progress()
		if m.Source, err = filepath.Abs(paths.Abs("", m.Source)); err == nil {
			err = m.Check()
		}
		if err == nil && !yes && !m.DryRun {
			err = confirm(fmt.Sprintf("Bring %s into %s? (--dry-run shows what would come.)", m.Source, home))
		}
		if err == nil {
			err = m.Run(ctx)
		}
		if m.Progress(""); err == nil && m.Failed {
			err = partialError{errors.New("some of it could not be brought over; mend what the notes say, and run this again")}
		}
		return report{m.Rows, migrationTable(&m)}, err
	})
	migrate.Flags().StringVar(&m.Source, "source", cmp.Or(os.Getenv("HERMES_HOME"), "~/.hermes"), "the Hermes home")
	migrate.Flags().BoolVar(&m.DryRun, "dry-run", false, "show what would come, and write nothing")
	migrate.Flags().BoolVar(&m.Overwrite, "overwrite", false, "where both have something, take Hermes's and keep ours in backups/")
	migrate.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd := &cobra.Command{Use: "hermes", Short: "Move in from Hermes"}
	cmd.AddCommand(migrate)
	return cmd
}

// progress keeps one line up to date on a terminal, and elsewhere prints one every few seconds.
func progress() func(string) {
	last := time.Now()
	return func(text string) {
		if text = termtext.Safe(text); isTerminal(os.Stderr) {
			fmt.Fprint(os.Stderr, "\r\x1b[K", text)
		} else if text != "" && time.Since(last) > 2*time.Second {
			last = time.Now()
			fmt.Fprintln(os.Stderr, text)
		}
	}
}

func migrationTable(m *hermes.Migration) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "PROFILE\tWHAT\t%s\tALREADY HERE\tLEFT\n", cond.Pick(m.DryRun, "WOULD COME", "CAME"))
	var notes strings.Builder
	for _, r := range m.Rows {
		fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%d\n", r.Profile, r.What, r.Came, r.There, r.Left)
		for _, note := range r.Notes {
			fmt.Fprintf(&notes, "\n%s, %s: %s", r.Profile, r.What, note)
		}
	}
	_ = w.Flush() // a builder takes everything
	if m.DryRun {
		return b.String() + notes.String() + "\nNothing was written."
	}
	return b.String() + notes.String() + "\n\"talaria config check\" lists the settings that Talaria does not use."
}
