package talaria

import (
	"context"
	"log/slog"
	"sync"
)

// chores runs work that no turn waits for. It is done only while some session is
// being driven with [Runtime.Drive], so that it never delays a short program's exit.
type chores struct {
	mu      sync.Mutex
	drivers int
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	log     *slog.Logger
}

func newChores(log *slog.Logger) *chores {
	c := &chores{log: log}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// allow lets chores start, until its result is called.
func (c *chores) allow() (done func()) {
	change := func(by int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.drivers += by
	}
	change(1)
	return func() { change(-1) }
}

func (c *chores) start(name string, chore func(context.Context) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drivers > 0 && c.life.Err() == nil {
		c.running.Go(func() {
			if err := chore(c.life); err != nil && c.life.Err() == nil {
				c.log.Warn("background work failed", "work", name, "error", err)
			}
		})
	}
}

func (c *chores) close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.running.Wait()
}
