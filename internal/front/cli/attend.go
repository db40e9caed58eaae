package cli

import (
	"context"

	"github.com/talaria/talaria/core"
)

type eventOrError struct {
	core.Event
	err error
}

// pump moves events to a channel, so that they can be awaited beside the
// keyboard. The channel is closed after the last. Whoever stops early must drain it.
func pump(events events) <-chan eventOrError {
	ch := make(chan eventOrError, 64)
	go func() {
		defer close(ch)
		for ev, err := range events {
			ch <- eventOrError{ev, err}
		}
	}()
	return ch
}

// attend hands each event to show, and answers questions from the keyboard. With
// nobody there it declines them: a resumed turn may have begun in a terminal.
func (c *conversation) attend(ctx context.Context, events events, show func(core.Event) error) error {
	var keyboard <-chan string
	attended, incoming := c.from.Attended, pump(events)
	for {
		var err error
		select {
		case ev, more := <-incoming:
			if !more || ev.err != nil {
				return ev.err
			}
			c.track(ev.Event)
			err = show(ev.Event)
		case text, more := <-keyboard:
			if attended = more; !more {
				keyboard = nil
			} else if c.asking != nil {
				err = c.answer(ctx, text)
			}
		}
		switch {
		case err != nil:
			return err
		case c.asking == nil || len(incoming) > 0:
		case !attended:
			err = c.Submit(ctx, core.Reply{Ask: c.asking.ID})
			if c.asking = nil; err != nil {
				return err
			}
		case keyboard == nil:
			keyboard = typed() // only now, so that a run in the background is not stopped for reading
		}
	}
}
