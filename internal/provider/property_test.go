package provider

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/testkit"
)

// memory is a store for one session, so that thousands of turns take moments.
type memory struct {
	engine.Store
	mu    sync.Mutex
	log   []core.Entry
	inbox []session.Pending
}

func (m *memory) Submit(_ context.Context, _ string, in core.Input, _ time.Time) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inbox = append(m.inbox, session.Pending{Input: in})
	return int64(len(m.log)), nil
}

func (m *memory) Inbox(context.Context, string) ([]session.Pending, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.inbox), nil
}

func (m *memory) Append(_ context.Context, _ string, entries []core.Entry, takes string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.log, m.inbox = append(m.log, entries...), slices.DeleteFunc(m.inbox, func(p session.Pending) bool { return p.Key == takes })
	return nil
}

func (m *memory) Entries(_ context.Context, _ string, after int64) ([]core.Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.log[after:]), nil
}

func (m *memory) Load(context.Context, string, int64) (session.State, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return session.Load(m.log[:1], session.Backwards(m.log))
}

func (m *memory) TryLock(ctx context.Context, _ string) (context.Context, func(), error) {
	return ctx, func() {}, nil
}

var picture = core.Image{MIME: "image/png", Data: []byte("pixels")}

// conversation returns a function that runs one more turn of a new session.
func conversation(t *testing.T, r *Resolver, choose func() Spec) func(core.Say) core.Outcome {
	echo := core.Tool{
		ToolSpec: core.ToolSpec{Name: "echo", Schema: []byte(`{"type":"object","properties":{"list":{"type":"array"},"n":{"type":["string","null"]}}}`)},
		Run: func(_ context.Context, inv core.Invocation) (out core.Output, _ error) {
			if out.Text = string(inv.Args); strings.Contains(out.Text, "image") {
				out.Images = []core.Image{picture}
			}
			return out, nil
		},
	}
	e := engine.New(engine.Config{
		Store: &memory{log: []core.Entry{{Seq: 1, Body: core.Setup{System: "Be brief.", Tools: []core.ToolSpec{echo.ToolSpec}}}}},
		Find: func(_ core.Setup, call core.Call) (core.Tool, core.Call, bool) {
			return echo, call, call.Name == "echo"
		},
		MaxSteps: 20, Now: time.Now, Log: slog.New(slog.DiscardHandler),
		Recall:  func(string, core.Setup, string) string { return "" },
		Preface: func(string) string { return "" },
		Gate:    func(context.Context, core.Proposal) core.Verdict { return core.Verdict{} },
		Model: func(ctx context.Context, use session.Use) (core.Model, int, error) {
			m, err := r.Main(ctx, choose(), "", use.Issuer)
			return m.Model, m.Window, err
		},
	})
	t.Cleanup(e.Close)
	return func(say core.Say) (outcome core.Outcome) {
		for ev, err := range e.Run(t.Context(), "s", core.Input{Op: say}) {
			testkit.OK(t, err)
			outcome.Observe(ev)
		}
		return outcome
	}
}

// A8, A10, A11, A12, A14
func TestEveryRequestIsValidWhateverModelsCameBefore(t *testing.T) {
	var specs []Spec
	for _, name := range []string{"claude-a", "claude-b"} {
		specs = append(specs, Spec{Model: name, Mode: anthropicMode}, Spec{Model: "gpt-" + name[7:], Mode: responsesMode})
	}
	for _, name := range []string{"mistral-large", "gemini-3-pro", "gemini-3-flash", "deepseek-v4", "plain"} {
		specs = append(specs, Spec{Model: name})
	}
	specs = append(specs, Spec{Model: "blind", Vision: new(false)})

	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(options ...string) string { return options[random.IntN(len(options))] }
		n := newInternet(func(r llmtest.Request) llmtest.Reply {
			if r.Model == "blind" && slices.ContainsFunc(r.Messages, func(m llmtest.Message) bool { return m.Images > 0 }) {
				t.Errorf("seed %d: an image went to a model that cannot see", seed)
			}
			reply := llmtest.Reply{Reasoning: pick("", "Hm."), Text: pick("", " ", "Words."), Truncated: random.IntN(10) == 0}
			for range random.IntN(4) {
				reply.Calls = append(reply.Calls, llmtest.Call{
					ID:   pick("", "", "same", "functions.echo:0", "toolu_"+strings.Repeat("x", random.IntN(80)), "fc|1"),
					Name: pick("echo", "echo", "echo", "no_such_tool"),
					Args: pick(fmt.Sprintf(`{"n":"%d"}`, random.Int()), `{"n":"image"}`, `{"n":`, ""),
				})
			}
			if reply.Calls == nil {
				reply.Text = "Done."
			}
			if random.IntN(15) == 0 {
				return llmtest.Reply{Status: 400, Text: "against our usage policy"}
			}
			return reply
		})
		turn := conversation(t, resolver(t, n, "", ""), func() Spec {
			spec := specs[random.IntN(len(specs))]
			spec.BaseURL, spec.Window = "https://proxy.example/v1", 100_000
			return spec
		})
		for i := range 6 {
			turn(core.Say{Text: fmt.Sprint("turn ", i), Images: []core.Image{picture}[:random.IntN(2)]})
		}
		if refusals := n.Refusals(); refusals != nil || len(n.Requests()) < 6 {
			t.Errorf("seed %d: %d requests were valid, and refused were: %q", seed, len(n.Requests()), refusals)
		}
	}
}

func TestThousandTurnsWithThirtyPercentOfRequestsFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, failed := rand.New(rand.NewPCG(1, 2)), 0
		n := newInternet(func(r llmtest.Request) llmtest.Reply {
			reply := llmtest.Reply{Text: "The answer is " + r.Last().Text, Reasoning: "Hm."}
			if r.Last().Role == "user" {
				reply = llmtest.Calls(llmtest.Tool("echo", "n", strings.Fields(r.Last().Text)[0]))
			}
			if random.Float64() >= 0.3 {
				return reply
			}
			failed++
			reply.Text, reply.Fault = "The ans", llmtest.Cut+llmtest.Fault(random.IntN(4))
			return []llmtest.Reply{{Status: 429}, {Status: 500 + random.IntN(4)}, {}, reply, reply, reply, reply}[random.IntN(7)]
		})
		r := resolver(t, n, `
model: {default: main, base_url: a.example, stale_timeout_seconds: 2}
fallback_providers: [{model: spare, base_url: b.example, api_mode: anthropic_messages, stale_timeout_seconds: 2}]`, "")
		right := 0
		var turn func(core.Say) core.Outcome
		for i := range 1000 {
			if i%4 == 0 {
				turn = conversation(t, r, r.Default)
			}
			switch outcome := turn(core.Say{Text: fmt.Sprint(i)}); {
			case outcome.Err() != nil:
				testkit.Fails(t, outcome.Err(), "custom/main", "The fallback failed too", "Try again later")
			case outcome.Text == fmt.Sprintf(`The answer is {"n":"%d"}`, i):
				right++
			default:
				t.Errorf("turn %d gave %q as a whole answer", i, outcome.Text)
			}
		}
		spare := len(slices.DeleteFunc(n.Requests(), func(r llmtest.Request) bool { return r.Model != "spare" }))
		t.Logf("%d right; %d of %d requests failed; the fallback got %d", right, failed, len(n.Requests()), spare)
		testkit.Equal(t, right >= 990 && spare > 0 && failed*100/len(n.Requests()) >= 28, true)
		testkit.Equal(t, n.Refusals(), nil)
	})
}
