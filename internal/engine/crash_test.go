package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/llm/anthropic"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/pgtest"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/testkit"
)

var errCrash = errors.New("crash")

// doomed is a store whose process dies at a boundary: just before a commit if
// the count is even, just after it if odd. Nothing is written from then on.
type doomed struct {
	*store.Store
	boundaries int
}

func (d *doomed) Append(ctx context.Context, id string, entries []core.Entry, takes string) error {
	if d.boundaries -= 2; d.boundaries < -1 {
		return errCrash
	}
	if err := d.Store.Append(ctx, id, entries, takes); err != nil || d.boundaries >= 0 {
		return err
	}
	return errCrash
}

// world is what outlasts a crash: a home, and the side effects so far.
type world struct {
	t         *testing.T
	home, url string
	id        string
	steps     [][]string // the tools that the model calls at each step

	mu       sync.Mutex
	runs     map[string]int
	requests []llmtest.Request
}

var toolKinds = map[string]core.Effects{
	"change":  {},
	"beside":  {Concurrent: true},
	"look":    {Concurrent: true, Repeatable: true},
	"guarded": {Commands: []string{"needs approval"}},
}

func plan(seed uint64) (steps [][]string) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range 2 + random.IntN(2) {
		var calls []string
		for range 1 + random.IntN(3) {
			calls = append(calls, []string{"change", "beside", "look", "guarded"}[random.IntN(4)])
		}
		steps = append(steps, calls)
	}
	return steps
}

func (w *world) Generate(_ context.Context, req core.Request, _ func(core.Delta)) (reply core.Message, _ error) {
	ep := llm.Endpoint{Model: "m"}
	body, _ := anthropic.Format{}.Encode(req, ep).JSON(ep)
	parsed, err := llmtest.Parse("/v1/messages", http.Header{"Anthropic-Version": {"1"}}, body)
	if w.requests = append(w.requests, parsed); err != nil {
		return reply, err
	}
	step := len(slices.DeleteFunc(slices.Clone(req.Messages), func(m core.Message) bool { return m.Role != core.RoleTool }))
	if step == len(w.steps) {
		return core.Message{Parts: []core.Part{{Kind: core.PartText, Text: "Done."}}}, nil
	}
	for i, name := range w.steps[step] {
		call := core.Call{ID: fmt.Sprint(name, step, i), Name: name, Args: fmt.Sprintf(`{"n":"%d.%d"}`, step, i)}
		reply.Parts = append(reply.Parts, core.Part{Kind: core.PartCall, Call: &call})
	}
	return reply, nil
}

// live opens the home and works until the given boundary. It reports whether it
// got to the end instead, and returns the log.
func (w *world) live(boundaries int) (log []core.Entry, finished bool) {
	ctx := w.t.Context()
	db, err := store.Open(ctx, w.home, w.url)
	testkit.OK(w.t, err)
	defer db.Close()
	tools, setup := map[string]core.Tool{}, core.Setup{System: "Be brief."}
	for name, effects := range toolKinds {
		setup.Tools = append(setup.Tools, core.ToolSpec{Name: name, Schema: []byte(`{"type":"object"}`)})
		tools[name] = core.Tool{
			Effects: func(core.Invocation) (core.Effects, error) { return effects, nil },
			Run: func(_ context.Context, inv core.Invocation) (core.Output, error) {
				w.mu.Lock()
				defer w.mu.Unlock()
				w.runs[inv.Call]++
				return core.Output{Text: "ran " + inv.Call}, nil
			},
		}
	}
	e := engine.New(engine.Config{
		Store: &doomed{db, boundaries}, MaxSteps: 90, ApprovalTimeout: time.Hour, Now: time.Now, Log: slog.New(slog.DiscardHandler),
		Find: func(_ core.Setup, call core.Call) (core.Tool, core.Call, bool) {
			tool, ok := tools[call.Name]
			return tool, call, ok
		},
		Model:   func(context.Context, session.Use) (core.Model, int, error) { return w, 100_000, nil },
		Decided: func(core.Proposal, core.Verdict, *core.Answer) {},
		Preface: func(string) string { return "" },
		Recall:  func(string, core.Setup, string) string { return "" },
		Gate: func(_ context.Context, p core.Proposal) core.Verdict {
			return core.Verdict{Decision: core.Decision(len(p.Effects.Commands))}
		},
	})
	defer e.Close()
	from := core.Speaker{ID: "ann", Attended: true}
	if w.id == "" {
		w.id = store.NewID(time.Now())
		testkit.OK(w.t, db.Create(ctx, w.id, setup, time.Now()))
		testkit.OK(w.t, e.Submit(ctx, w.id, core.Input{From: from, Op: core.Say{Text: "first"}}))
		testkit.OK(w.t, e.Submit(ctx, w.id, core.Input{From: from, Op: core.Say{Text: "second", Mode: core.Queue}}))
	}
	finished = true
	for ev, err := range e.Resume(ctx, w.id) {
		if finished = err == nil; !finished && !errors.Is(err, errCrash) {
			w.t.Fatal(err)
		} else if finished {
			if ask, ok := ev.Entry.Body.(core.Ask); ok {
				testkit.OK(w.t, e.Submit(ctx, w.id, core.Input{Key: ask.ID, From: from, Op: core.Reply{Ask: ask.ID, Approved: true}}))
			}
		}
	}
	log, err = db.Entries(ctx, w.id, 0)
	testkit.OK(w.t, err)
	return log, finished
}

func TestCrashAtEveryCommitBoundary(t *testing.T) {
	pgtest.Each(t, crashEverywhere)
}

func crashEverywhere(t *testing.T, fresh func() string) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(plan(seed)), func(t *testing.T) {
			t.Parallel()
			url := fresh()
			for boundary, survived := 0, false; !survived && !t.Failed(); boundary++ {
				w := &world{t: t, home: t.TempDir(), url: url, steps: plan(seed), runs: map[string]int{}}
				var before []core.Entry
				before, survived = w.live(boundary)
				w.live(boundary % 7) // and again, during the recovery
				after, finished := w.live(1000)
				testkit.Equal(t, finished, true)
				testkit.Equal(t, after[:len(before)], before)
				if w.check(after); t.Failed() {
					t.Logf("the crash was at boundary %d", boundary)
				}
			}
		})
	}
}

func (w *world) check(log []core.Entry) {
	t := w.t
	var said []string
	results := map[string][]core.Result{}
	for _, entry := range log {
		switch body := entry.Body.(type) {
		case core.Message:
			if body.Text() != "" {
				said = append(said, body.Text())
			}
		case core.Result:
			results[body.Call] = append(results[body.Call], body)
		case core.End:
			testkit.Equal(t, body, core.End{Reason: core.EndDone})
		}
	}
	testkit.Equal(t, said, []string{"first", "Done.", "second", "Done."})
	testkit.OK(t, llmtest.Extends(w.requests))
	for step, names := range w.steps {
		for i, name := range names {
			id := fmt.Sprint(name, step, i)
			switch runs, got := w.runs[id], results[id]; {
			case len(got) != 1:
				t.Errorf("%s has %d results", id, len(got))
			case runs > 1 && name != "look":
				t.Errorf("%s ran %d times", id, runs)
			case got[0].Status == core.StatusOK && runs == 0, got[0].Status != core.StatusOK && name == "look":
				t.Errorf("%s ran %d times and has the result %+v", id, runs, got[0])
			case got[0].Status != core.StatusOK:
				testkit.Contains(t, got[0].Text, "outcome is unknown")
			}
		}
	}
}
