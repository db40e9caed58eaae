package anthropic

import (
	"cmp"
	"encoding/json"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
)

type event struct {
	Type  string `json:"type"`
	Index int    `json:"index"`
	Block block  `json:"content_block"`
	Delta struct {
		Text       string `json:"text"`
		Thinking   string `json:"thinking"`
		Signature  string `json:"signature"`
		JSON       string `json:"partial_json"`
		StopReason string `json:"stop_reason"`
	} `json:"delta"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	Usage usage           `json:"usage"`
	Error json.RawMessage `json:"error"`

	// From a server that does not stream.
	Content    []block `json:"content"`
	StopReason string  `json:"stop_reason"`
}

type usage struct {
	Uncached   int `json:"input_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	Output     int `json:"output_tokens"`
	Details    struct {
		Thinking int `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

type decoder struct {
	*llm.Draft
	blocks map[int]*llm.Block
	// inputs holds arguments that came whole at a call's start, until deltas replace them.
	inputs map[*llm.Block]string
}

// Decoder implements [llm.Format].
func (Format) Decoder(draft *llm.Draft) func([]byte) error {
	return (&decoder{draft, map[int]*llm.Block{}, map[*llm.Block]string{}}).decode
}

func (d *decoder) decode(data []byte) error {
	if string(data) == "[DONE]" {
		d.Closed = true
		return nil
	}
	var e event
	if err := llm.Unmarshal(data, &e); err != nil {
		return err
	}
	if e.Type == "error" || llm.Present(e.Error) {
		return llm.ParseError(0, data)
	}
	d.count(e.Message.Usage)
	d.count(e.Usage)
	switch e.Type {
	case "content_block_start":
		d.start(e.Index, e.Block)
	case "content_block_delta":
		d.extend(e)
	case "message_delta":
		d.finish(e.Delta.StopReason)
	case "message_stop":
		d.finish("end_turn")
		d.Closed = true
	case "message":
		for i, b := range e.Content {
			d.start(i, b)
		}
		d.finish(e.StopReason)
	}
	return nil
}

func (d *decoder) start(index int, from block) {
	var b *llm.Block
	switch from.Type {
	case "text":
		b = d.Add(core.PartText)
		d.Write(b, from.Text)
	case "thinking":
		b = d.Add(core.PartReasoning)
		b.Opaque = llm.Opaque(opaque{Signature: cmp.Or(from.Signature, new(""))})
		d.Write(b, *cmp.Or(from.Thinking, new("")))
	case "redacted_thinking":
		d.Add(core.PartReasoning).Opaque = llm.Opaque(opaque{Redacted: from.Data})
	case "tool_use":
		b = d.Add(core.PartCall)
		if b.ID, b.Name = from.ID, from.Name; llm.Present(from.Input) {
			d.inputs[b] = string(from.Input)
		}
	}
	d.blocks[index] = b
	d.Alive()
}

func (d *decoder) extend(e event) {
	b, started := d.blocks[e.Index]
	if !started && e.Delta.Text != "" {
		b = d.Only(core.PartText)
	}
	if b == nil {
		return
	}
	d.Write(b, e.Delta.Text+e.Delta.Thinking+e.Delta.JSON)
	if e.Delta.Signature != "" {
		b.Opaque = llm.Opaque(opaque{Signature: &e.Delta.Signature})
	}
}

func (d *decoder) finish(reason string) {
	switch reason {
	case "":
		return
	case "max_tokens", "model_context_window_exceeded", "pause_turn":
		d.Stop = core.StopLength
	case "refusal":
		d.Stop = core.StopFiltered
	}
	for b, input := range d.inputs {
		if b.Text() == "" {
			d.Write(b, input)
		}
	}
	d.Whole = true
}

// count takes running totals. Here input_tokens leaves out what the cache served.
func (d *decoder) count(u usage) {
	old := d.Usage
	d.Usage = core.Usage{
		CacheRead:  cmp.Or(u.CacheRead, old.CacheRead),
		CacheWrite: cmp.Or(u.CacheWrite, old.CacheWrite),
		Output:     cmp.Or(u.Output, old.Output),
		Reasoning:  cmp.Or(u.Details.Thinking, old.Reasoning),
	}
	d.Usage.Input = cmp.Or(u.Uncached, old.Input-old.CacheRead-old.CacheWrite) + d.Usage.CacheRead + d.Usage.CacheWrite
}
