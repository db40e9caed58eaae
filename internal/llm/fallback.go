package llm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
)

// Link is one model of a chain. It is opened only when its turn comes.
type Link struct {
	Name string
	Open func(ctx context.Context) (model core.Model, window int, err error)
}

// Fallback returns a model that asks each link in order, until one answers or an
// error rules the others out. It starts with the link named current, so that a
// turn stays with the model that took it over. Only the first link's caller knows
// its window, so a request is made to fit each of the others.
func Fallback(chain []Link, current string) core.Model {
	start := max(slices.IndexFunc(chain, func(l Link) bool { return l.Name == current }), 0)
	return core.ModelFunc(func(ctx context.Context, req core.Request, emit func(core.Delta)) (reply core.Message, err error) {
		var failures []error
		for n := range chain {
			i := (start + n) % len(chain)
			if n > 0 {
				emit(Notice(fmt.Sprintf("%s; %s takes over", summary(err), chain[i].Name)))
			}
			var model core.Model
			var window int
			if model, window, err = chain[i].Open(ctx); err == nil {
				if i > 0 {
					model = Fitted(model, window)
				}
				reply, err = model.Generate(ctx, req, emit)
				if recovery := RecoveryOf(err); recovery == GiveUp || recovery == Compact && n == 0 {
					return reply, err // also when it is nil
				}
			}
			failures = append(failures, err)
		}
		if len(failures) == 1 {
			return reply, err
		}
		var others strings.Builder
		for _, failure := range failures[1:] {
			others.WriteString("\nThe fallback failed too: " + summary(failure))
		}
		return reply, fmt.Errorf("%w%s", failures[0], others.String())
	})
}

func summary(err error) string {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Summary()
	}
	return err.Error()
}
