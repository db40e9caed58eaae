package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/board"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/front/gateway"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/termtext"
)

func kanbanCommand() *cobra.Command {
	var most int
	var dry bool
	dispatch := reportingInHome("dispatch", "Work on the ready tasks here, as a gateway would, and exit", func(ctx context.Context, home string, _ []string) (report, error) {
		if most < 0 {
			return report{}, usagef("--max must be at least 1")
		}
		ids, err := gateway.Dispatch(ctx, home, most, dry)
		return report{ids, cond.Pick(dry, "Would start: ", "Worked on: ") + cmp.Or(strings.Join(ids, ", "), "nothing")}, err
	})
	dispatch.Flags().IntVar(&most, "max", 0, "start at most `N` (default kanban.max_in_progress)")
	dispatch.Flags().BoolVar(&dry, "dry-run", false, "only say which would start")
	return group("kanban", "Keep a board of tasks that profiles work through", append(boardVerbs(board.Verbs()),
		dispatch, reportingInHome("tail ID", "Show a task's events as they happen", tailTask),
		group("boards", "Keep several boards", boardVerbs(board.VerbsOfBoards())...))...)
}

func boardVerbs(verbs []board.Verb) (all []*cobra.Command) {
	for _, v := range verbs {
		var call *board.Call
		cmd := reportingInHome(v.Use, v.Help, func(ctx context.Context, home string, args []string) (report, error) {
			call.Dir, _ = os.Getwd() // without it, a workspace needs its whole path
			call.Board = cmp.Or(call.Board, os.Getenv("TALARIA_KANBAN_BOARD"), os.Getenv("HERMES_KANBAN_BOARD"))
			reply, err := call.Do(ctx, home, settings.OpenStore, args)
			if listing, ok := reply.Value.(board.Listing); ok {
				reply.Value = listing.Tasks
			}
			if err != nil {
				err = partialError{err}
			}
			return report{reply.Value, reply.Text}, err
		})
		call, cmd.Aliases = v.Bind(cmd.Flags()), strings.Fields(v.Alias)
		all = append(all, cmd)
	}
	return all
}

// tailTask ends when the task does.
func tailTask(ctx context.Context, home string, args []string) (report, error) {
	for shown := 0; ; {
		reply, err := board.Do(ctx, home, settings.OpenStore, board.Request{Action: "show", Task: args[0]})
		if err != nil {
			return report{}, err
		}
		d := reply.Value.(board.Detail)
		for _, e := range d.Events[shown:] {
			fmt.Println(termtext.Safe(board.EventLine(e)))
		}
		if shown = len(d.Events); d.Task.Status == board.Done || d.Task.Status == board.Archived || !keyed.Sleep(ctx, 500*time.Millisecond) {
			return report{}, nil
		}
	}
}
