package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/internal/llm/llmtest"
)

// server has the agent echo a number of times, and notes when each request comes.
type server struct {
	*llmtest.Server
	// secure is the same over TLS, and roots a file of the system's certificates and its own.
	secure *httptest.Server
	roots  string

	mu      sync.Mutex
	current *turn
}

type turn struct {
	calls int
	pid   atomic.Int64

	arrivals    []time.Time
	bodies      [][]byte
	echoed      int
	memory, own float64
}

func startServer(dir string) (*server, error) {
	s := &server{roots: filepath.Join(dir, "roots.pem")}
	s.Server = llmtest.StartUnchecked(s.reply)
	s.secure = httptest.NewUnstartedServer(s.Server)
	s.secure.EnableHTTP2 = true
	s.secure.StartTLS()
	system, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt") // where Debian has them
	return s, os.WriteFile(s.roots, append(system, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.secure.Certificate().Raw})...), 0o600)
}

func (s *server) close() {
	s.secure.Close()
	s.Close()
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
	t.arrivals, t.bodies = append(t.arrivals, req.Time), append(t.bodies, req.Body)
	// The quotes keep the output's text out of the command, so this proves that it ran.
	if bytes.Contains(req.Body, fmt.Appendf(nil, "step-%d-ran", n)) {
		t.echoed++
	}
	if n >= t.calls {
		if t.calls > 0 {
			t.memory, t.own = megabytes(fmt.Sprint(t.pid.Load()), "VmRSS"), megabytes(fmt.Sprint(t.pid.Load()), "RssAnon")
		}
		return asAsked(req, llmtest.Text("Done."))
	}
	echo := fmt.Sprintf("echo step-%d-'ran'", n+1)
	// The shell tools of the agents that we know, and their arguments.
	shells := []llmtest.Call{
		llmtest.Tool("terminal", "command", echo), llmtest.Tool("bash", "command", echo), llmtest.Tool("exec_command", "cmd", echo),
		llmtest.Tool("shell_command", "command", echo), llmtest.Tool("exec", "action", "run", "command", echo),
	}
	call := shells[max(0, slices.IndexFunc(shells, func(shell llmtest.Call) bool { return bytes.Contains(req.Body, []byte(`"name":"`+shell.Name+`"`)) }))]
	call.ID = fmt.Sprint("call_", n)
	return asAsked(req, llmtest.Calls(call))
}

// asAsked answers in one piece, as Chat Completions, to a peer that does not stream.
func asAsked(req llmtest.Request, reply llmtest.Reply) llmtest.Reply {
	if bytes.Contains(req.Body, []byte(`"stream":true`)) {
		return reply
	}
	message := fmt.Sprintf(`"content":%q},"finish_reason":"stop"`, reply.Text)
	for _, c := range reply.Calls {
		message = fmt.Sprintf(`"tool_calls":[{"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]},"finish_reason":"tool_calls"`, c.ID, c.Name, c.Args)
	}
	return llmtest.Reply{Status: http.StatusOK, Raw: `{"choices":[{"message":{"role":"assistant",` + message + `}]}`}
}
