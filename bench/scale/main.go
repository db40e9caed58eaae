// Scale measures what a long history costs: search, listing, resuming, late steps and bytes.
//
//	go run ./bench/scale [-messages 100000,1000000]
//
// See docs/performance.md for the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/spend"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/testkit"
)

const perSession, samples = 100, 100

func main() {
	log.SetFlags(0)
	sizes := flag.String("messages", "100000,1000000", "the sizes to measure at, smallest first")
	flag.Parse()
	if err := run(context.Background(), strings.Split(*sizes, ",")); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, sizes []string) error {
	dir, err := os.MkdirTemp("", "talaria-scale")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	h := &home{dir: dir, random: rand.New(rand.NewPCG(2, 2))}
	if h.corpus, err = testkit.LoadCorpus(ctx); err != nil {
		return err
	}
	for _, size := range sizes {
		messages, err := strconv.Atoi(size)
		if err == nil {
			err = h.grow(ctx, messages)
		}
		if err == nil {
			err = h.measure(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type home struct {
	dir    string
	corpus *testkit.Corpus
	random *rand.Rand
	ids    []string
	// texts has one message of each session, to draw queries from.
	texts []string
}

func (h *home) grow(ctx context.Context, messages int) error {
	db, err := store.Open(ctx, h.dir, "")
	if err != nil {
		return err
	}
	for err == nil && len(h.ids)*perSession < messages {
		err = h.addSession(ctx, db)
	}
	began := time.Now()
	if err := errors.Join(err, db.Index(ctx), db.Close()); err != nil {
		return err
	}
	var size int64
	for _, name := range []string{store.File, store.IndexFile} {
		if info, err := os.Stat(filepath.Join(h.dir, name)); err == nil {
			size += info.Size()
		}
	}
	fmt.Printf("\n%d messages, %d MB of text; indexing the new ones took %v\n", messages, h.corpus.Bytes/1e6, time.Since(began).Round(time.Second))
	fmt.Printf("%-28s %.2f\n%-28s %9s %9s\n", "bytes per byte of text", float64(size)/float64(h.corpus.Bytes), "", "median", "95th")
	return nil
}

// addSession stores a log, and the rows that its calls would have left.
func (h *home) addSession(ctx context.Context, db *store.Store) error {
	entries, now := h.corpus.Session(perSession), time.Now()
	id := store.NewID(now)
	h.ids, h.texts = append(h.ids, id), append(h.texts, entries[5+6*h.random.IntN(perSession/4)].Body.(core.Message).Text())
	for _, e := range entries {
		if m, _ := e.Body.(core.Message); m.Role == core.RoleAssistant {
			_ = db.Record(ctx, spend.Call{Scope: spend.Scope{Session: id, Turn: e.Seq, Source: "cli"}, Usage: m.Usage, Time: now, Model: m.Model, Priced: true})
		}
	}
	return db.Put(ctx, store.Session{ID: id, Title: store.FirstWords(h.texts[len(h.texts)-1]), Created: now, Updated: now}, entries)
}

// words draws so many neighbouring words of at least a length from a stored message.
func (h *home) words(n, length int) []string {
	for {
		all := strings.FieldsFunc(h.texts[h.random.IntN(len(h.texts))], func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if len(all) >= n {
			if some := all[h.random.IntN(len(all)-n+1):][:n]; len(some[0]) >= length {
				return some
			}
		}
	}
}

func (h *home) measure(ctx context.Context) error {
	model := &stepper{}
	rt, err := talaria.Open(ctx, talaria.Options{Home: h.dir, Model: model, MaxTurns: 2000, ContextWindow: 10_000_000, Tools: []core.Tool{nothing}})
	if err != nil {
		return err
	}
	defer rt.Close()
	var searches []time.Duration
	for _, kind := range []struct {
		name  string
		query func() string
	}{
		{"a word", func() string { return h.words(1, 1)[0] }},
		{"three words", func() string { return h.words(1, 4)[0] + " " + strings.Join(h.words(2, 1), " ") }},
		{"a phrase", func() string { return `"` + strings.Join(h.words(3, 1), " ") + `"` }},
		{"a prefix", func() string { return h.words(1, 6)[0][:4] + "*" }},
		{"a substring", func() string { return h.words(1, 7)[0][1:6] }},
		{"an absent word", func() string { return h.words(1, 4)[0] + "zq" }},
	} {
		searches = append(searches, sample("search: "+kind.name, &err, func() error {
			_, err := rt.Search(ctx, talaria.Query{Text: kind.query(), Context: 1})
			return err
		})...)
	}
	report("search: all of these", searches)
	sample("list", &err, func() error { _, err := rt.List(ctx, talaria.Filter{}); return err })
	sample("resume and answer", &err, func() error { return turn(ctx, rt, h.ids[h.random.IntN(len(h.ids))]) })
	if err != nil {
		return err
	}

	id, err := rt.Create(ctx, talaria.SessionOptions{})
	if model.steps = 1020; err == nil {
		model.times = nil
		err = turn(ctx, rt, id)
	}
	for _, at := range []int{10, 1000} {
		var steps []time.Duration
		for i := at - 9; i < at+10 && err == nil; i++ {
			steps = append(steps, model.times[i+1].Sub(model.times[i]))
		}
		report(fmt.Sprint("step ", at), steps)
	}
	return err
}

func turn(ctx context.Context, rt *talaria.Runtime, id string) error {
	var outcome core.Outcome
	for ev, err := range rt.Run(ctx, id, core.Input{Op: core.Say{Text: "go on"}}) {
		if err != nil {
			return err
		}
		outcome.Observe(ev)
	}
	return outcome.Err()
}

var nothing = talaria.NewTool("nothing", "Does nothing.", nil,
	func(_ context.Context, inv core.Invocation, _ struct{}) (core.Output, error) {
		return core.Output{Text: inv.Call}, nil
	})

// stepper is a model that makes a number of calls, and notes when it is asked.
type stepper struct {
	steps int
	times []time.Time
}

func (s *stepper) Generate(context.Context, core.Request, func(core.Delta)) (core.Message, error) {
	if s.times = append(s.times, time.Now()); len(s.times) > s.steps {
		return core.Message{Parts: []core.Part{{Kind: core.PartText, Text: "Done."}}}, nil
	}
	return core.Message{Parts: []core.Part{{Kind: core.PartCall, Call: &core.Call{Name: "nothing"}}}}, nil
}

func sample(name string, failure *error, do func() error) (times []time.Duration) {
	for i := 0; i < samples && *failure == nil; i++ {
		began := time.Now()
		*failure = do()
		times = append(times, time.Since(began))
	}
	report(name, times)
	return times
}

func report(name string, times []time.Duration) {
	if slices.Sort(times); len(times) > 0 {
		fmt.Printf("%-28s %6.1f ms %6.1f ms\n", name, times[len(times)/2].Seconds()*1000, times[len(times)*95/100].Seconds()*1000)
	}
}
