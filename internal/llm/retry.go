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
	// A server that asks for a longer wait than this is taken to be down.
	maxRetryAfter = 2 * time.Minute
)

// Retry returns a model that tries up to retries more times after a transient failure.
func Retry(model core.Model, retries int) core.Model {
	return core.ModelFunc(func(ctx context.Context, req core.Request, emit func(core.Delta)) (core.Message, error) {
		for attempt := 1; ; attempt++ {
			reply, err := model.Generate(ctx, req, emit)
			failure, ok := errors.AsType[*Error](err)
			if !ok || !failure.Transient() || attempt > retries || failure.RetryAfter > maxRetryAfter {
				return reply, err
			}
			wait := failure.RetryAfter
			if wait == 0 {
				wait = min(firstBackoff<<min(attempt-1, 10), maxBackoff)
				wait -= rand.N(wait / 2)
			}
			emit(core.Delta{Kind: core.DeltaNotice, Text: fmt.Sprintf("%s; retry %d of %d in %v",
				failure.Summary(), attempt, retries, wait.Round(100*time.Millisecond))})
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return core.Message{}, ctx.Err()
			}
		}
	})
}
