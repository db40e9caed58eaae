package llm

import (
	"context"
	"slices"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/clip"
)

// Fitted returns a model that is sent only as much of a request as its window
// holds. It is for a model that stands in for a larger one. Nothing stored changes.
func Fitted(model core.Model, window int) core.Model {
	return core.ModelFunc(func(ctx context.Context, req core.Request, emit func(core.Delta)) (core.Message, error) {
		room := window * 3 / 4 // the rest is for the reply
		for attempt := 0; ; attempt++ {
			fitted := fit(req, room)
			reply, err := model.Generate(ctx, fitted, emit)
			if RecoveryOf(err) != Compact || attempt == 3 {
				amend(&reply, func(w *wire) { w.Room = room })
				return reply, err
			}
			room = max(min(room, fitted.Tokens())/2, 1)
		}
	})
}

// fit gives up what matters least first: old results, then old steps, and last
// the middle of what remains. The newest request of the user always stays.
func fit(req core.Request, room int) core.Request {
	excess := req.Tokens() - room
	if excess <= 0 {
		return req
	}
	messages := slices.Clone(req.Messages)
	shorten := func(i, bytes int) {
		excess -= messages[i].Tokens()
		messages[i] = shortened(messages[i], bytes)
		excess += messages[i].Tokens()
	}
	request, newest := 0, len(messages)-1
	for i, m := range messages {
		if m.Role == core.RoleUser && m.Text() != "" {
			request = i
		}
		if m.Role == core.RoleTool && i < newest && excess > 0 {
			shorten(i, 200)
		}
	}
	if newest > 0 && messages[newest].Role == core.RoleTool {
		newest-- // its calls
	}
	cut := 0
	for ; cut < newest && (excess > 0 || messages[cut].Role == core.RoleTool); cut++ {
		if cut != request {
			excess -= messages[cut].Tokens()
		}
	}
	if cut > 0 {
		opening := core.Message{Role: core.RoleUser}
		if request < cut {
			opening = messages[request]
		}
		opening.Parts = append(slices.Clip(opening.Parts), core.Part{Kind: core.PartNote, Text: "Earlier steps are left out to fit your window."})
		messages = append([]core.Message{opening}, messages[cut:]...)
	}
	for bytes := room * 2; excess > 0 && bytes > 200; bytes /= 2 {
		for i := range messages {
			shorten(i, bytes)
		}
	}
	req.Messages = messages
	return req
}

// shortened cuts each text of a message down to some bytes, and drops its results' images.
func shortened(m core.Message, bytes int) core.Message {
	m.Parts, m.Results = slices.Clone(m.Parts), slices.Clone(m.Results)
	for i, p := range m.Parts {
		if p.Kind == core.PartText {
			m.Parts[i].Text = clip.Ends(p.Text, bytes)
		}
	}
	for i, r := range m.Results {
		m.Results[i].Text, m.Results[i].Images = clip.Ends(r.Text, bytes), nil
	}
	return m
}
