package responses

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
)

type event struct {
	Type        string   `json:"type"`
	OutputIndex *int     `json:"output_index"`
	ItemID      string   `json:"item_id"`
	Item        item     `json:"item"`
	Delta       string   `json:"delta"`
	Response    response `json:"response"`
	response             // from a server that does not stream
}

type response struct {
	Status     string           `json:"status"`
	Output     []item           `json:"output"`
	Usage      *llm.OpenAIUsage `json:"usage"`
	Error      json.RawMessage  `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
}

var kinds = map[string]core.PartKind{"message": core.PartText, "reasoning": core.PartReasoning, "function_call": core.PartCall}

type decoder struct {
	*llm.Draft
	blocks  map[string]*llm.Block
	settled map[*llm.Block]bool
}

// Decoder implements [llm.Format].
func (Format) Decoder(draft *llm.Draft) func([]byte) error {
	return (&decoder{draft, map[string]*llm.Block{}, map[*llm.Block]bool{}}).decode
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
	switch strings.TrimPrefix(e.Type, "response.") {
	case "output_item.added":
		if kind, ok := kinds[e.Item.Type]; ok {
			delete(d.blocks, e.key(kind))
			b := d.block(e, kind)
			b.ID, b.Name = e.Item.CallID, e.Item.Name
			d.Alive() // hidden reasoning shows only as new items
		}
	case "output_item.done":
		if kind, ok := kinds[e.Item.Type]; ok {
			d.settle(d.block(e, kind), e.Item)
			delete(d.blocks, e.key(kind))
		}
	case "output_text.delta", "refusal.delta":
		d.Write(d.block(e, core.PartText), e.Delta)
	case "reasoning_summary_text.delta", "reasoning_text.delta":
		d.Write(d.block(e, core.PartReasoning), e.Delta)
	case "function_call_arguments.delta":
		d.Write(d.block(e, core.PartCall), e.Delta)
	case "completed", "incomplete", "failed", "done":
		e.Response.Status = cmp.Or(e.Response.Status, strings.TrimPrefix(e.Type, "response."))
		return d.finish(e.Response)
	case "":
		if e.Status != "" {
			return d.finish(e.response)
		}
	}
	return nil
}

// key prefers the index: some servers change an item's id from event to event,
// and others send no index.
func (e event) key(kind core.PartKind) string {
	if e.OutputIndex != nil {
		return fmt.Sprint(kind, *e.OutputIndex)
	}
	if kind == core.PartCall {
		return strings.TrimPrefix(cmp.Or(e.ItemID, e.Item.ID, e.Item.CallID), "fc_")
	}
	return string(kind)
}

func (d *decoder) block(e event, kind core.PartKind) *llm.Block {
	key := e.key(kind)
	if d.blocks[key] == nil {
		d.blocks[key] = d.Add(kind)
	}
	return d.blocks[key]
}

func (d *decoder) settle(b *llm.Block, it item) {
	d.settled[b] = true
	var texts []string
	for _, c := range append(it.Summary[:len(it.Summary):len(it.Summary)], it.Content...) {
		texts = append(texts, c.Text+c.Refusal)
	}
	switch b.Kind {
	case core.PartCall:
		b.ID, b.Name = cmp.Or(it.CallID, b.ID), cmp.Or(it.Name, b.Name)
		d.Settle(b, it.Arguments)
	case core.PartText:
		if d.Settle(b, strings.Join(texts, "")); it.Phase != "" {
			b.Opaque = llm.Opaque(opaque{Phase: it.Phase})
		}
	default:
		if d.Settle(b, strings.Join(texts, "\n\n")); it.Encrypted != "" {
			b.Opaque = llm.Opaque(opaque{ID: it.ID, Summary: it.Summary, Encrypted: it.Encrypted})
		}
	}
}

func (d *decoder) finish(r response) error {
	switch {
	case llm.Present(r.Error):
		return llm.ParseError(0, r.Error)
	case r.Status == "failed" || r.Status == "cancelled" || r.Status == "in_progress" || r.Status == "queued":
		return errors.New("the server left the reply " + r.Status)
	case r.Incomplete.Reason == "content_filter":
		d.Stop = core.StopFiltered
	case r.Status == "incomplete":
		d.Stop = core.StopLength
	}
	// The closing event repeats the items, or on some servers is the only one to have them.
	streamed := map[core.PartKind][]*llm.Block{}
	for _, b := range d.Blocks {
		streamed[b.Kind] = append(streamed[b.Kind], b)
	}
	for _, it := range r.Output {
		kind, ok := kinds[it.Type]
		if !ok {
			continue
		}
		if len(streamed[kind]) == 0 {
			d.settle(d.Add(kind), it)
			continue
		}
		if b := streamed[kind][0]; !d.settled[b] {
			d.settle(b, it)
		}
		streamed[kind] = streamed[kind][1:]
	}
	d.Usage, d.Whole, d.Closed = r.Usage.Over(d.Usage), true, true
	return nil
}
