package llm

import (
	"encoding/json"
	"strings"

	"github.com/talaria/talaria/core"
)

// Draft is a reply while it streams in.
type Draft struct {
	Blocks []*Block
	Usage  core.Usage
	Stop   core.Stop
	// Whole is set once the server has said that the reply is complete.
	Whole bool
	// Closed is set once nothing more will come.
	Closed bool

	emit     func(core.Delta)
	progress func()
}

// Block is a part of a [Draft]. The text of a call is its arguments.
type Block struct {
	Kind     core.PartKind
	ID, Name string
	Opaque   json.RawMessage

	text strings.Builder
}

// NewDraft returns an empty draft that calls progress whenever it gains content.
func NewDraft(emit func(core.Delta), progress func()) *Draft {
	return &Draft{emit: emit, progress: progress}
}

// Add begins a block.
func (d *Draft) Add(kind core.PartKind) *Block {
	d.Blocks = append(d.Blocks, &Block{Kind: kind})
	return d.Blocks[len(d.Blocks)-1]
}

// Only returns the draft's one block of a kind, and begins it if need be.
func (d *Draft) Only(kind core.PartKind) *Block {
	for _, b := range d.Blocks {
		if b.Kind == kind {
			return b
		}
	}
	return d.Add(kind)
}

// Write adds to a block's text, and shows it to whoever is watching.
func (d *Draft) Write(b *Block, text string) {
	if text == "" {
		return
	}
	b.text.WriteString(text)
	d.progress()
	switch b.Kind {
	case core.PartText:
		d.emit(core.Delta{Kind: core.DeltaText, Text: text})
	case core.PartReasoning:
		d.emit(core.Delta{Kind: core.DeltaReasoning, Text: text})
	default:
	}
}

// Alive tells the stall timer of content that is not in a block yet.
func (d *Draft) Alive() { d.progress() }

// Rethink moves a block's text, which turned out to be thought, to the reasoning.
func (d *Draft) Rethink(text, reasoning *Block) {
	d.emit(Notice(""))
	d.Write(reasoning, text.Text())
	text.text.Reset()
}

// Settle gives a block its final text, of which some or all may have streamed.
func (d *Draft) Settle(b *Block, text string) {
	if rest, ok := strings.CutPrefix(text, b.Text()); ok {
		d.Write(b, rest)
	} else if text != "" {
		b.text.Reset()
		b.text.WriteString(text)
	}
}

// Text is what the block holds so far.
func (b *Block) Text() string { return b.text.String() }

// Message returns the reply, without blocks that stayed empty.
func (d *Draft) Message() core.Message {
	m := core.Message{Role: core.RoleAssistant, Usage: d.Usage, Stop: d.Stop}
	for _, b := range d.Blocks {
		part := core.Part{Kind: b.Kind, Text: b.Text(), Opaque: b.Opaque}
		switch {
		case b.Kind == core.PartCall && b.Name+part.Text != "":
			part.Text, part.Call = "", &core.Call{ID: b.ID, Name: b.Name, Args: part.Text}
		case b.Kind == core.PartReasoning && (part.Text != "" || b.Opaque != nil):
		case strings.TrimSpace(part.Text) == "":
			continue
		}
		m.Parts = append(m.Parts, part)
	}
	return m
}

// Opaque encodes provider data for a block.
func Opaque(v any) json.RawMessage {
	data, _ := json.Marshal(v) // plain structs, whose raw JSON has been parsed once
	return data
}

// OpaqueAs decodes a part's provider data. That of another format, or none,
// gives the zero value.
func OpaqueAs[T any](p core.Part) (v T) {
	_ = json.Unmarshal(p.Opaque, &v)
	return v
}
