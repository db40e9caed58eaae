// Package summary has a model write about a conversation: its state, a recap or a
// title. Without a model it can still list what happened.
package summary

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/clip"
)

// maxParts bounds the calls for one summary. Beyond it, long texts are shortened.
const maxParts = 24

//go:embed state.md
var statePrompt string

// Writer is the model that writes.
type Writer struct {
	Model   core.Model
	Window  int
	Session string
	Emit    func(core.Delta)
}

// State updates the record of a task with more messages, within budget bytes. What
// does not fit the model's window is read in parts, each updating the record.
func (w Writer) State(ctx context.Context, record string, messages []core.Message, focus string, budget int) (string, error) {
	budget = min(budget, w.Window/2)
	system := fmt.Sprintf("%sUse at most %d words.", statePrompt, budget/8)
	if focus != "" {
		system += " Give most of them to this: " + clip.Ends(focus, 2000)
	}
	room := max(2*w.Window-2*budget-len(system), 2000) // bytes, at under three a token
	transcript := Transcript(messages, room)
	for each := room; len(transcript) > maxParts*room && each > 100; each /= 2 {
		transcript = Transcript(messages, each)
	}
	for transcript = clip.Ends(transcript, maxParts*room); transcript != ""; {
		part := FirstPart(transcript, room)
		text := "<transcript>\n" + part + "\n</transcript>\n\nWrite the record now."
		if record != "" {
			text = "<record>\n" + clip.Ends(record, 2*budget) + "\n</record>\n\n" + text
		}
		updated, err := w.ask(ctx, system, text)
		switch {
		case err == nil && isJunk(updated, record):
			return "", fmt.Errorf("the model answered %.60q", updated)
		case err == nil:
			record, transcript = clip.Ends(updated, budget), transcript[len(part):]
		case len(part) > 1000 && (errors.Is(err, core.ErrOverflow) || errors.Is(err, core.ErrTooLarge)):
			room = len(part) / 2
		default:
			return "", err
		}
	}
	return record, nil
}

var refusal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^\PL*($|(i'm |i am )?sorry\b|i (can.?t|cannot|won.?t|am unable))`)
})

// isJunk tells an answer that would only destroy the record: a refusal, or a remark in place of a long record.
func isJunk(updated, record string) bool {
	return !strings.Contains(updated, "## ") && (refusal().MatchString(updated) || strings.Contains(record, "## ") && len(updated) < len(record)/4)
}

// FirstPart ends between two messages if it can, and else between two characters.
func FirstPart(transcript string, room int) string {
	if len(transcript) <= room {
		return transcript
	}
	if i := strings.LastIndex(transcript[:room], "\n\n#"); i > room/2 {
		return transcript[:i]
	}
	for room > 1 && !utf8.RuneStart(transcript[room]) {
		room--
	}
	return transcript[:room]
}

// Title names a conversation by its start.
func (w Writer) Title(ctx context.Context, messages []core.Message) (string, error) {
	title, err := w.ask(ctx, "Give the conversation in the transcript a title of three to seven words, in its language. Reply with the title alone.",
		"<transcript>\n"+clip.Ends(Transcript(messages, 1000), 3000)+"\n</transcript>")
	title, _, _ = strings.Cut(title, "\n")
	return strings.Trim(strings.TrimPrefix(title, "Title:"), " #*\"'“”."), err
}

func (w Writer) ask(ctx context.Context, system, text string) (string, error) {
	question := core.Message{Role: core.RoleUser, Parts: []core.Part{{Kind: core.PartText, Text: text}}}
	reply, err := w.Model.Generate(ctx, core.Request{Session: w.Session, System: system, Messages: []core.Message{question}}, func(d core.Delta) {
		if d.Kind == core.DeltaNotice && w.Emit != nil {
			w.Emit(d)
		}
	})
	switch text = strings.TrimSpace(reply.Text()); {
	case err != nil:
		return "", err
	case text == "" || len(reply.Calls()) > 0:
		return "", errors.New("the model wrote no summary")
	case reply.Stop != "":
		return "", errors.New("the summary was cut short")
	}
	return text, nil
}
