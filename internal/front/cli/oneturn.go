package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/signal"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/termtext"
)

var (
	errInterrupted = errors.New("interrupted")
	errGoalUnmet   = errors.New("the goal is not met")
)

type events = iter.Seq2[core.Event, error]

// oneCommand runs a slash command, and then whatever work it asked for.
func (c *conversation) oneCommand(ctx context.Context, text string, answerOnly bool) (err error) {
	var before talaria.Status
	if c.id != "" {
		if before, err = c.rt.Status(ctx, c.id); err != nil {
			return err
		}
	}
	reply, _, err := command.Run(ctx, c, text)
	if err != nil && !errors.Is(err, command.ErrQuit) && !errors.Is(err, command.ErrReload) {
		return err
	}
	if reply != "" && (c.flags.json || c.speaks) {
		fmt.Fprintln(os.Stderr, termtext.Safe(reply))
	} else if reply != "" {
		fmt.Println(termtext.Safe(reply))
	}
	if !c.submitted {
		return nil
	}
	return c.oneTurn(ctx, answerOnly, func(ctx context.Context) events {
		return func(yield func(core.Event, error) bool) {
			for ev, err := range c.rt.Resume(ctx, c.id) {
				if (ev.Entry == nil || ev.Entry.Seq > before.Head) && !yield(ev, err) {
					return
				}
			}
		}
	})
}

// oneTurn shows some work to its end, and returns the failure of its last turn.
func (c *conversation) oneTurn(ctx context.Context, answerOnly bool, work func(context.Context) events) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if _, err := c.Ensure(ctx); err != nil {
		return err
	}
	quiet := answerOnly || c.flags.quiet || c.flags.json
	show := &printer{quiet: quiet, attended: c.from.Attended, live: isTerminal(os.Stdout), screen: &c.screen}
	asJSON := json.NewEncoder(os.Stdout)
	asJSON.SetEscapeHTML(false)
	var outcome core.Outcome
	var unmet error
	err := c.attend(ctx, work(ctx), func(ev core.Event) error {
		if givesUp(ev) {
			unmet = errGoalUnmet
		}
		if outcome.Observe(ev); c.flags.json {
			return asJSON.Encode(ev)
		}
		show.event(ev)
		return nil
	})
	if show.endLine(); err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w; to finish the turn, run: talaria chat -r %s%s", errInterrupted, c.id, c.flags.modelFlags())
	}
	if err == nil && quiet && !c.flags.json && outcome.Text != "" && outcome.End.Reason != core.EndFailed {
		if show.live {
			outcome.Text = termtext.Safe(outcome.Text)
		}
		_, err = fmt.Println(outcome.Text)
	}
	if !answerOnly && !c.flags.json {
		fmt.Fprintln(os.Stderr, "\nsession_id:", c.id)
	}
	if err != nil || outcome.End.Reason == "" { // there was no turn to finish
		return err
	}
	return cmp.Or(outcome.Err(), unmet)
}

// givesUp reports whether an event pauses the goal, other than at the user's wish.
func givesUp(ev core.Event) bool {
	if ev.Entry == nil {
		return false
	}
	goal, _ := ev.Entry.Body.(core.Goal)
	return goal.State == core.GoalPaused && goal.Reason != ""
}
