package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/profile"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/termtext"
)

func dbCommand() *cobra.Command {
	return group("db", "Show which database is in use, or move to PostgreSQL",
		reportingInHome("show", "Say where the sessions are kept", func(ctx context.Context, home string, _ []string) (report, error) {
			where, err := reachDatabase(ctx, home)
			return report{map[string]string{"database": where}, where}, err
		}),
		reportingInHome("migrate-to URL", "Move this profile into an empty PostgreSQL, and use that from now on", migrateTo),
	)
}

func migrateTo(ctx context.Context, home string, args []string) (report, error) {
	cfg, err := settings.Load(home)
	if err != nil {
		return report{}, err
	}
	url, where, files := strings.TrimSpace(args[0]), "", 0
	if cfg.Database.URL != "" && cfg.Database.URL != url {
		return report{}, errors.New(`this profile has another database.url already. Move that database with pg_dump; or to move state.db after all, first run: talaria config set database.url ""`)
	}
	counts, err := store.Move(ctx, home, url, func(moved *store.Store) error {
		where = moved.Cluster.String()
		moved.Mask, moved.Warn = cfg.Vault.Masker.Text, func(text string) { fmt.Fprintln(os.Stderr, "Warning:", termtext.Safe(text)) }
		if files, err = moved.ShareAll(ctx); err == nil {
			_, err = command.SetConfig(ctx, home, "database.url", url)
		}
		return err
	})
	var text strings.Builder
	for _, c := range counts {
		fmt.Fprintf(&text, "%-14s%9d\n", c.Table, c.Rows)
	}
	fmt.Fprintf(&text, "Moved to %s, with %s; every table's count matches. Its URL is in .env.\n"+
		`state.db stays as it was. To go back to it, without what happens from now on, run: talaria config set database.url ""`, where, count(files, "file"))
	left := profilesIn(home, false)
	for _, name := range left {
		fmt.Fprintf(&text, "\nThe profile %s is still on SQLite, and a gateway needs all or none moved. Run: talaria -p %[1]s db migrate-to URL", name)
	}
	return report{map[string]any{"database": where, "tables": counts, "files": files, "profiles_left": left}, text.String()}, err
}

// profilesIn names those beside a home, and itself, that are or are not on PostgreSQL.
func profilesIn(home string, shared bool) []string {
	dir, _ := config.Locate(home)
	root, names := profile.Root(dir), []string{}
	for _, name := range root.Names() {
		if home, _ := root.Home(name); settings.SharesDatabase(home) == shared { // it was listed
			names = append(names, name)
		}
	}
	return names
}

// reachDatabase opens a home's, and names it.
func reachDatabase(ctx context.Context, home string) (string, error) {
	db, err := settings.OpenStore(ctx, home)
	if err != nil {
		return "", err
	}
	return db.String(), db.Close()
}

// warnNotArchived tells of the sessions that an archive of some profiles lacks.
func warnNotArchived(profiles ...string) {
	if len(profiles) > 0 {
		fmt.Fprintf(os.Stderr, "Warning: the sessions and the board are in PostgreSQL (profile: %s), and so not in the archive. Save and restore them with pg_dump and pg_restore.\n", strings.Join(profiles, ", "))
	}
}

// sharedProfilesOf names those on PostgreSQL that a backup of a home covers.
func sharedProfilesOf(home string) []string {
	if _, name := config.Locate(home); name == config.DefaultProfile {
		return profilesIn(home, true)
	} else if settings.SharesDatabase(home) {
		return []string{name}
	}
	return nil
}

// warnOfSchema says what a new profile finds in the database that came with its settings.
func warnOfSchema(ctx context.Context, root profile.Root, name string) {
	home, err := root.Home(name)
	if err != nil || !settings.SharesDatabase(home) {
		return
	}
	db, err := settings.OpenStore(ctx, home)
	if err != nil {
		fmt.Fprintln(os.Stderr, "Warning: it will use whatever its database holds under this name, which cannot be checked now:", termtext.Safe(err.Error()))
		return
	}
	defer db.Close()
	if db.HasSessions(ctx) {
		fmt.Fprintf(os.Stderr, "Warning: %s has sessions already, from another machine or a deleted profile, and this profile now has all that is there. For an empty one, choose another name.\n", db)
	} else {
		fmt.Fprintf(os.Stderr, "Note: it uses %s, which has no sessions; none were copied there.\n", db)
	}
}
