package talaria_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/testkit"
)

// drifter talks and calls at random, and checks each request that it gets.
type drifter struct {
	t       *testing.T
	random  *rand.Rand
	request string
	last    core.Request
}

func (d *drifter) Generate(_ context.Context, req core.Request, _ func(core.Delta)) (reply core.Message, _ error) {
	say := func(most int) core.Part {
		return core.Part{Kind: core.PartText, Text: strings.Repeat("word ", 1+d.random.IntN(most))}
	}
	if req.Tools == nil {
		if d.random.IntN(4) == 0 {
			return reply, errors.New("down")
		}
		return core.Message{Parts: []core.Part{say(300)}}, nil
	}
	d.last = req
	if req.Tokens() > 16_000 {
		d.t.Errorf("a request has %d tokens", req.Tokens())
	}
	if !slices.ContainsFunc(req.Messages, func(m core.Message) bool { return m.Role == core.RoleUser && m.Text() == d.request }) {
		d.t.Errorf("the request %.20q is gone", d.request)
	}
	for i, m := range req.Messages {
		var calls []core.Call
		if i > 0 {
			calls = req.Messages[i-1].Calls()
		}
		if !slices.EqualFunc(calls, m.Results, func(c core.Call, r core.Result) bool { return c.ID == r.Call }) {
			d.t.Errorf("message %d parts a call from its result", m.Seq)
		}
	}
	if d.random.IntN(15) == 0 && req.Tokens() > 9000 {
		return reply, core.ErrOverflow
	}
	reply.Parts = []core.Part{say(200)}
	for range d.random.IntN(4) {
		call := core.Call{Name: "noise", Args: fmt.Sprintf(`{"path":"%d"}`, d.random.IntN(12_000))}
		reply.Parts = append(reply.Parts, core.Part{Kind: core.PartCall, Call: &call})
	}
	return reply, nil
}

// A2, D8
func TestCompactionKeepsEveryRequestValidAndIsTheSameAfterAReload(t *testing.T) {
	noise := tool("noise", alone, func(_ context.Context, size string) (string, error) {
		n, err := strconv.Atoi(size)
		return strings.Repeat("n", n), err
	})
	for seed := range uint64(3) {
		d, saved := &drifter{t: t, random: rand.New(rand.NewPCG(seed, 0))}, 0
		f := open(t, talaria.Options{
			Model: d, ContextWindow: 16_000, Tools: []core.Tool{noise},
			BeforeCompaction: func(_ context.Context, _ string, leaving []core.Message) { saved += len(leaving) },
		})
		for turn := range 25 {
			before := d.last
			d.request = fmt.Sprint(turn, strings.Repeat(" please", d.random.IntN(400)))
			compacted := false
			outcome := finish(f, f.run(d.request), func(core.Compaction) { compacted = true })
			testkit.OK(t, outcome.Err())
			// Each Run loads the session afresh, from its newest checkpoint.
			if !compacted && before.Messages != nil {
				testkit.Equal(t, d.last.Messages[:len(before.Messages)], before.Messages)
			}
			if op := []core.Op{core.Rewind{}, core.Compact{}, nil, nil, nil, nil}[d.random.IntN(6)]; op != nil {
				f.submit(ann, op)
				d.last = core.Request{}
			}
		}
		if saved == 0 {
			t.Error("nothing was summarised")
		}
	}
}

func TestSideTaskUsesTheProgramsModelAndIsCounted(t *testing.T) {
	f := open(t, talaria.Options{})
	model, err := f.Auxiliary(t.Context(), f.id, "vision")
	testkit.OK(t, err)
	_, err = model.Generate(t.Context(), core.Request{Messages: []core.Message{{}}}, func(core.Delta) {})
	testkit.OK(t, err)
	totals, err := f.Usage(t.Context(), talaria.UsageQuery{Session: f.id, By: "task"})
	testkit.OK(t, err)
	testkit.Equal(t, totals, []talaria.UsageTotal{{Group: "vision", Calls: 1, Unpriced: 1}})
}
