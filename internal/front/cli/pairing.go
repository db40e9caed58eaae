package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/pairing"
)

func pairingCommand() *cobra.Command {
	var asOwner bool
	onBook := func(use, short string, run func(context.Context, cron.Book, pairing.Book, string) (string, error)) *cobra.Command {
		return withJobs(use, short, func(ctx context.Context, b cron.Book, args []string) (report, error) {
			p, err := platformNamed(b.Settings, args[0])
			if err != nil {
				return report{}, err
			}
			text, err := run(ctx, b, pairing.Book{Home: b.Home, Platform: p.Name, Store: b.Store}, args[1])
			return report{text, text}, err
		})
	}
	approve := onBook("approve PLATFORM CODE", "Let in whoever was given a code", func(ctx context.Context, b cron.Book, book pairing.Book, code string) (string, error) {
		person, err := command.Admit(ctx, b.Office, book, code, asOwner)
		return fmt.Sprintf("%s (%s) is now %s.", person.Name, person.User, cond.Pick(asOwner, "an owner", "a member, with no shell and no files")), err
	})
	approve.Flags().BoolVar(&asOwner, "owner", false, "let them run commands, approve and change settings")
	return group("pairing", "Let people in who have written to a bot", withJobs("list", "List who waits, and who is in", listPairings), approve,
		onBook("revoke PLATFORM USER", "Shut someone out again", func(ctx context.Context, _ cron.Book, book pairing.Book, user string) (string, error) {
			return user + " is no longer paired.", book.Revoke(ctx, user)
		}),
		withJobs("clear-pending", "Drop every request that waits", func(ctx context.Context, b cron.Book, _ []string) (_ report, err error) {
			for _, p := range b.All() {
				err = errors.Join(err, pairing.Book{Home: b.Home, Platform: p.Name, Store: b.Store}.Clear(ctx))
			}
			return report{true, "No request waits now."}, err
		}))
}

func listPairings(_ context.Context, b cron.Book, _ []string) (_ report, err error) {
	all, lines := map[string]any{}, []string{}
	for _, p := range b.All() {
		book := pairing.Book{Home: b.Home, Platform: p.Name}
		pending, err1 := book.Pending()
		approved, err2 := book.Approved()
		all[p.Name], err = map[string]any{"pending": pending, "approved": approved}, errors.Join(err, err1, err2)
		for _, code := range slices.Sorted(maps.Keys(pending)) {
			lines = append(lines, fmt.Sprintf("%s  %s  %s  waits with the code %s", p.Name, pending[code].User, pending[code].Name, code))
		}
		for _, user := range slices.Sorted(maps.Keys(approved)) {
			lines = append(lines, fmt.Sprintf("%s  %s  %s  %s", p.Name, user, approved[user].Name, cond.Pick(approved[user].Owner, "owner", "member")))
		}
	}
	return report{all, cmp.Or(strings.Join(lines, "\n"), "Nobody has asked to pair.")}, err
}
