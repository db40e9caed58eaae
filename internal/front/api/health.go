package api

import (
	"fmt"
	"net/http"

	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/store"
)

type condition struct {
	Status   string   `json:"status"`
	Version  string   `json:"version,omitempty"`
	Troubles []string `json:"troubles,omitempty"`
	Gateway  any      `json:"gateway,omitempty"`
}

func (c *call) alive(none) (condition, error) { return condition{Status: "ok"}, nil }

// ready needs no key, so it names no host.
func (c *call) ready(none) (condition, error) {
	if c.intake.Err() != nil {
		return condition{}, refuse(http.StatusServiceUnavailable, "stopping", "the gateway is stopping or reading its settings again")
	} else if c.Trouble() != nil {
		return condition{}, refuse(http.StatusServiceUnavailable, "database_unavailable", "%v", store.ErrUnreachable)
	}
	return condition{Status: "ok"}, nil
}

func (c *call) health(none) (condition, error) {
	state, troubles := c.Health()
	return condition{cond.Pick(troubles == nil, "ok", "degraded"), command.Version(), troubles, state}, nil
}

func (c *call) metrics(none) (none, error) {
	c.w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	c.streaming = true
	c.Metrics(c.w)
	fmt.Fprintf(c.w, "# TYPE talaria_api_requests_total counter\ntalaria_api_requests_total %d\n# TYPE talaria_api_turns gauge\ntalaria_api_turns %d\n", c.answered.Load(), c.workers.Len())
	return none{}, nil
}
