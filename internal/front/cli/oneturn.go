package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/termtext"
)

var errInterrupted = errors.New("interrupted")

// oneTurn answers a message, or with none finishes the session's open turn.
func (c *conversation) oneTurn(ctx context.Context, say core.Op, answerOnly bool) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if err := c.ensure(ctx); err != nil {
		return err
	}
	events := c.rt.Resume(ctx, c.id)
	if say != nil {
		events = c.rt.Run(ctx, c.id, core.Input{From: c.from, Op: say})
	}

	quiet := answerOnly || c.flags.quiet || c.flags.json
	show := &printer{quiet: quiet, attended: c.from.Attended, live: isTerminal(os.Stdout)}
	asJSON := json.NewEncoder(os.Stdout)
	asJSON.SetEscapeHTML(false)
	var outcome core.Outcome
	err := c.attend(ctx, events, func(ev core.Event) error {
		if outcome.Observe(ev); c.flags.json {
			return asJSON.Encode(ev)
		}
		show.event(ev)
		return nil
	})
	if show.endLine(); err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w; to finish the turn, run: talaria chat -r %s", errInterrupted, c.id)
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
	if err != nil {
		return err
	}
	return outcome.Err()
}
