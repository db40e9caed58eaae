package provider

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/spend"
	"github.com/talaria/talaria/internal/testkit"
)

// internet stands for every host. Nothing leaves the process.
type internet struct {
	*llmtest.Server
	// pages answers whatever is not a model call, by its URL.
	pages map[string]string

	mu    sync.Mutex
	calls []string // the URLs of model calls
	asked []string // and of the rest
}

func newInternet(script llmtest.Script) *internet {
	return &internet{Server: llmtest.New(script), pages: map[string]string{}}
}

func (n *internet) RoundTrip(r *http.Request) (*http.Response, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, path := range []string{"/chat/completions", "/responses", "/messages"} {
		if strings.HasSuffix(r.URL.Path, path) {
			n.calls = append(n.calls, r.URL.String())
			r = r.Clone(r.Context())
			r.URL.Path = "/v1" + path
			return n.Server.RoundTrip(r)
		}
	}
	n.asked = append(n.asked, r.URL.String())
	page, ok := n.pages[r.URL.String()]
	if !ok {
		return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(page))}, nil
}

func (n *internet) last() llmtest.Request { return n.Requests()[len(n.Requests())-1] }

type noLedger struct{}

func (noLedger) Record(context.Context, spend.Call) error                   { return nil }
func (noLedger) Totals(context.Context, spend.Query) ([]spend.Total, error) { return nil, nil }

// resolverIn reads settings, and takes variables only from env: "A=1 B=2".
func resolverIn(t testing.TB, home string, n *internet, yaml, env string) *Resolver {
	files, err := config.Load(testkit.Write(t, home, "config.yaml", yaml, ".env", strings.ReplaceAll(env, " ", "\n")))
	testkit.OK(t, err)
	cfg := Config{Home: home, HTTP: &http.Client{Transport: n}, Meter: &spend.Meter{Ledger: noLedger{}, Now: time.Now}, Retries: 3}
	cfg.Getenv = func(name string) string { return files.Env[name] }
	notes, err := files.Decode(&cfg.Options)
	testkit.OK(t, err)
	testkit.Equal(t, notes, nil)
	r := New(cfg)
	t.Cleanup(r.Close)
	return r
}

func resolver(t testing.TB, n *internet, yaml, env string) *Resolver {
	return resolverIn(t, t.TempDir(), n, yaml, env)
}

func user(text string) core.Message {
	return core.Message{Role: core.RoleUser, Parts: []core.Part{{Kind: core.PartText, Text: text}}}
}

var hi = core.Request{Messages: []core.Message{user("hi")}}

func ignore(core.Delta) {}

// ask resolves a name as -m does, and sends it one request.
func ask(t testing.TB, r *Resolver, name, effort string) (Resolved, core.Message, error) {
	m, err := r.Main(t.Context(), r.Parse(name, r.Default()), effort, "")
	if err != nil {
		return m, core.Message{}, err
	}
	reply, err := m.Generate(t.Context(), hi, ignore)
	return m, reply, err
}

var hello = llmtest.InOrder(llmtest.Text("Hello."))
