// Dashboard measures how soon Chromium has drawn a long session, and the list of many.
//
//	go run ./bench/dashboard -modules DIR   (the node_modules that has playwright-core)
package main

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/talaria/talaria/bench/kit"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/testkit"
)

const (
	messages = 5000
	sessions = 10_000
)

//go:embed open.mjs
var script string

var modules = flag.String("modules", os.Getenv("TALARIA_TEST_NODE_MODULES"), "the node_modules that has playwright-core")

func main() { kit.Main(measure) }

func measure(ctx context.Context, binary, home string) error {
	if *modules == "" {
		return errors.New("give -modules a node_modules folder that has playwright-core")
	}
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		return err
	}
	model := llmtest.Start(llmtest.InOrder(llmtest.Text("Hello.")))
	defer model.Close()
	config := "model: {provider: custom, default: bench, base_url: '" + model.URL + "', context_length: 1000000}\n" +
		"auxiliary: {title_generation: {enabled: false}, background_review: {enabled: false}}\n"
	if err := errors.Join(os.WriteFile(filepath.Join(home, "config.yaml"), []byte(config), 0o600), fill(ctx, home)); err != nil {
		return err
	}
	server := exec.CommandContext(ctx, binary, "dashboard", "--port", "0", "--no-open")
	server.Dir, server.Env = home, kit.Env(home)
	out, err := server.StdoutPipe()
	if err = errors.Join(err, server.Start()); err != nil {
		return err
	}
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		return fmt.Errorf("the dashboard printed no link: %w", err)
	}
	_, link, _ := strings.Cut(strings.TrimSpace(line), "once: ")
	fmt.Printf("%d sessions, one of them with %d messages\n", sessions, messages)
	browser := exec.CommandContext(ctx, "node", "--input-type=module", "-e", script, *modules, chromium, link, "/", "/chat/long", "/chat/long?at=2000", "/sessions")
	browser.Env, browser.Stdout, browser.Stderr = kit.Env(home), os.Stdout, os.Stderr
	return browser.Run()
}

func fill(ctx context.Context, home string) error {
	corpus, err := testkit.LoadCorpus(ctx)
	if err != nil {
		return err
	}
	db, err := store.Open(ctx, home, "")
	if err != nil {
		return err
	}
	defer db.Close()
	now := time.Now()
	err = db.Put(ctx, store.Session{ID: "long", Title: "A long session", Created: now, Updated: now}, corpus.Session(messages))
	for i := 1; i < sessions && err == nil; i++ {
		then := now.Add(-time.Duration(i) * time.Hour)
		err = db.Put(ctx, store.Session{ID: store.NewID(then), Title: fmt.Sprint("Session ", i), Created: then, Updated: then}, corpus.Session(4))
	}
	return errors.Join(err, db.Index(ctx))
}
