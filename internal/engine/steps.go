package engine

import (
	"context"
	"errors"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/session"
)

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

// errPreempted is the cause with which a cancel or an interrupt ends a step.
var errPreempted = errors.New("preempted")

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
