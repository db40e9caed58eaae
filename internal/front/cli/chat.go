package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/front/tui"
	"github.com/talaria/talaria/internal/settings"
)

// lineChat is the chat for a terminal that cannot be drawn on. The keyboard stays live while the agent works.
type lineChat struct {
	*conversation
	show    *printer
	busy    bool
	awaited bool // the outcome of a command
	events  <-chan eventOrError
	cursor  int64
	// finished delivers what comes of slow commands, while the chat lasts.
	finished chan string
	lasts    context.Context
	// watched is the session that events come from, until unwatch is called.
	watched  string
	reopened bool
	life     context.Context
	unwatch  context.CancelFunc
}

// chat holds the one that suits the terminal.
func (c *conversation) chat(ctx context.Context, cfg *settings.Settings, model string) (err error) {
	if c.flags.plain || !c.flags.rich && cfg.Display.Interface == "cli" || !canDraw() {
		err = c.lineChat(ctx, model)
	} else {
		err = tui.Run(ctx, &seat{conversation: c, reads: c.rt}, c.drawing(cfg))
	}
	if c.id != "" && !errors.Is(err, command.ErrReload) {
		fmt.Println("\nTo come back: talaria -r", c.id)
	}
	return err
}

func (c *conversation) drawing(cfg *settings.Settings) tui.Options {
	recap := cond.If(cfg.Display.Resume != "minimal", 20)
	return tui.Options{Session: c.id, Screen: c.screen, Where: c.flags.connect, Recap: recap, Bell: cfg.Display.Bell, Diffs: cfg.Display.Diffs}
}

func canDraw() bool {
	name := os.Getenv("TERM")
	return isTerminal(os.Stdin) && isTerminal(os.Stdout) && name != "dumb" && (name != "" || runtime.GOOS == "windows")
}

func (c *conversation) lineChat(ctx context.Context, model string) error {
	fmt.Printf("Talaria, on %s. /help lists the commands; Ctrl+D leaves.\n", model)
	l := &lineChat{conversation: c, finished: make(chan string), lasts: ctx, show: &printer{attended: true, live: true, screen: &c.screen}}
	l.watch(ctx, c.id != "")
	l.prompt()
	err := l.loop(ctx)
	l.unwatch()
	if l.show.endLine(); errors.Is(err, command.ErrQuit) || ctx.Err() != nil {
		return nil
	}
	return err
}

// watch turns to the current session. It first shows and finishes its newest turn, if asked.
func (l *lineChat) watch(ctx context.Context, resume bool) {
	if l.unwatch != nil {
		l.unwatch()
	}
	for l.events != nil {
		if _, more := <-l.events; !more {
			l.events = nil
		}
	}
	l.life, l.unwatch = context.WithCancel(ctx)
	l.watched, l.cursor, l.show.echo = l.id, 0, resume
	l.busy = l.busy || resume
	if resume {
		l.events = pump(l.rt.Resume(l.life, l.id))
	}
}

func (l *lineChat) loop(ctx context.Context) (err error) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	keyboard, stopped := typedLines(), make(chan error, 1)
	for err == nil {
		if l.events == nil && l.id != "" {
			life, id := l.life, l.id
			l.events = pump(l.rt.Watch(life, id, l.cursor))
			go func() {
				if err := l.rt.Drive(life, id); life.Err() == nil {
					stopped <- err
				}
			}()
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
			if err = command.ErrQuit; l.busy || l.awaited {
				l.show.midLine, l.awaited = true, false // after the ^C
				err = l.Submit(ctx, core.Cancel{})
			}
		case text := <-l.finished:
			l.show.status(text)
			l.prompt()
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
	case wasCut(text):
		err = errors.New("the terminal cuts lines this long, so it was not sent; break it into lines, or name a file")
	case l.asking != nil:
		err = l.answer(ctx, text)
	case strings.TrimSpace(text) != "":
		if err = l.say(ctx, text, l.busy); err == nil {
			l.busy = true
		}
	}
	switch {
	case errors.Is(err, command.ErrQuit), errors.Is(err, command.ErrReload):
		return err
	case errors.Is(err, talaria.ErrNoSession):
		l.show.status("Error: this session has been deleted; /new starts another")
	case err != nil:
		l.show.status("Error: " + err.Error())
	case reply != "":
		l.show.status(reply)
	}
	if l.watched != l.id {
		l.watch(ctx, l.reopened)
	}
	l.reopened = false
	l.prompt()
	return nil
}

// Open implements [command.Conversation].
func (l *lineChat) Open(id string) {
	l.conversation.Open(id)
	if id != l.watched {
		if l.show.streamed.Reset(); l.busy {
			l.show.status("[the turn is paused; /resume " + l.watched + " carries it on]")
		}
		l.reopened, l.busy, l.awaited = id != "", false, false
	}
}

// Submit implements [command.Conversation]. The prompt waits for work that will be announced.
func (l *lineChat) Submit(ctx context.Context, op core.Op) error {
	err := l.conversation.Submit(ctx, op)
	switch op.(type) {
	case core.Say, core.Rewind, core.Compact:
		l.awaited = l.awaited || err == nil
	}
	return err
}

func (l *lineChat) event(ev core.Event) {
	l.track(ev)
	l.show.event(ev)
	if ev.Entry == nil {
		if ev.Delta.Kind == core.DeltaAside {
			l.prompt()
		}
		return
	}
	l.cursor = ev.Entry.Seq
	switch body := ev.Entry.Body.(type) {
	case core.Message:
		l.busy, l.awaited = true, false
	case core.Compaction, core.Goal:
		l.awaited = false
		l.prompt()
	case core.Rewind:
		l.awaited = body.Retry && body.To > 0
		l.prompt()
	case core.End:
		if body.Reason != core.EndDone {
			l.show.status("[" + (&core.TurnError{End: body}).Error() + "]")
		}
		l.busy = l.show.echo || body.Reason == core.EndInterrupted
		l.prompt()
	}
}

// Meanwhile implements [command.Waiter].
func (l *lineChat) Meanwhile(work func(context.Context) (string, error)) {
	go func() {
		text, err := work(l.lasts)
		if err != nil {
			text = "Error: " + err.Error()
		}
		select {
		case l.finished <- text:
		case <-l.lasts.Done():
		}
	}()
}

func (l *lineChat) prompt() {
	if !l.busy && !l.awaited {
		l.show.endLine()
		l.show.write(os.Stdout, "\n> ")
	}
}
