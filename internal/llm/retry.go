package llm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/talaria/talaria/core"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
)

// Retry returns a model that tries up to retries more times after a failure that
// calls for a wait. It does not wait for a server that asks for longer than patience.
func Retry(model core.Model, retries int, patience time.Duration) core.Model {
	return core.ModelFunc(func(ctx context.Context, req core.Request, emit func(core.Delta)) (core.Message, error) {
		for attempt := 1; ; attempt++ {
			reply, err := model.Generate(ctx, req, emit)
			failure, ok := errors.AsType[*Error](err)
			if !ok || failure.Recovery() != Wait || attempt > retries || failure.RetryAfter > patience {
				return reply, err
			}
			// The jitter keeps processes that failed together from returning together.
			wait := min(firstBackoff<<min(attempt-1, 10), maxBackoff)
			if wait -= rand.N(wait / 2); failure.RetryAfter > 0 {
				wait = failure.RetryAfter + rand.N(failure.RetryAfter/10+1)
			}
			emit(Notice(fmt.Sprintf("%s; retry %d of %d in %v", failure.Summary(), attempt, retries, wait.Round(100*time.Millisecond))))
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return core.Message{}, ctx.Err()
			}
		}
	})
}
