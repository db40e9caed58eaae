package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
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
		return llmtest.Text("Done.")
	}
	// The shell tools of the agents that we know, and each one's argument.
	shells := [][2]string{{"terminal", "command"}, {"bash", "command"}, {"exec_command", "cmd"}, {"shell_command", "command"}, {"exec", "command"}}
	i := slices.IndexFunc(shells, func(shell [2]string) bool { return bytes.Contains(req.Body, []byte(`"name":"`+shell[0]+`"`)) })
	call := llmtest.Tool(shells[max(i, 0)][0], shells[max(i, 0)][1], fmt.Sprintf("echo step-%d-'ran'", n+1))
	call.ID = fmt.Sprint("call_", n)
	return llmtest.Calls(call)
}
