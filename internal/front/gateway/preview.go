package gateway

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/markdown"
	"github.com/talaria/talaria/internal/summary"
)

const (
	previewEvery = 500 * time.Millisecond
	typingEvery  = 4 * time.Second
	maxSteps     = 8
	// A draft this short might turn out to be [SILENT].
	leastDraft = 12
)

// preview is what a chat sees of a turn before it is stored: typing, the tools' progress and
// the reply so far. Any of it may be skipped, and none of it delays a letter.
type preview struct {
	text    []byte
	calls   map[string]core.Call
	steps   []string
	stepsID string
	// These are what the chat has, and when it got them.
	shownText, shownSteps string
	shown, typed          time.Time
}

func (p *preview) delta(d core.Delta) {
	switch d.Kind {
	case core.DeltaText:
		p.text = append(p.text, d.Text...)
	case core.DeltaNotice:
		if p.text = nil; d.Text != "" {
			p.note(d.Text)
		}
	}
}

func (p *preview) replied(m core.Message) {
	p.text, p.shownText, p.calls = nil, "", map[string]core.Call{}
	for _, call := range m.Calls() {
		p.calls[call.ID] = call
	}
}

func (p *preview) note(line string) {
	p.steps = append(p.steps[max(len(p.steps)-maxSteps+1, 0):], fmt.Sprintf("%.150s", line))
}

func (r *relay) started(id string) {
	if mode := r.settings().Display.ToolProgress; mode != "off" && mode != "false" {
		r.note(fmt.Sprintf("%s %.100s", r.calls[id].Name, r.rt.Mask(summary.Subject(r.calls[id]))))
	}
}

func (r *relay) show() {
	line, err := r.office.Line(r.route.Platform)
	if err != nil || !r.inTurn || r.waiter.waiting || !r.from.Attended || r.from.ID == terminal || line.Pause(r.route.Chat) > 0 {
		return
	} else if next, err := r.db.NextLetter(r.work, r.route.Target); next.ID != 0 || err != nil {
		return // it would overtake that
	}
	ctx, cancel := context.WithTimeout(r.work, 10*time.Second)
	defer cancel()
	out, traits := channel.Outgoing{Address: channel.Address{Chat: r.route.Chat, Thread: r.route.Thread}}, line.Traits()
	if typist, can := line.Adapter.(channel.Typist); can && time.Since(r.typed) > typingEvery {
		r.typed = time.Now()
		_ = line.Try(ctx, out.Chat, func(ctx context.Context) error { return typist.Typing(ctx, out.Address) })
	}
	if _, can := line.Adapter.(channel.Editor); !can || time.Since(r.shown) < traits.Pace {
		return
	}
	put := func(id, text string) (string, bool) {
		r.shown = time.Now()
		shown, err := line.Show(ctx, id, markdown.Chat(text, traits.Dialect, traits.Limit)[0], out)
		return cmp.Or(shown, id), err == nil
	}
	steps, text := strings.Join(r.steps, "\n"), strings.ToValidUTF8(string(r.text[:min(len(r.text), traits.Limit)]), "")
	switch {
	case steps != "" && steps != r.shownSteps && r.route.Draft == "":
		out.Quiet = true
		if id, ok := put(r.stepsID, fenced(steps)); ok {
			r.stepsID, r.shownSteps = id, steps
		}
	case len(strings.TrimSpace(text)) >= leastDraft && text != r.shownText && r.settings().Streaming.Enabled:
		id, ok := put(r.route.Draft, text+" …")
		if ok && id != r.route.Draft {
			_ = r.db.SetDraft(r.work, r.id, id) // without it a crash leaves the draft standing, no more
		}
		if ok {
			r.route.Draft, r.shownText = id, text
		}
	}
}
