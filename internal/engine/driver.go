package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/talaria/talaria/core"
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

// errPreempted is the cause with which a cancel or an interrupt ends a step.
var errPreempted = errors.New("preempted")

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

func (d *driver) record(ctx context.Context, step session.Record) error {
	for i, body := range step.Bodies {
		if m, ok := body.(core.Message); ok && d.state.Turn == nil {
			if text := d.Recall(d.id, d.state.Setup, m.Text()); text != "" {
				m.Parts = append(m.Parts, core.Part{Kind: core.PartNote, Text: text})
				step.Bodies[i] = m
			}
		}
	}
	return d.commit(ctx, step.Takes, step.Bodies...)
}

func (d *driver) generate(ctx context.Context) error {
	if text := d.Preface(d.id); text != "" {
		return d.commit(ctx, "", core.Nudge{Text: text})
	}
	began, head := time.Now(), d.state.Head
	d.drafts.forget(d.id)
	var reply core.Message
	model, window, err := d.Model(ctx, d.state.Use(d.id))
	var cut *session.Cut
	if err == nil {
		cut = d.state.Due(d.Compactor.Compression, window)
	}
	if err == nil && cut == nil {
		reply, err = model.Generate(ctx, d.state.Request(d.id), func(delta core.Delta) { d.emit(head, delta) })
	}
	if forBytes := errors.Is(err, core.ErrTooLarge); forBytes || errors.Is(err, core.ErrOverflow) {
		cut = d.state.Refused(d.Compactor.Compression, window, forBytes)
	}
	if cut != nil {
		if c, helps := d.perform(ctx, cut); ctx.Err() != nil {
			return nil
		} else if helps || err == nil {
			return d.commit(ctx, "", c)
		}
	}
	switch {
	case err == nil:
		d.Log.Info("model replied", "session", d.id, "model", reply.Model, "took", time.Since(began), "usage", reply.Usage)
		return d.commit(ctx, "", d.state.Accept(reply))
	case ctx.Err() != nil:
		return nil // the loop will find the cancel, or stop for the shutdown
	}
	d.Log.Error("model failed", "session", d.id, "error", err)
	if stop, ok := errors.AsType[*core.TurnError](err); ok && stop.Reason != "" {
		return d.commit(ctx, "", stop.End)
	}
	return d.commit(ctx, "", core.End{Reason: core.EndFailed, Detail: err.Error()})
}

func (d *driver) judge(ctx context.Context) error {
	d.emit(d.state.Head, core.Delta{Kind: core.DeltaNotice, Text: "checking the goal"})
	_, messages := d.state.Story()
	verdict, reason, err := d.Judge(ctx, d.state.Use(d.id), d.state.Goal.Text, messages)
	if ctx.Err() != nil {
		return nil
	} else if err != nil { // going on unjudged could run up a bill
		verdict, reason = core.GoalPaused, "it could not be judged: "+err.Error()
	}
	return d.commit(ctx, "", d.state.Judged(verdict, reason))
}

// preemptibly runs a step whose context ends if a cancel or an interrupt arrives.
func (d *driver) preemptibly(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for d.sleep(ctx, d.poll()); ctx.Err() == nil; d.sleep(ctx, d.poll()) {
			if inbox, err := d.Store.Inbox(ctx, d.id); err == nil && session.Preempts(inbox) {
				cancel(errPreempted)
			}
		}
	}()
	defer func() { cancel(nil); <-stopped }()
	return step(ctx)
}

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

func (d *driver) sleep(ctx context.Context, longest time.Duration) {
	select {
	case <-d.wake:
	case <-time.After(longest):
	case <-ctx.Done():
	}
}
