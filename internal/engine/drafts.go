package engine

import (
	"maps"
	"sync"

	"github.com/talaria/talaria/core"
)

// draftOutputBytes is how much of the end of a running call's output is kept.
const draftOutputBytes = 4096

// Draft is what the deltas of the step under way add up to.
type Draft struct {
	// After is the entry that Text, Reasoning and Notice follow. They are void once there is a newer one.
	After                   int64
	Text, Reasoning, Notice string
	// Output has the end of what each running call has printed.
	Output map[string]string
}

// drafts keeps them for a watcher who comes late or falls behind.
type drafts struct {
	mu       sync.Mutex
	sessions map[string]*draft
}

type draft struct {
	after           int64
	text, reasoning []byte
	notice          string
	output          map[string]string
}

func (all *drafts) add(id string, head int64, delta core.Delta) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.sessions == nil {
		all.sessions = map[string]*draft{}
	}
	d := all.sessions[id]
	if d == nil || head != anyHead && head != d.after {
		d = &draft{after: head, output: map[string]string{}}
		all.sessions[id] = d
	}
	switch delta.Kind {
	case core.DeltaText:
		d.text = append(d.text, delta.Text...)
	case core.DeltaReasoning:
		d.reasoning = append(d.reasoning, delta.Text...)
	case core.DeltaNotice:
		d.text, d.reasoning, d.notice = nil, nil, delta.Text
	case core.DeltaOutput:
		output := d.output[delta.Call] + delta.Text
		d.output[delta.Call] = output[max(len(output)-draftOutputBytes, 0):]
	}
}

func (all *drafts) forget(id string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.sessions, id)
}

// Draft returns a session's, which is empty unless this process or a peer drives it.
func (e *Engine) Draft(id string) Draft {
	e.drafts.mu.Lock()
	defer e.drafts.mu.Unlock()
	d := e.drafts.sessions[id]
	if d == nil {
		return Draft{}
	}
	return Draft{d.after, string(d.text), string(d.reasoning), d.notice, maps.Clone(d.output)}
}
