//go:build linux

// Gateway measures the daemon against a Telegram stand-in and a model that answers at once:
// its memory while idle and over many turns, and many jobs that are due together.
//
//	go run ./bench/gateway [-turns N] [-jobs N]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria/bench/kit"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/channel/telegram/telegramtest"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/llm/llmtest"
)

const chats = 100

var (
	turns = flag.Int("turns", 20_000, "how many messages to send")
	jobs  = flag.Int("jobs", 1000, "how many jobs are due at once")
)

type bench struct {
	*telegramtest.Server
	home, pid string

	mu       sync.Mutex
	requests int
	firstJob time.Time
	ran      map[string]int
}

func main() { kit.Main(measure) }

func measure(ctx context.Context, binary, home string) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	b := &bench{Server: telegramtest.Start(), home: home, ran: map[string]int{}}
	defer b.Close()
	model := llmtest.StartUnchecked(b.reply)
	defer model.Close()
	config := fmt.Sprintf("model: {provider: custom, default: bench, base_url: %q, context_length: 128000}\nplatforms: {telegram: {extra: {base_url: %q}}}\n"+
		"auxiliary: {title_generation: {enabled: false}, background_review: {enabled: false}}\n", model.URL, b.URL())
	var users []string
	for i := range chats {
		users = append(users, b.User(i+1))
	}
	env := b.Env() + "\nTELEGRAM_ALLOWED_USERS=" + strings.Join(users, ",")
	daemon := exec.CommandContext(ctx, binary, "gateway", "run")
	daemon.Env = kit.Env(home)
	if err := errors.Join(b.write("config.yaml", config), b.write(".env", env), daemon.Start()); err != nil {
		return err
	}
	defer func() { cancel(); _ = daemon.Wait() }() // it is killed
	b.pid = fmt.Sprint(daemon.Process.Pid)
	for _, seconds := range []int{4, 8, 12} { // it rests after five
		time.Sleep(4 * time.Second)
		fmt.Printf("Idle for %d s: %.1f MB, %.1f anonymous, %d model calls\n",
			seconds, kit.Megabytes(b.pid, "VmRSS"), kit.Megabytes(b.pid, "RssAnon"), b.count(func() int { return b.requests }))
	}
	return errors.Join(b.chat(ctx), b.schedule(ctx))
}

func (b *bench) write(name, text string) error {
	path := filepath.Join(b.home, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
}

func (b *bench) count(read func() int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return read()
}

func (b *bench) reply(r llmtest.Request) llmtest.Reply {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, rest, isJob := strings.Cut(string(r.Body), "job-number-"); isJob {
		if b.ran[rest[:6]]++; b.firstJob.IsZero() {
			b.firstJob = r.Time
		}
	}
	b.requests++
	return llmtest.Text("Done.")
}

// chat has every chat send a message and wait for its answer, and begin a new session every 20 turns.
func (b *bench) chat(ctx context.Context) error {
	began, shown, rounds := time.Now(), 0, *turns/chats
	round := func(text string) {
		for i := range chats {
			b.Say(channeltest.Said{Address: b.Direct(i + 1), User: i + 1, Text: text})
		}
		shown++
		for i := range chats {
			for len(b.Shown(b.Direct(i+1).Chat)) < shown && keyed.Sleep(ctx, 5*time.Millisecond) { //nolint:revive // the condition waits
			}
		}
	}
	for n := 1; n <= rounds && ctx.Err() == nil; n++ {
		if round("hello"); n%20 == 0 {
			round("/new")
		}
		if n%max(rounds/5, 1) == 0 {
			fmt.Printf("After %d turns: %.1f MB, %.0f turns a second\n", n*chats, kit.Megabytes(b.pid, "VmRSS"), float64(max(rounds/5, 1)*chats)/time.Since(began).Seconds())
			began = time.Now()
		}
	}
	return ctx.Err()
}

func (b *bench) schedule(ctx context.Context) error {
	due := time.Now().Add(3 * time.Second).Truncate(time.Second)
	all := make([]string, *jobs)
	for i := range all {
		all[i] = fmt.Sprintf(`{"id": "j%d", "prompt": "job-number-%06[1]d", "schedule": {"kind": "once", "run_at": %q}}`, i, due.Format(time.RFC3339))
	}
	if err := b.write("cron/jobs.json", `{"jobs": [`+strings.Join(all, ",")+"]}"); err != nil {
		return err
	}
	before := b.count(func() int { return b.requests })
	for b.count(func() int { return len(b.ran) }) < *jobs {
		if !keyed.Sleep(ctx, 10*time.Millisecond) {
			return ctx.Err()
		}
	}
	took := time.Since(due)
	time.Sleep(3 * time.Second) // for any that would run twice
	fmt.Printf("%d jobs due at once: %d runs, the first after %v and the last after %v; peak %.1f MB\n", *jobs, b.count(func() int { return b.requests })-before,
		b.firstJob.Sub(due).Round(time.Millisecond), took.Round(100*time.Millisecond), kit.Megabytes(b.pid, "VmHWM"))
	return nil
}
