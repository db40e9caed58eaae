package talaria

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// exitGrace is how long closing waits for brief chores.
const exitGrace = time.Second

// chores runs work that no turn waits for. One of a name runs at a time.
type chores struct {
	log  *slog.Logger
	life context.Context
	end  context.CancelFunc

	mu sync.Mutex
	// attended counts the calls of [Runtime.Drive] on each session.
	attended map[string]int
	// again has the chores that are running, and whether each was asked for meanwhile.
	again        map[string]bool
	closing      bool
	slow, urgent sync.WaitGroup
}

func newChores(log *slog.Logger) *chores {
	c := &chores{log: log, attended: map[string]int{}, again: map[string]bool{}}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// attend notes that the program stays with a session, until its result is called.
func (c *chores) attend(session string) (leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return func() {}
	}
	c.attended[session]++
	c.slow.Add(1)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.attended[session]--; c.attended[session] == 0 {
			delete(c.attended, session)
		}
		c.slow.Done()
	}
}

func (c *chores) sessions() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.attended))
}

// later starts a chore, but only in a program that stays: it must not hold up a short one.
func (c *chores) later(name string, chore func(context.Context) error) {
	if c.sessions() != nil {
		c.aside(name, chore)
	}
}

// aside starts a chore in any program. Closing cuts it off.
func (c *chores) aside(name string, chore func(context.Context) error) { c.start(&c.slow, name, chore) }

// soon starts a brief chore in any program. Closing gives it a moment.
func (c *chores) soon(name string, chore func(context.Context) error) {
	c.start(&c.urgent, name, chore)
}

func (c *chores) start(group *sync.WaitGroup, name string, chore func(context.Context) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, running := c.again[name]
	if c.again[name] = running; running || c.closing {
		return
	}
	group.Go(func() {
		for more := true; more; more = c.repeats(name) {
			if err := chore(c.life); err != nil && c.life.Err() == nil {
				c.log.Warn("background work failed", "work", name, "error", err)
			}
		}
	})
}

func (c *chores) repeats(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	again := c.again[name] && c.life.Err() == nil
	if c.again[name] = false; !again {
		delete(c.again, name)
	}
	return again
}

func (c *chores) close() {
	c.mu.Lock()
	c.closing = true
	c.mu.Unlock()
	impatient := time.AfterFunc(exitGrace, c.end)
	c.urgent.Wait()
	impatient.Stop()
	c.end()
	c.slow.Wait()
}
