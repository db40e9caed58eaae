package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/talaria/talaria/internal/session"
)

// How often to look for the work of other processes. Work in this one wakes us, as that of peers does.
const (
	busyPoll = 50 * time.Millisecond
	idlePoll = time.Second
)

// poll grows with the number of drivers, so that looking takes a steady share of the machine.
func (e *Engine) poll() time.Duration {
	if e.Peers != nil {
		return idlePoll
	}
	return min(max(busyPoll, time.Duration(e.drivers.Load())*4*time.Millisecond), idlePoll)
}

// goal is what a driver was started for. With byOthers it only waits for that.
type goal struct {
	reached  func(s *session.State, next session.Step) bool
	byOthers bool
}

// driver works on one session. It keeps the folded state, so the cost of a step
// does not grow with the log.
type driver struct {
	*Engine
	id    string
	state session.State
	wake  <-chan struct{}
}

// drive takes the session's lock whenever there is work and nobody else has it.
func (e *Engine) drive(ctx context.Context, id string, g goal) error {
	ctx, leave, err := e.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	e.drivers.Add(1)
	defer e.drivers.Add(-1)
	wake, unsubscribe := e.wakes.subscribe(id, 1)
	defer unsubscribe()
	d := &driver{Engine: e, id: id, wake: wake}

	for ctx.Err() == nil {
		inbox, err := d.Store.Inbox(ctx, id) // first, or another driver could move an input between the two reads
		if err = cmp.Or(err, d.catchUp(ctx)); err != nil {
			return err
		}
		step := session.Next(&d.state, inbox, d.Now(), d.maxSteps())
		if g.reached(&d.state, step) {
			return nil
		}
		if _, waits := step.(session.Wait); !waits && !g.byOthers {
			if worked, err := d.tryWork(ctx, g); err != nil {
				return err
			} else if worked {
				continue // an input may have arrived just before the lock was freed
			}
		} else if d.state.Turn == nil {
			d.sleep(ctx, idlePoll)
			continue
		}
		d.sleep(ctx, d.poll())
	}
	return context.Cause(ctx)
}

// tryWork is the agent's loop. It runs while the lock is ours and a step is due.
func (d *driver) tryWork(ctx context.Context, g goal) (worked bool, err error) {
	ctx, unlock, err := d.Store.TryLock(ctx, d.id)
	if unlock == nil {
		return false, err
	}
	defer d.announce(signal{Session: d.id, Freed: true})
	defer unlock()
	if err = d.catchUp(ctx); d.state.Turn != nil {
		d.state.Turn.Abandoned = true
	}
	for err == nil && ctx.Err() == nil {
		var next session.Step
		if next, err = d.next(ctx); err != nil || g.reached(&d.state, next) {
			break
		}
		switch step := next.(type) {
		case session.Record:
			err = d.record(ctx, step)
		case session.Generate:
			err = d.preemptibly(ctx, d.generate)
		case session.Run:
			err = d.preemptibly(ctx, func(ctx context.Context) error { return d.runCalls(ctx, step.Calls) })
		case session.Compress:
			err = d.preemptibly(ctx, func(ctx context.Context) error { return d.compress(ctx, step) })
		case session.Judge:
			err = d.preemptibly(ctx, d.judge)
		case session.Wait:
			return true, nil
		}
	}
	return true, err
}

func (d *driver) next(ctx context.Context) (session.Step, error) {
	inbox, err := d.Store.Inbox(ctx, d.id)
	return session.Next(&d.state, inbox, d.Now(), d.maxSteps()), err
}

func (d *driver) maxSteps() int {
	if owner := d.state.Setup.Owner; owner != nil {
		return owner.MaxSteps
	}
	return d.MaxSteps
}

func (d *driver) sleep(ctx context.Context, longest time.Duration) {
	select {
	case <-d.wake:
	case <-time.After(longest):
	case <-ctx.Done():
	}
}
