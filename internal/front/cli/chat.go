package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/settings"
)

// lineChat is the interactive chat. The keyboard stays live while the agent works.
type lineChat struct {
	*conversation
	show     *printer
	busyMode core.Mode
	images   []core.Image // for the first message
	busy     bool
	events   <-chan eventOrError
	cursor   int64
}

func (c *conversation) chat(ctx context.Context, model string, images []core.Image) error {
	cfg, err := settings.Load("")
	if err != nil {
		return err
	}
	fmt.Printf("Talaria, on %s. /help lists the commands; Ctrl+D leaves.\n", model)
	l := &lineChat{
		conversation: c, busyMode: core.Mode(cfg.Display.BusyMode), images: images,
		show: &printer{attended: true, live: true, reasoning: cfg.Display.ShowReasoning},
	}
	if c.id != "" {
		l.show.echo, l.busy, l.events = true, true, pump(c.rt.Resume(ctx, c.id))
	}
	l.prompt()
	err = l.loop(ctx)
	if l.show.endLine(); c.id != "" {
		fmt.Println("\nTo come back: talaria -r", c.id)
	}
	if errors.Is(err, command.ErrQuit) || ctx.Err() != nil {
		return nil
	}
	return err
}

func (l *lineChat) loop(ctx context.Context) (err error) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	keyboard, stopped := typed(), make(chan error, 1)
	for err == nil {
		if l.events == nil && l.id != "" {
			l.events = pump(l.rt.Watch(ctx, l.id, l.cursor))
			go func() { stopped <- l.rt.Drive(ctx, l.id) }()
		}
		select {
		case text, more := <-keyboard:
			if !more {
				return command.ErrQuit
			}
			err = l.entered(ctx, text)
		case ev, more := <-l.events:
			if err = ev.err; more && err == nil {
				l.event(ev.Event)
			} else if !more { // the resumed turn is over
				l.events, l.busy, l.show.echo = nil, false, false
				l.prompt()
			}
		case <-interrupts:
			if err = command.ErrQuit; l.busy {
				l.show.midLine = true // after the ^C
				err = l.Submit(ctx, core.Cancel{})
			}
		case err = <-stopped:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (l *lineChat) entered(ctx context.Context, text string) error {
	l.show.midLine = false
	reply, isCommand, err := command.Run(ctx, l, text)
	switch {
	case isCommand:
	case l.asking != nil:
		err = l.answer(ctx, text)
	case strings.TrimSpace(text) != "":
		say := core.Say{Text: text, Images: l.images}
		if l.busy {
			say.Mode = l.busyMode
		}
		if err = l.Submit(ctx, say); err == nil {
			l.busy, l.images = true, nil
		}
	}
	switch {
	case errors.Is(err, command.ErrQuit):
		return err
	case err != nil:
		l.show.status("Error: " + err.Error())
	case reply != "":
		l.show.status(reply)
	}
	l.prompt()
	return nil
}

func (l *lineChat) event(ev core.Event) {
	l.track(ev)
	l.show.event(ev)
	if ev.Entry == nil {
		return
	}
	l.cursor = ev.Entry.Seq
	switch body := ev.Entry.Body.(type) {
	case core.Message:
		l.busy = true
	case core.End:
		if body.Reason != core.EndDone {
			l.show.status("[" + (&core.TurnError{End: body}).Error() + "]")
		}
		l.busy = l.show.echo || body.Reason == core.EndInterrupted
		l.prompt()
	}
}

// ShowReasoning implements [command.ReasoningDisplay].
func (l *lineChat) ShowReasoning(on bool) { l.show.reasoning = on }

func (l *lineChat) prompt() {
	if !l.busy {
		l.show.endLine()
		l.show.write(os.Stdout, "\n> ")
	}
}
