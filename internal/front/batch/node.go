package batch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/store"
)

const (
	// Kind names the jobs that [Serve] does. Their key is a sample's session.
	Kind = "sample"
	// These and that key name its order and its report in the store.
	orderMark, reportMark = "sample-order:", "sample-report:"
	// orderVersion is also that of the report which answers an order.
	orderVersion = 1
)

// report is what came of an order, beside the session's log.
type report struct {
	Fresh            bool
	Reason           core.EndReason
	Failure, Warning string
}

func (r report) err() error {
	if r.Failure == "" {
		return nil
	}
	return &core.TurnError{End: core.End{Reason: r.Reason, Detail: r.Failure}}
}

// Serve plays a sample on a node, and stores its report. After an error it is to be called again, on any node.
func Serve(ctx context.Context, db *store.Store, home, id string) error {
	text, err := db.Mark(ctx, orderMark+id)
	if text == "" {
		return err
	} else if answered, err := db.Mark(ctx, reportMark+id); answered != "" || err != nil {
		return err
	}
	var told report
	err = keyed.Safely(func() error { return told.fulfil(ctx, home, text) })
	if ctx.Err() != nil || errors.Is(err, store.ErrUnreachable) {
		return cmp.Or(ctx.Err(), err)
	} else if turn, ok := errors.AsType[*core.TurnError](err); ok {
		told.Reason, told.Failure = turn.Reason, turn.Error()
	} else if err != nil {
		told.Failure = fmt.Sprintf("on the node %s: %v", db.Cluster.Node, err)
	}
	return db.SetMark(ctx, reportMark+id, string(encode(told, "")))
}

// fulfil opens a runtime for the one order, as each run has flags of its own.
func (r *report) fulfil(ctx context.Context, home, text string) error {
	var o order
	if json.Unmarshal([]byte(text), &o) != nil || o.Version != orderVersion {
		return errors.New("its Talaria is not the batch's version; run the same on both, and add --resume")
	}
	rt, err := talaria.Open(ctx, talaria.Options{Home: home, ModelName: o.Model, Provider: o.Provider, MaxTurns: o.MaxTurns, Yolo: o.Yolo})
	if err != nil {
		return err
	}
	defer rt.Close()
	dir, err := rt.Workspace()
	if err == nil {
		r.Fresh, err = o.play(ctx, rt, filepath.Join(dir, "samples", o.Session), func(text string) { r.Warning = rt.Mask(text) })
	}
	if err != nil && rt.Mask(err.Error()) != err.Error() {
		return errors.New(rt.Mask(err.Error()))
	}
	return err
}
