package main

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/internal/llm/llmtest"
)

// server has the agent echo a number of times, and notes when each request comes.
type server struct {
	*llmtest.Server
	mu      sync.Mutex
	current *turn
}

type turn struct {
	calls int
	pid   atomic.Int64

	arrivals   []time.Time
	firstBytes int
	echoed     int
	memory     float64
}

func startServer() *server {
	s := &server{}
	s.Server = llmtest.StartUnchecked(s.reply)
	return s
}

func (s *server) expect(calls int) *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = &turn{calls: calls}
	return s.current
}

func (s *server) reply(req llmtest.Request) llmtest.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.current
	n := len(t.arrivals)
	if t.arrivals = append(t.arrivals, req.Time); n == 0 {
		t.firstBytes = len(req.Body)
	}
	// The quotes keep the output's text out of the command, so this proves that it ran.
	if bytes.Contains(req.Body, fmt.Appendf(nil, "step-%d-ran", n)) {
		t.echoed++
	}
	if n >= t.calls {
		if t.calls > 0 {
			t.memory = peakMemory(fmt.Sprint(t.pid.Load()))
		}
		return llmtest.Text("Done.")
	}
	// The shell tools of the agents that we know, and each one's argument.
	shells := [][2]string{{"terminal", "command"}, {"bash", "command"}, {"exec_command", "cmd"}, {"shell_command", "command"}, {"exec", "command"}}
	i := slices.IndexFunc(shells, func(shell [2]string) bool { return bytes.Contains(req.Body, []byte(`"name":"`+shell[0]+`"`)) })
	call := llmtest.Tool(shells[max(i, 0)][0], shells[max(i, 0)][1], fmt.Sprintf("echo step-%d-'ran'", n+1))
	call.ID = fmt.Sprint("call_", n)
	return llmtest.Calls(call)
}
