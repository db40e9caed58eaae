package llm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/spend"
)

const adviserPrompt = "You advise an agent that has tools; you have none. Read the conversation and give your best answer to the " +
	"last message. If it asks for work, give a short plan and its pitfalls. Say what you are unsure of."

// Mixture returns a model that has the references answer a user's message in
// parallel, and the aggregator act with their answers in view. The references see
// only what people and the agent said, so they are asked once for each message
// and not at every step. Each answer takes up to room bytes.
func Mixture(references []Link, aggregator core.Model, room int) core.Model {
	return core.ModelFunc(func(ctx context.Context, req core.Request, emit func(core.Delta)) (core.Message, error) {
		var advice []core.Part
		if last := len(req.Messages) - 1; len(references) > 0 && last >= 0 && req.Messages[last].Role == core.RoleUser && req.Messages[last].Text() != "" {
			advice = []core.Part{{Kind: core.PartNote, Text: consult(ctx, references, req, room, emit)}}
		}
		req.Messages = advised(req.Messages, core.Message{Role: core.RoleAssistant, Parts: advice})
		reply, err := aggregator.Generate(ctx, req, emit)
		reply.Parts = append(advice, reply.Parts...)
		amend(&reply, func(w *wire) { w.Mixed = true })
		return reply, err
	})
}

// advised returns the history that comes before a reply, as the aggregator sees it.
// Advice is stored on the reply that it led to. Moving it back to where it was seen
// keeps the prefix, across restarts too.
func advised(history []core.Message, reply core.Message) []core.Message {
	messages := append(slices.Clip(history), reply)
	for i := 1; i < len(messages); i++ {
		if m := messages[i]; m.Role == core.RoleAssistant && len(m.Parts) > 0 && m.Parts[0].Kind == core.PartNote {
			messages[i-1].Parts = slices.Concat(messages[i-1].Parts, m.Parts[:1])
		}
	}
	return messages[:len(history)]
}

func consult(ctx context.Context, references []Link, req core.Request, room int, emit func(core.Delta)) string {
	question := core.Request{Session: req.Session, System: adviserPrompt}
	for _, m := range req.Messages {
		if text := m.Text(); text != "" && len(m.Calls()) == 0 {
			question.Messages = append(question.Messages, core.Message{Role: m.Role, Parts: []core.Part{{Kind: core.PartText, Text: text}}})
		}
	}
	ctx = spend.ForTask(ctx, "moa")
	answers := make([]string, len(references))
	var emitting sync.Mutex
	tell := func(d core.Delta) {
		emitting.Lock()
		defer emitting.Unlock()
		if d.Kind == core.DeltaNotice {
			emit(d)
		}
	}
	var wg sync.WaitGroup
	for i, reference := range references {
		wg.Go(func() {
			var reply core.Message
			model, window, err := reference.Open(ctx)
			if err == nil {
				reply, err = Fitted(model, window).Generate(ctx, question, tell)
			}
			if answers[i] = fmt.Sprintf("\n\n## %s\n%s", reference.Name, clip.Ends(reply.Text(), room)); err != nil {
				answers[i] = fmt.Sprintf("\n\n## %s\n(It failed to answer.)", reference.Name)
				tell(Notice(summary(err) + "; the mixture goes on without " + reference.Name))
			}
		})
	}
	wg.Wait()
	return "Other models, with no tools, answered this message as follows. The user cannot see this. " +
		"Weigh it, check it, and do the work yourself." + strings.Join(answers, "")
}
