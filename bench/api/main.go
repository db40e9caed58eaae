//go:build linux

// API measures many turns at once over the HTTP API, on a model that takes two seconds.
//
//	go run ./bench/api
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/bench/kit"
	"github.com/talaria/talaria/internal/llm/llmtest"
)

func main() { kit.Main(measure) }

func measure(ctx context.Context, binary, home string) error {
	model := llmtest.StartUnchecked(func(r llmtest.Request) llmtest.Reply {
		time.Sleep(2 * time.Second)
		_, rest, _ := strings.Cut(string(r.Body), "number-")
		return llmtest.Text("answer-" + rest[:4])
	})
	defer model.Close()
	config := fmt.Sprintf("model: {provider: custom, default: bench, base_url: %q, context_length: 128000}\n"+
		"auxiliary: {title_generation: {enabled: false}, background_review: {enabled: false}}\n", model.URL)
	if err := os.WriteFile(filepath.Join(home, "config.yaml"), []byte(config), 0o600); err != nil {
		return err
	}
	return errors.Join(crowd(ctx, binary, home, 300), crowd(ctx, binary, home, 1000))
}

// crowd starts a gateway, and sends it all the turns at once. Every other one is streamed.
func crowd(ctx context.Context, binary, home string, turns int) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	daemon, err := kit.Serve(ctx, binary, home)
	if err != nil {
		return err
	}
	defer daemon.Kill()
	var right atomic.Int64
	var all sync.WaitGroup
	began := time.Now()
	for n := range turns {
		all.Go(func() {
			if answer, err := ask(ctx, daemon, n); strings.HasPrefix(answer, fmt.Sprintf("answer-%04d\n", n)) && strings.Contains(answer, `"stop"`) {
				right.Add(1)
			} else {
				fmt.Println(answer, err)
			}
		})
	}
	all.Wait()
	fmt.Printf("%d turns at once: %d answered in %.1f s, with a peak of %.0f MB\n", turns, right.Load(), time.Since(began).Seconds(), kit.Megabytes(fmt.Sprint(daemon.Process.Pid), "VmHWM"))
	return nil
}

func ask(ctx context.Context, daemon *kit.Gateway, n int) (string, error) {
	body := fmt.Sprintf(`{"stream": %t, "messages": [{"role": "user", "content": "number-%04d"}]}`, n%2 == 0, n)
	answer, err := daemon.Complete(ctx, body)
	return joinPieces(answer), err
}

// joinPieces puts a streamed answer's text together, before the rest.
func joinPieces(answer string) string {
	var text strings.Builder
	for _, piece := range strings.Split(answer, `"content":"`)[1:] {
		piece, _, _ = strings.Cut(piece, `"`)
		text.WriteString(piece)
	}
	return text.String() + "\n" + answer
}
