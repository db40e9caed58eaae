package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/mcp/mcptest"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/testkit"
)

const skill = `---
name: procedure-%[1]d
description: How to carry out procedure %[1]d, with its checks and its usual mistakes.
metadata:
  hermes:
    tags: [operations, checklist]
---
%s`

// liveIn gives a home 100,000 messages, 200 skills and 5 MCP servers, times the scale. It returns their settings.
func liveIn(ctx context.Context, home string, scale int) (config string, stop func(), err error) {
	config, stop = "mcp_servers:\n", func() {}
	for i := range 5 * scale {
		server, others := mcptest.Start(20), stop
		config, stop = config+fmt.Sprintf("  server%d: {url: %q}\n", i, server.URL), func() { server.Close(); others() }
	}
	for i := 0; i < 200*scale && err == nil; i++ {
		dir := filepath.Join(home, "skills", fmt.Sprint("area-", i%10), fmt.Sprint("procedure-", i))
		text := fmt.Appendf(nil, skill, i, strings.Repeat("Do the next step, and check what came of it.\n", 100))
		err = errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "SKILL.md"), text, 0o600))
	}
	return config, stop, errors.Join(err, converse(ctx, home, 1000*scale))
}

func converse(ctx context.Context, home string, sessions int) error {
	corpus, err := testkit.LoadCorpus(ctx)
	if err != nil {
		return err
	}
	db, err := store.Open(ctx, home, "")
	if err != nil {
		return err
	}
	for i := 0; i < sessions && err == nil; i++ {
		err = db.Put(ctx, store.Session{ID: store.NewID(time.Now()), Created: time.Now(), Updated: time.Now()}, corpus.Session(100))
	}
	return errors.Join(err, db.Index(ctx), db.Close())
}
