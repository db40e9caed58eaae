package talaria_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// caller reads a message as "tool args; tool args", makes those calls, and
// answers with their results. Any other message it echoes.
func caller(_ context.Context, req core.Request, emit func(core.Delta)) (reply core.Message, _ error) {
	last := req.Messages[len(req.Messages)-1]
	var texts []string
	for _, r := range last.Results {
		texts = append(texts, r.Text)
	}
	for call := range strings.SplitSeq(last.Text(), "; ") {
		if name, args, ok := strings.Cut(call, " {"); ok {
			reply.Parts = append(reply.Parts, core.Part{Kind: core.PartCall, Call: &core.Call{Name: name, Args: "{" + args}})
		}
	}
	if reply.Parts == nil {
		reply.Parts = []core.Part{{Kind: core.PartText, Text: last.Text() + strings.Join(texts, ",")}}
		emit(core.Delta{Kind: core.DeltaText, Text: reply.Text()})
	}
	return reply, nil
}

type fixture struct {
	*talaria.Runtime
	t  *testing.T
	id string
}

func open(t *testing.T, opts talaria.Options) fixture {
	if opts.Home == "" {
		opts.Home = t.TempDir()
	}
	if opts.Model == nil {
		opts.Model = core.ModelFunc(caller)
	}
	rt, err := talaria.Open(t.Context(), opts)
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, rt.Close()) })
	id, err := rt.Create(t.Context(), talaria.SessionOptions{Dir: t.TempDir()})
	testkit.OK(t, err)
	return fixture{rt, t, id}
}

var ann = core.Speaker{ID: "ann", Attended: true}

func (f fixture) run(text string) iter.Seq2[core.Event, error] {
	return f.Run(f.t.Context(), f.id, core.Input{From: ann, Op: core.Say{Text: text}})
}

func (f fixture) submit(from core.Speaker, op core.Op) {
	testkit.OK(f.t, f.Submit(f.t.Context(), f.id, core.Input{From: from, Op: op}))
}

// finish ranges over events, and calls react with each body of type B.
func finish[B core.Body](f fixture, events iter.Seq2[core.Event, error], react func(B)) (outcome core.Outcome) {
	f.t.Helper()
	for ev, err := range events {
		testkit.OK(f.t, err)
		if outcome.Observe(ev); ev.Entry != nil {
			if body, ok := ev.Entry.Body.(B); ok {
				react(body)
			}
		}
	}
	return outcome
}

func (f fixture) answer(text string) string { return finish(f, f.run(text), func(core.End) {}).Text }

type pathArgs struct {
	Path string `json:"path,omitempty"`
}

func tool(name string, effects func(path string) core.Effects, run func(ctx context.Context, path string) (string, error)) core.Tool {
	return talaria.NewTool(name, "For tests.",
		func(_ core.Invocation, args pathArgs) (core.Effects, error) { return effects(args.Path), nil },
		func(ctx context.Context, _ core.Invocation, args pathArgs) (core.Output, error) {
			text, err := run(ctx, args.Path)
			return core.Output{Text: text}, err
		})
}

func alone(string) core.Effects { return core.Effects{} }

func counter(runs *atomic.Int32) core.Tool {
	return tool("count", alone, func(context.Context, string) (string, error) { return fmt.Sprint(runs.Add(1)), nil })
}

var hang = tool("hang", alone, func(ctx context.Context, _ string) (string, error) {
	<-ctx.Done()
	return "partial", ctx.Err()
})

func TestIndependentCallsRunTogetherAndReportInOrder(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	lastCommitted := make(chan struct{})
	meet := tool("meet", func(path string) core.Effects { return core.Effects{Concurrent: true, Reads: []string{"/" + path}} },
		func(_ context.Context, path string) (string, error) {
			arrived.Done()
			if arrived.Wait(); path != "c" {
				<-lastCommitted
			}
			return path, nil
		})
	f := open(t, talaria.Options{Tools: []core.Tool{meet}})
	outcome := finish(f, f.run(`meet {"path":"a"}; meet {"path":"b"}; meet {"path":"c"}`), func(r core.Result) {
		if r.Text == "c" {
			close(lastCommitted)
		}
	})
	testkit.Equal(t, outcome.Text, "a,b,c")
}

func TestCallsThatCollideKeepTheirOrder(t *testing.T) {
	f := open(t, talaria.Options{})
	var order []string
	outcome := finish(f, f.run(`write_file {"path":"f","content":"new"}; write_file {"path":"g","content":""}; read_file {"path":"f"}; todo {}`),
		func(body core.Body) { order = append(order, body.Kind()) })
	testkit.Equal(t, strings.Join(order[2:10], " "), "started started result result started result started result")
	testkit.Contains(t, outcome.Text, "1|new")
}

// A1
func TestCancelClosesEveryCallAndKeepsTheQueue(t *testing.T) {
	var runs atomic.Int32
	f := open(t, talaria.Options{Tools: []core.Tool{hang, counter(&runs)}})
	var results []string
	outcome := finish(f, f.run("hang {}; count {}"), func(body core.Body) {
		switch body := body.(type) {
		case core.Started:
			f.submit(ann, core.Say{Text: "later", Mode: core.Queue})
			f.submit(ann, core.Cancel{})
		case core.Result:
			results = append(results, body.Text)
		}
	})
	testkit.Fails(t, outcome.Err(), "cancelled")
	testkit.Contains(t, results[0], "partial", "outcome is unknown")
	testkit.Contains(t, results[1], "Not run")
	testkit.Equal(t, runs.Load(), 0)
	testkit.Equal(t, finish(f, f.Resume(t.Context(), f.id), func(core.End) {}).Text, "later")
}

func TestAnotherRuntimeCanWatchAndInterruptAModelCall(t *testing.T) {
	home, generating := t.TempDir(), make(chan struct{})
	f := open(t, talaria.Options{Home: home, Model: core.ModelFunc(func(ctx context.Context, _ core.Request, _ func(core.Delta)) (core.Message, error) {
		close(generating)
		<-ctx.Done()
		return core.Message{}, ctx.Err()
	})})
	other := open(t, talaria.Options{Home: home})
	other.id = f.id
	var first core.Outcome
	var running sync.WaitGroup
	running.Go(func() { first = finish(f, f.run("slow"), func(core.End) {}) })
	<-generating
	other.submit(ann, core.Say{Text: "faster", Mode: core.Interrupt})
	for ev, err := range other.Watch(t.Context(), f.id, 0) {
		if testkit.OK(t, err); ev.Entry.Body.Kind() == "end" {
			break
		}
	}
	running.Wait()
	testkit.Equal(t, first.End.Reason, core.EndInterrupted)
	testkit.Equal(t, finish(other, other.Resume(t.Context(), f.id), func(core.End) {}).Text, "faster")
}

func TestDuplicateKeyReplaysTheFirstAnswer(t *testing.T) {
	var runs atomic.Int32
	f := open(t, talaria.Options{Tools: []core.Tool{counter(&runs)}})
	for range 2 {
		events := f.Run(t.Context(), f.id, core.Input{Key: "once", Op: core.Say{Text: "count {}"}})
		testkit.Equal(t, finish(f, events, func(core.End) {}).Text, "1")
		testkit.Equal(t, f.answer("between"), "between")
	}
}

func askFirst(context.Context, core.Proposal) core.Verdict {
	return core.Verdict{Decision: core.AskFirst, Reason: "count"}
}

func TestApprovalBindsToItsQuestionAndPersonAndCountsOnce(t *testing.T) {
	var runs atomic.Int32
	f := open(t, talaria.Options{Tools: []core.Tool{counter(&runs)}, Gate: askFirst})
	var first string
	outcome := finish(f, f.run("count {}; count {}"), func(ask core.Ask) {
		if first == "" {
			first = ask.ID
			f.submit(ann, core.Reply{Ask: ask.ID, Approved: true})
			return
		}
		f.submit(ann, core.Reply{Ask: first, Approved: true})
		f.submit(core.Speaker{ID: "bystander"}, core.Reply{Ask: ask.ID, Approved: true})
		f.submit(ann, core.Reply{Ask: ask.ID})
		f.submit(ann, core.Reply{Ask: ask.ID, Approved: true})
	})
	testkit.Contains(t, outcome.Text, "1,Not run: the user refused")
	testkit.Equal(t, runs.Load(), 1)
}

func TestUnansweredApprovalExpires(t *testing.T) {
	var runs atomic.Int32
	home := testkit.Write(t, t.TempDir(), "config.yaml", "approvals:\n  timeout: 1\n")
	f := open(t, talaria.Options{Home: home, Tools: []core.Tool{counter(&runs)}, Gate: askFirst})
	testkit.Contains(t, f.answer("count {}"), "nobody gave it")
	testkit.Equal(t, runs.Load(), 0)
}

func TestYoloDoesNotOverrideADenial(t *testing.T) {
	deny := func(context.Context, core.Proposal) core.Verdict {
		return core.Verdict{Decision: core.Deny, Reason: "closed today"}
	}
	testkit.Contains(t, open(t, talaria.Options{Yolo: true, Gate: deny}).answer("todo {}"), "Refused: closed today")
}

// B22
func TestTurnThatKeepsCrashingIsGivenUp(t *testing.T) {
	stuck := hang
	stuck.Effects = func(core.Invocation) (core.Effects, error) { return core.Effects{Repeatable: true}, nil }
	f := open(t, talaria.Options{Tools: []core.Tool{stuck}})
	f.submit(ann, core.Say{Text: "hang {}"})
	for attempt := 1; attempt <= 4; attempt++ {
		starts := 0
		for ev, err := range f.Resume(t.Context(), f.id) {
			if testkit.OK(t, err); ev.Entry.Body.Kind() == "started" {
				if starts++; starts == attempt {
					break
				}
			}
		}
	}
	outcome := finish(f, f.Resume(t.Context(), f.id), func(core.End) {})
	testkit.Fails(t, outcome.Err(), "3 times with no progress")
	testkit.Equal(t, f.answer("still there?"), "still there?")
}

func TestPanicCostsOneCall(t *testing.T) {
	broken := tool("broken", alone, func(context.Context, string) (string, error) { panic("oops") })
	testkit.Contains(t, open(t, talaria.Options{Tools: []core.Tool{broken}}).answer("broken {}; todo {}"), "crashed (oops)", "The list is empty")
}

func TestSlowReaderLosesDeltasButNoEntries(t *testing.T) {
	flooded := make(chan struct{})
	f := open(t, talaria.Options{Model: core.ModelFunc(func(ctx context.Context, req core.Request, emit func(core.Delta)) (core.Message, error) {
		defer close(flooded)
		for range 100_000 {
			emit(core.Delta{Kind: core.DeltaText, Text: "x"})
		}
		return caller(ctx, req, emit)
	})})
	var kinds []string
	outcome := finish(f, f.run("hello"), func(body core.Body) {
		<-flooded
		kinds = append(kinds, body.Kind())
	})
	testkit.Equal(t, kinds, []string{"message", "message", "end"})
	testkit.Equal(t, outcome.Text, "hello")
}

func TestTodoListSurvivesARestart(t *testing.T) {
	home := t.TempDir()
	f := open(t, talaria.Options{Home: home})
	f.answer(`todo {"todos":[{"id":1,"content":"plan","status":"pending"},{"id":"2","content":"do","status":"pending"}]}`)
	testkit.OK(t, f.Close())
	again := open(t, talaria.Options{Home: home})
	again.id = f.id
	testkit.Equal(t, again.answer(`todo {"merge":true,"todos":[{"id":"1","status":"completed"}]}`), "[completed] 1: plan\n[pending] 2: do")
}

func TestSessionsRecordWhereTheyCameFrom(t *testing.T) {
	f := open(t, talaria.Options{ModelName: "scripted"})
	child, err := f.Create(t.Context(), talaria.SessionOptions{Source: "cron", Parent: f.id})
	testkit.OK(t, err)
	testkit.OK(t, f.Submit(t.Context(), child, core.Input{Op: core.Say{Text: "hi"}}))
	listed, err := f.List(t.Context(), talaria.Filter{})
	testkit.OK(t, err)
	testkit.Equal(t, len(listed), 1)
	testkit.Equal(t, []string{listed[0].ID, listed[0].Source, listed[0].Parent, listed[0].Model}, []string{child, "cron", f.id, "scripted"})
}

func TestBadInputIsRefused(t *testing.T) {
	f := open(t, talaria.Options{})
	for want, op := range map[string]core.Op{
		"one of the Op types": nil,
		"empty":               core.Say{Text: " \n"},
		"limit of 4 MiB":      core.Say{Text: strings.Repeat("x", 4<<20+1)},
		"unknown mode":        core.Say{Text: "x", Mode: "now"},
		"byte and 20 MiB":     core.Say{Images: []core.Image{{Data: make([]byte, 20<<20+1)}}},
		"at most 20 images":   core.Say{Images: slices.Repeat([]core.Image{{Data: []byte("x")}}, 21)},
		"between 1 byte an":   core.Say{Images: make([]core.Image, 1)},
	} {
		testkit.Fails(t, f.Submit(t.Context(), f.id, core.Input{Op: op}), want)
	}
	testkit.Fails(t, f.Submit(t.Context(), f.id, core.Input{Key: strings.Repeat("k", 513), Op: core.Cancel{}}), "limit of 512 bytes")
	_, tooLarge := f.SaveFile(f.id, "large", make([]byte, talaria.MaxFileBytes+1))
	testkit.Fails(t, tooLarge, "50 MiB")
	testkit.Equal(t, errors.Is(f.Submit(t.Context(), "../x", core.Input{Op: core.Cancel{}}), talaria.ErrNoSession), true)
	testkit.Equal(t, errors.Is(f.Drive(t.Context(), "../x"), talaria.ErrNoSession), true)
	_, err := talaria.Open(t.Context(), talaria.Options{Home: t.TempDir(), Tools: []core.Tool{tool("todo", alone, nil)}})
	testkit.Fails(t, err, `"todo" needs a name of its own`)
	testkit.OK(t, f.Close())
	testkit.Equal(t, f.Drive(t.Context(), f.id), talaria.ErrClosed)
}

func TestOneProcessServesSeveralProfiles(t *testing.T) {
	root := testkit.Write(t, t.TempDir(), "profiles/work/.keep", "")
	first, work := open(t, talaria.Options{Home: root}), open(t, talaria.Options{Home: root, Profile: "work"})
	testkit.Contains(t, work.answer(`memory {"action":"add","content":"At work."}`), "Saved")
	testkit.Equal(t, first.answer(`memory {"action":"search","content":"work"}`), "No entry matches.")
	testkit.Equal(t, testkit.Read(root, "profiles/work/memories/MEMORY.md"), "At work.\n")
}

func TestAFileOverTheLimitGoesNeitherInNorOut(t *testing.T) {
	f := open(t, talaria.Options{})
	_, err := f.SaveFile(f.id, "large", make([]byte, talaria.MaxFileBytes+1))
	testkit.Fails(t, err, "50 MiB")
	path, err := f.SaveFile(f.id, "large", nil)
	testkit.OK(t, errors.Join(err, os.Truncate(path, talaria.MaxFileBytes+1)))
	_, err = f.ReadFile(t.Context(), f.id, path)
	testkit.Fails(t, err, "limit of 50 MiB")
}

func TestASearchGivesAtMostAThousandHits(t *testing.T) {
	f := open(t, talaria.Options{})
	var log strings.Builder
	for i := range 1001 {
		fmt.Fprintf(&log, `{"id": "s%d", "started_at": 1, "messages": [{"role": "user", "content": "needle", "timestamp": 1}]}`+"\n", i)
	}
	_, _, err := f.Import(t.Context(), strings.NewReader(log.String()))
	testkit.OK(t, err)
	hits, err := f.Search(t.Context(), talaria.Query{Text: "needle", Limit: 2000})
	testkit.OK(t, err)
	testkit.Equal(t, len(hits), 1000)
}
