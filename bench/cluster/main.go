//go:build linux

// Cluster measures a step, turns a second and a takeover, on SQLite and on one to three nodes.
// It starts a PostgreSQL of its own, with the default settings.
//
//	go run ./bench/cluster
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/talaria/talaria/bench/kit"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/pgtest"
)

const turns, clients, steps = 3000, 64, 100

type bench struct {
	binary, dir string
	model       *llmtest.Server
	// asked has the time of each request of a turn with steps.
	asked chan time.Time
}

func main() { kit.Main(measure) }

func measure(ctx context.Context, binary, dir string) error {
	if !pgtest.Installed() {
		return errors.New("this needs PostgreSQL's initdb")
	}
	server, err := pgtest.Launch()
	if err != nil {
		return err
	}
	defer server.Remove()
	b := &bench{binary: binary, dir: dir, asked: make(chan time.Time, steps+1)}
	b.model = llmtest.StartUnchecked(b.reply)
	defer b.model.Close()
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = clients
	err = b.with(ctx, "", 1, b.speed)
	for n := 1; n <= 3 && err == nil; n++ {
		err = b.with(ctx, server.URL(), n, b.speed)
	}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		err = errors.Join(err, b.with(ctx, server.URL(), 1, func(ctx context.Context, url string, nodes []*kit.Gateway) error {
			return b.takeover(ctx, url, nodes[0], signal)
		}))
	}
	return err
}

func (b *bench) reply(r llmtest.Request) llmtest.Reply {
	body, command := string(r.Body), "echo step"
	done := strings.Count(body, `"role":"tool"`)
	if strings.Contains(body, "just-answer") {
		return llmtest.Text("answered")
	} else if b.asked <- time.Now(); strings.Contains(body, "hang-once") {
		command, done = "sleep 600", done*steps
	}
	if done == steps {
		return llmtest.Text("answered")
	}
	return llmtest.Calls(llmtest.Tool("terminal", "command", fmt.Sprint(command, " # ", done)))
}

// with starts nodes, each in a home of its own.
func (b *bench) with(ctx context.Context, url string, n int, use func(context.Context, string, []*kit.Gateway) error) error {
	var nodes []*kit.Gateway
	for range n {
		home, err := os.MkdirTemp(b.dir, "home")
		config := fmt.Sprintf("model: {provider: custom, default: bench, base_url: %q, context_length: 128000}\nagent: {max_turns: 200}\ndatabase: {url: %q}\n"+
			"auxiliary: {title_generation: {enabled: false}, background_review: {enabled: false}}\n", b.model.URL, url)
		if err := errors.Join(err, os.WriteFile(filepath.Join(home, "config.yaml"), []byte(config), 0o600)); err != nil {
			return err
		}
		g, err := kit.Serve(ctx, b.binary, home)
		if err != nil {
			return err
		}
		defer g.Kill()
		nodes = append(nodes, g)
	}
	return use(ctx, url, nodes)
}

func ask(ctx context.Context, g *kit.Gateway, text string) error {
	answer, err := g.Complete(ctx, fmt.Sprintf(`{"messages": [{"role": "user", "content": %q}]}`, text))
	if err == nil && !strings.Contains(answer, `"answered"`) {
		err = errors.New(answer)
	}
	return err
}

func (b *bench) speed(ctx context.Context, url string, nodes []*kit.Gateway) error {
	if err := ask(ctx, nodes[0], "work"); err != nil {
		return err
	}
	var gaps, alone []time.Duration
	for last := <-b.asked; len(b.asked) > 0; {
		next := <-b.asked
		gaps, last = append(gaps, next.Sub(last)), next
	}
	for i := range 50 {
		began := time.Now()
		if err := ask(ctx, nodes[i%len(nodes)], "just-answer"); err != nil {
			return err
		}
		alone = append(alone, time.Since(began))
	}
	var sent atomic.Int64
	var all sync.WaitGroup
	failures, began, before, stored := make([]error, clients), time.Now(), cpu(nodes), stored(ctx, url)
	for c := range clients {
		all.Go(func() {
			for failures[c] == nil && sent.Add(1) <= turns {
				failures[c] = ask(ctx, nodes[c%len(nodes)], "just-answer")
			}
		})
	}
	all.Wait()
	took, after, name := time.Since(began), cpu(nodes), cond.Pick(url == "", "SQLite", fmt.Sprint(len(nodes), " on PostgreSQL"))
	fmt.Printf("%-16s a step %.1f ms; a turn alone %.1f ms; %.0f turns a second; processor time for each: %.1f ms in the nodes, %.1f ms in all else; %d bytes of WAL; a node's peak %.0f MB\n",
		name, kit.Median(gaps).Seconds()*1000, kit.Median(alone).Seconds()*1000, turns/took.Seconds(), (after.nodes-before.nodes)/turns,
		(after.all-before.all-after.nodes+before.nodes)/turns, stored()/turns, kit.Megabytes(fmt.Sprint(nodes[0].Process.Pid), "VmHWM"))
	return errors.Join(failures...)
}

// stored returns what tells how much the database has logged from now on.
func stored(ctx context.Context, url string) func() int64 {
	position := func() (bytes int64) {
		if url == "" {
			return 0
		} else if conn, err := pgx.Connect(ctx, url); err == nil {
			defer conn.Close(ctx)
			_ = conn.QueryRow(ctx, "SELECT (pg_current_wal_lsn() - '0/0')::bigint").Scan(&bytes) // a 0 shows
		}
		return bytes
	}
	before := position()
	return func() int64 { return position() - before }
}

// busy is processor time so far, in milliseconds.
type busy struct{ nodes, all float64 }

func cpu(nodes []*kit.Gateway) (b busy) {
	sum := func(path string, fields ...int) (total float64) {
		text, _ := os.ReadFile(path)
		for _, i := range fields {
			ticks, _ := strconv.ParseFloat(strings.Fields(string(text))[i], 64)
			total += ticks * 10
		}
		return total
	}
	for _, g := range nodes {
		b.nodes += sum(fmt.Sprint("/proc/", g.Process.Pid, "/stat"), 13, 14)
	}
	b.all = sum("/proc/stat", 1, 2, 3, 6, 7)
	return b
}

// takeover times a turn from the end of its node to its next request from another.
func (b *bench) takeover(ctx context.Context, url string, first *kit.Gateway, signal syscall.Signal) error {
	go func() { _ = ask(ctx, first, "hang-once") }() // its node will not answer
	<-b.asked
	return b.with(ctx, url, 1, func(context.Context, string, []*kit.Gateway) error {
		began, err := time.Now(), first.Process.Signal(signal)
		select {
		case at := <-b.asked:
			fmt.Printf("takeover from a node that is %v: %.1f s\n", signal, at.Sub(began).Seconds())
		case <-time.After(time.Minute):
			err = errors.New("no node took the turn over")
		}
		return err
	})
}
