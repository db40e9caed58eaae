package core

import "cmp"

// Event is a committed entry or a live delta; exactly one of the two is set.
// Entries arrive in order and none is skipped. Deltas come only from this
// process, and a reader that falls behind loses some.
type Event struct {
	Session string `json:"session"`
	Entry   *Entry `json:"entry,omitempty"`
	Delta   *Delta `json:"delta,omitempty"`
}

// DeltaKind says what a [Delta] carries.
type DeltaKind string

// The kinds of delta.
const (
	DeltaText      DeltaKind = "text"
	DeltaReasoning DeltaKind = "reasoning"
	DeltaOutput    DeltaKind = "output" // from the running tool named by Call
	// DeltaNotice tells of a retry, a wait or a fallback, unless it is empty. Text
	// streamed since the last entry is void.
	DeltaNotice DeltaKind = "notice"
	// DeltaAside is news from work in the background, such as something learned.
	DeltaAside DeltaKind = "aside"
)

// Delta is a piece of work in progress.
type Delta struct {
	Kind DeltaKind `json:"kind"`
	Text string    `json:"text"`
	Call string    `json:"call,omitempty"`
}

// Outcome gathers the answer of the latest turn from its events. The zero value
// is ready to use.
type Outcome struct {
	Text string
	End  End

	continued bool
}

// Observe takes the next event.
func (o *Outcome) Observe(ev Event) {
	if ev.Entry == nil {
		return
	}
	switch body := ev.Entry.Body.(type) {
	case Message:
		if !o.continued || body.Role == RoleUser {
			*o = Outcome{}
		}
		final := body.Role == RoleAssistant && len(body.Calls()) == 0
		if final {
			o.Text += body.Text()
		}
		o.continued = final && body.Stop == StopLength
	case End:
		o.End = body
	}
}

// Err is nil when the turn ended with a complete answer, and else a [*TurnError].
func (o *Outcome) Err() error {
	if o.End.Reason == EndDone {
		return nil
	}
	return &TurnError{o.End}
}

// TurnError reports a turn that gave no complete answer. Its Reason is empty if
// the turn has not ended. A [Model] may return one, to end the turn for that reason.
type TurnError struct{ End }

func (e *TurnError) Error() string {
	return cmp.Or(e.Detail, "the turn was "+cmp.Or(string(e.Reason), "left unfinished"))
}
