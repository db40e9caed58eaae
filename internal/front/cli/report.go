package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/termtext"
)

// report is a command's outcome, for programs and for people. The zero value prints nothing.
type report struct {
	value any
	text  string
}

// partialError is a failure that comes with a report of the rest.
type partialError struct{ error }

// reportingAt makes a command that takes --json, and works in the folder that locate finds.
func reportingAt(locate func() (string, error), use, short string, run func(ctx context.Context, dir string, args []string) (report, error)) *cobra.Command {
	var asJSON bool
	cmd := leaf(use, short, func(cmd *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
		defer stop()
		home, err := locate()
		if err != nil {
			return err
		}
		r, err := run(ctx, home, args)
		_, partial := errors.AsType[partialError](err)
		switch {
		case err != nil && ctx.Err() != nil:
			return errInterrupted
		case err != nil && !partial || r.value == nil:
		case asJSON:
			enc := json.NewEncoder(os.Stdout)
			enc.SetEscapeHTML(false)
			err = cmp.Or(err, enc.Encode(r.value))
		default:
			_, failure := fmt.Println(termtext.Safe(r.text))
			err = cmp.Or(err, failure)
		}
		return err
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// reportingInHome is reportingAt the profile's home.
func reportingInHome(use, short string, run func(ctx context.Context, home string, args []string) (report, error)) *cobra.Command {
	return reportingAt(func() (string, error) { return config.Home("", "") }, use, short, run)
}

// reporting is reportingInHome with the runtime open.
func reporting(use, short string, run func(context.Context, *talaria.Runtime, []string) (report, error)) *cobra.Command {
	return reportingInHome(use, short, func(ctx context.Context, home string, args []string) (r report, err error) {
		err = withRuntime(ctx, talaria.Options{Home: home}, func(rt *talaria.Runtime) error {
			warn(rt)
			r, err = run(ctx, rt, args)
			return err
		})
		return r, err
	})
}

// confirm returns nil if the user agrees.
func confirm(question string) error {
	if !isTerminal(os.Stdin) {
		return usagef("nothing was done, as nobody can be asked; add --yes")
	}
	signal.Reset(os.Interrupt) // Ctrl+C is a no
	fmt.Fprint(os.Stderr, termtext.Safe(question), " [y/N] ")
	if answer, _ := bufio.NewReader(os.Stdin).ReadString('\n'); !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("nothing was done")
	}
	return nil
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}
