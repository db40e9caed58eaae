package engine

import (
	"encoding/json"

	"github.com/talaria/talaria/core"
)

// Peers carries lines to the engines of other machines, and back to this one. Any may be lost.
type Peers interface {
	Signal(line []byte)
	Listen(hear func(line []byte)) (stop func())
}

// signal is news of a session. With nothing else set, it says that the log has reached After.
type signal struct {
	From    string      `json:"from"`
	Session string      `json:"session"`
	After   int64       `json:"after,omitempty"`
	Delta   *core.Delta `json:"delta,omitempty"`
	// Input says that one has arrived, and Freed that its driver has left.
	Input bool `json:"input,omitempty"`
	Freed bool `json:"freed,omitempty"`
}

// announce acts on a signal here, and tells the peers.
func (e *Engine) announce(s signal) {
	e.heed(s)
	if e.Peers != nil {
		s.From = e.name
		line, _ := json.Marshal(s) // strings and numbers
		e.Peers.Signal(line)
	}
}

func (e *Engine) hear(line []byte) {
	var s signal
	if json.Unmarshal(line, &s) == nil && s.From != e.name {
		e.heed(s)
	}
}

func (e *Engine) heed(s signal) {
	switch {
	case s.Input:
		e.wakes.publish(s.Session, struct{}{})
	case s.Freed:
		e.drafts.forget(s.Session)
		e.wakes.publish(s.Session, struct{}{})
	case s.Delta == nil:
		e.events.publish(s.Session, live{after: s.After})
	default:
		if s.Delta.Kind != core.DeltaAside {
			e.drafts.add(s.Session, s.After, *s.Delta)
		}
		e.events.publish(s.Session, live{s.After, core.Event{Session: s.Session, Delta: s.Delta}})
	}
}
