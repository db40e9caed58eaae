package session

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
)

const (
	// Output this short is not worth clearing, and this much of a longer one stays.
	clearAbove, clearedStart = 400, 160
	// leastScale distrusts a server that reports far fewer tokens than it was sent.
	leastScale = 0.7
)

// view is what the model sees of a conversation, and its size.
type view struct {
	messages []core.Message
	// checkpoint is the newest one. The first head messages are made from it.
	checkpoint core.Checkpoint
	head       int
	context    map[string]bool
	callIDs    map[string]bool
	wire       json.RawMessage

	// fixed and size are the estimated tokens of the prompt and of the messages.
	// scale turns an estimate into what the model counts.
	fixed, size int
	scale       float64
	// settled is the count after the newest compaction.
	settled int
}

func newView(setup core.Setup) view {
	fixed := core.Request{System: setup.System, Tools: setup.Tools}.Tokens()
	return view{fixed: fixed, scale: 1, context: map[string]bool{}, callIDs: map[string]bool{}}
}

// Tokens estimates the size of the next request, as the model counts.
func (v *view) Tokens() int { return int(float64(v.fixed+v.size) * v.scale) }

// Story returns the newest summary, and the messages that it does not cover.
func (v *view) Story() (record string, messages []core.Message) {
	c := v.checkpoint
	return strings.TrimSpace(c.Summary + "\n\n" + c.Digest), slices.Concat(c.Opening, c.Kept, v.messages[v.head:])
}

// Wire is how the request for the newest reply was encoded.
func (v *view) Wire() json.RawMessage { return v.wire }

func (v *view) add(m core.Message) {
	if m.Usage.Input > 0 {
		v.scale = max(float64(m.Usage.Input)/float64(max(v.fixed+v.size, 1)), leastScale)
	}
	if m.Wire != nil {
		v.wire = m.Wire
	}
	v.messages, v.size = append(v.messages, m), v.size+m.Tokens()
	for _, call := range m.Calls() {
		v.callIDs[call.ID] = true
	}
	for _, r := range m.Results {
		for _, path := range r.Context {
			v.context[path] = true
		}
	}
}

// compacted returns the view after a compaction, and leaves this one as it is.
func (v *view) compacted(c core.Compaction) view {
	if c.Checkpoint == nil && c.Cleared == 0 && c.Blanked == 0 {
		return *v
	}
	next, messages := newView(core.Setup{}), v.messages
	next.fixed, next.scale, next.checkpoint, next.head = v.fixed, v.scale, v.checkpoint, v.head
	if c.Checkpoint != nil {
		head := headOf(*c.Checkpoint)
		rest := slices.DeleteFunc(slices.Clone(messages[v.head:]), func(m core.Message) bool { return m.Seq < c.Keep })
		messages, next.checkpoint, next.head = slices.Concat(head, rest), *c.Checkpoint, len(head)
	}
	for _, m := range messages {
		next.add(thinned(m, c))
	}
	return next
}

// headOf lays out a checkpoint. Its note joins the request, so that it never
// reads as a turn of its own.
func headOf(c core.Checkpoint) []core.Message {
	texts := []string{"Earlier messages were compacted into this record. It is background, not a request.", c.Summary, c.Digest, c.Pinned}
	if c.Summary+c.Digest == "" {
		texts[0] = "Long texts were shortened to fit your window."
	}
	record := core.Message{Role: core.RoleUser, Parts: []core.Part{note(strings.Join(slices.DeleteFunc(texts, func(s string) bool { return s == "" }), "\n\n"))}}
	kept := c.Kept
	if len(kept) > 0 && kept[0].Role == core.RoleUser {
		parts := slices.Concat(record.Parts, kept[0].Parts)
		record, kept = kept[0], kept[1:]
		record.Parts = parts
	}
	return slices.Concat(c.Opening, []core.Message{record}, kept)
}

// thinned is a message as it stays in view. Reasoning always goes: providers sign
// it together with what came before it, and that has now changed.
func thinned(m core.Message, c core.Compaction) core.Message {
	m.Usage, m.Wire, m.Unsigned = core.Usage{}, nil, false
	m.Parts = slices.DeleteFunc(slices.Clone(m.Parts), func(p core.Part) bool { return p.Kind == core.PartReasoning })
	for i, p := range m.Parts {
		if m.Parts[i].Opaque = nil; p.Image != nil && m.Seq < c.Blanked {
			m.Parts[i] = note(fmt.Sprintf("An image is left out. Message %d has it.", m.Seq))
		}
	}
	m.Results = slices.Clone(m.Results)
	for i, r := range m.Results {
		if r.Seq < c.Cleared && len(r.Text) > clearAbove {
			r.Text = fmt.Sprintf("%s…\n[Cleared to save room. Message %d has all of it.]", strings.ToValidUTF8(r.Text[:clearedStart], ""), r.Seq)
		}
		if r.Seq < max(c.Cleared, c.Blanked) && r.Images != nil {
			r.Images, r.Notes = nil, append(slices.Clip(r.Notes), fmt.Sprintf("An image is left out. Message %d has it.", r.Seq))
		}
		r.Detail, r.State = "", nil
		m.Results[i] = r
	}
	return m
}

func tokens(messages []core.Message) (n int) {
	for _, m := range messages {
		n += m.Tokens()
	}
	return n
}
