package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/talaria/talaria/core"
)

func (d *driver) commit(ctx context.Context, takes string, bodies ...core.Body) error {
	entries := d.state.Entries(d.Now(), bodies...)
	if err := d.Store.Append(ctx, d.id, entries, takes); err != nil {
		return fmt.Errorf("cannot save session %s: %w", d.id, err)
	}
	for _, entry := range entries {
		d.events.publish(d.id, live{entry.Seq - 1, core.Event{Session: d.id, Entry: &entry}})
	}
	if d.Peers != nil && len(entries) > 0 {
		d.announce(signal{Session: d.id, After: entries[len(entries)-1].Seq})
	}
	return d.fold(ctx, entries)
}

func (d *driver) emit(head int64, delta core.Delta) {
	d.announce(signal{Session: d.id, After: head, Delta: &delta})
}

// catchUp folds what other drivers have committed.
func (d *driver) catchUp(ctx context.Context) (err error) {
	if d.state.Head == 0 {
		d.state, err = d.Store.Load(ctx, d.id, 0)
		return err
	}
	entries, err := d.Store.Entries(ctx, d.id, d.state.Head)
	return cmp.Or(err, d.fold(ctx, entries))
}

func (d *driver) fold(ctx context.Context, entries []core.Entry) (err error) {
	for _, entry := range entries {
		if _, rewinds := entry.Body.(core.Rewind); !rewinds {
			d.state.Apply(entry)
		} else if d.state, err = d.Store.Load(ctx, d.id, entry.Seq); err != nil {
			return err
		}
	}
	return nil
}
