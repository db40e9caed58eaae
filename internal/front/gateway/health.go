package gateway

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/queue"
	"github.com/talaria/talaria/internal/textfile"
)

const (
	healthFile = "gateway_state.json"
	beatEvery  = 15 * time.Second
	// These are how long something may show no progress.
	stuckAfter, silentAfter, backlogAfter = time.Minute, 3 * time.Minute, 5 * time.Minute
)

// Health is what a gateway last said of itself.
type Health struct {
	Version  int             `json:"version"`
	PID      int             `json:"pid"`
	Started  time.Time       `json:"started"`
	Beat     time.Time       `json:"beat"`
	Profiles []ProfileHealth `json:"profiles"`
	// Cluster is added by whoever asks.
	Cluster *queue.Status `json:"cluster,omitempty"`
	// Goroutines and HeapBytes show a leak.
	Goroutines int    `json:"goroutines"`
	HeapBytes  uint64 `json:"heap_bytes"`
}

// ProfileHealth is one profile's part. The totals are since the gateway started.
type ProfileHealth struct {
	Name     string          `json:"name"`
	Channels []ChannelHealth `json:"channels"`
	Problems []string        `json:"problems"`
	Received int64           `json:"received"`
	Turns    int64           `json:"turns"`
	Working  int             `json:"working"`
	Outbox   int             `json:"outbox"`
	Jobs     int             `json:"jobs"`
}

// ChannelHealth is one bot's. Alive is its last proof that messages can arrive.
type ChannelHealth struct {
	Name      string    `json:"name"`
	Alive     time.Time `json:"alive,omitzero"`
	Error     string    `json:"error,omitempty"`
	Standby   bool      `json:"standby,omitempty"` // another node has the connection
	Caveat    string    `json:"caveat,omitempty"`
	Sent      int64     `json:"sent"`
	Failed    int64     `json:"failed"`
	Throttled int64     `json:"throttled"`
}

func (b *bot) state() ChannelHealth {
	b.mu.Lock()
	defer b.mu.Unlock()
	return ChannelHealth{Name: b.Name, Alive: b.alive, Error: b.failing, Standby: b.standby}
}

func (s *site) health() ProfileHealth {
	jobs, unreadable := s.jobs.read(s.home)
	h := ProfileHealth{Name: s.name, Received: s.received.Load(), Turns: s.turns.Load(), Working: s.relays.Len() + s.runs.Len() + max(s.drivers.Len(), s.door.Working()), Jobs: len(jobs)}
	h.Problems = slices.DeleteFunc([]string{s.refused, s.failure, s.shut, unreadable}, func(text string) bool { return text == "" })
	for _, b := range s.bots {
		c := b.state()
		if line, err := s.office.Line(b.Name); err == nil {
			c.Sent, c.Failed, c.Throttled = line.Sent.Load(), line.Failed.Load(), line.Throttled.Load()
			if reporter, can := line.Adapter.(channel.Reporter); can {
				h.Problems = append(h.Problems, reporter.Troubles()...)
			}
			c.Caveat = line.Traits().Caveat
		}
		c.Alive = c.Alive.Truncate(beatEvery)
		h.Channels = append(h.Channels, c)
	}
	for _, b := range s.backlogs {
		if h.Outbox += b.Count; time.Since(b.Since) > backlogAfter && len(h.Problems) < 10 {
			h.Problems = append(h.Problems, fmt.Sprintf("messages to %s have waited since %s: %s", b.Target, b.Since.Format(time.DateTime), b.Error))
		}
	}
	for _, e := range s.entries {
		if e.Problem != "" && len(h.Problems) < 10 {
			h.Problems = append(h.Problems, fmt.Sprintf("the job %s cannot run: %s", e.Name, e.Problem))
		}
	}
	return h
}

// report is called by the loop that does the work, so that a fresh beat means progress.
func (g *gateway) report(ticks int) {
	h := Health{Version: 1, PID: os.Getpid(), Started: g.started, Beat: time.Now()}
	for _, s := range g.sites {
		h.Profiles = append(h.Profiles, s.health())
	}
	if ticks%2 != 0 || g.Dashboard != "" || reflect.DeepEqual(h.Profiles, g.reported.Profiles) && h.Beat.Sub(g.reported.Beat) < beatEvery {
		return
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	h.Goroutines, h.HeapBytes = runtime.NumGoroutine(), memory.HeapAlloc
	g.reported = h
	data, _ := json.Marshal(h) // strings, numbers and times
	for _, s := range g.sites {
		_ = textfile.Write(filepath.Join(s.home, healthFile), data, 0o600) // an old beat says that something is wrong
	}
}

// ReadHealth returns the last that was said in a home.
func ReadHealth(home string) (h Health) {
	data, _ := os.ReadFile(filepath.Join(home, healthFile))
	_ = json.Unmarshal(data, &h) // the zero value is unhealthy
	return h
}

// Trouble says why messages cannot arrive, or "".
func (c ChannelHealth) Trouble() string {
	switch {
	case c.Standby:
	case c.Error != "":
		return c.Error
	case c.Alive.IsZero():
		return "it has not connected yet"
	case time.Since(c.Alive) > silentAfter:
		return "nothing has been heard since " + c.Alive.Format(time.DateTime)
	}
	return ""
}

// Troubles is empty if the gateway is making progress with everything.
func (h Health) Troubles() (all []string) {
	if time.Since(h.Beat) > stuckAfter {
		return []string{"it is running, and has made no progress for over a minute; restart it"}
	}
	for _, p := range h.Profiles {
		for _, c := range p.Channels {
			if trouble := c.Trouble(); trouble != "" {
				all = append(all, fmt.Sprintf("%s (%s): %s", c.Name, p.Name, trouble))
			}
		}
		all = append(all, p.Problems...)
	}
	return all
}

// WriteMetrics writes them in Prometheus's text format.
func (h Health) WriteMetrics(w io.Writer) {
	var names []string
	samples := map[string]string{}
	add := func(name, labels string, value any) {
		if samples[name] == "" {
			names = append(names, name)
		}
		samples[name] += fmt.Sprintf("talaria_%s%s %v\n", name, labels, value)
	}
	add("healthy", "", cond.If(h.Troubles() == nil, 1))
	add("goroutines", "", h.Goroutines)
	add("heap_bytes", "", h.HeapBytes)
	for _, p := range h.Profiles {
		labels := fmt.Sprintf("{profile=%q}", p.Name)
		add("received_total", labels, p.Received)
		add("turns_total", labels, p.Turns)
		add("working", labels, p.Working)
		add("outbox_waiting", labels, p.Outbox)
		add("jobs", labels, p.Jobs)
		for _, c := range p.Channels {
			labels := fmt.Sprintf("{profile=%q,platform=%q}", p.Name, c.Name)
			add("channel_up", labels, cond.If(c.Trouble() == "", 1))
			add("sent_total", labels, c.Sent)
			add("undeliverable_total", labels, c.Failed)
			add("throttled_total", labels, c.Throttled)
		}
	}
	for _, name := range names {
		fmt.Fprintf(w, "# TYPE talaria_%s %s\n%s", name, cond.Pick(strings.HasSuffix(name, "_total"), "counter", "gauge"), samples[name])
	}
}
