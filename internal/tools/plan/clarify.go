package plan

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/tools"
)

const maxChoices = 4

type clarifyArgs struct {
	Question string   `json:"question"`
	Choices  []string `json:"choices,omitempty" jsonschema:"Up to 4"`
}

// Clarify returns the clarify tool. The gate puts the question; the tool only
// hands over the answer.
func Clarify() core.Tool {
	return tools.New("clarify", "Ask the user something that you cannot find out or sensibly assume.",
		func(_ core.Invocation, args clarifyArgs) (core.Effects, error) {
			switch {
			case strings.TrimSpace(args.Question) == "":
				return core.Effects{}, errors.New("the question is empty")
			case len(args.Choices) > maxChoices:
				return core.Effects{}, fmt.Errorf("give at most %d choices; the user can always type another answer", maxChoices)
			}
			return core.Effects{Repeatable: true, Question: &core.Question{Text: args.Question, Choices: args.Choices}}, nil
		},
		func(_ context.Context, inv core.Invocation, _ clarifyArgs) (core.Output, error) {
			if strings.TrimSpace(inv.Answer.Text) == "" {
				return core.Output{Text: "Nobody answered. Make the most sensible choice, go on, and say what you assumed."}, nil
			}
			return core.Output{Text: "The user answered: " + inv.Answer.Text}, nil
		})
}
