//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/bench/kit"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/channel/telegram/telegramtest"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/llm/llmtest"
)

// The counts of chats, of kinds of turn and of turns between two /new have no common factor, so every mix comes up.
const (
	chats    = 7
	newEvery = 11
	jobs     = 3 // each runs once a minute
	patience = time.Minute
)

type load struct {
	telegram *telegramtest.Server
	provider *llmtest.Server
	gateway  *kit.Gateway
	model    model
	turns    int
}

func startLoad(ctx context.Context, binary, home string) (*load, error) {
	l := &load{telegram: telegramtest.Start(), model: model{asked: map[string]int{}}}
	l.provider = llmtest.StartUnchecked(l.model.reply)
	err := l.configure(home)
	if err == nil {
		l.gateway, err = kit.Serve(ctx, binary, home)
	}
	for began := time.Now(); err == nil && time.Since(began) < patience; time.Sleep(100 * time.Millisecond) {
		if _, unready := take(l.gateway.Process.Pid, home); unready == nil {
			break
		}
	}
	return l, err
}

func (l *load) stop() {
	l.gateway.Kill()
	l.provider.Close()
	l.telegram.Close()
}

func (l *load) configure(home string) error {
	self, err := os.Executable()
	var users, schedule []string
	for i := range chats {
		users = append(users, l.telegram.User(i+1))
	}
	for i := range jobs {
		schedule = append(schedule, fmt.Sprintf(`{"id": "j%d", "prompt": "task:job", "schedule": "* * * * *", "deliver": "telegram:%s"}`, i, l.telegram.Direct(chats+1).Chat))
	}
	for name, text := range map[string]string{
		"config.yaml": fmt.Sprintf("model: {provider: custom, default: bench, base_url: %q, context_length: 128000}\n"+
			"platforms: {telegram: {extra: {base_url: %q}}}\nmcp_servers: {soak: {command: %q, args: [%s]}}\n", l.provider.URL, l.telegram.URL(), self, mcpArgument),
		".env":           l.telegram.Env() + "\nTELEGRAM_ALLOWED_USERS=" + strings.Join(users, ","),
		"cron/jobs.json": `{"jobs": [` + strings.Join(schedule, ",") + "]}",
	} {
		path := filepath.Join(home, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}
	return err
}

// turn sends the next message, every fifth through the API, and waits for the proof that its task was done.
func (l *load) turn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	l.turns++
	chat, text := l.turns%chats+1, "task:"+[]string{"talk", "shell", "mcp", "delegate"}[l.turns%4]
	if l.turns%5 == 0 {
		answer, err := l.gateway.Complete(ctx, fmt.Sprintf(`{"messages": [{"role": "user", "content": "%s %d"}]}`, text, l.turns))
		if err == nil && !strings.Contains(answer, proof) {
			err = fmt.Errorf("the API answered %s with %s", text, answer)
		}
		return err
	}
	if l.turns%newEvery == 0 {
		if err := l.say(ctx, chat, "/new", ""); err != nil {
			return err
		}
	}
	return l.say(ctx, chat, text, proof)
}

func (l *load) say(ctx context.Context, chat int, text, want string) error {
	to := l.telegram.Direct(chat)
	before := len(l.telegram.Shown(to.Chat))
	l.telegram.Say(channeltest.Said{Address: to, User: chat, Text: text})
	for {
		shown := l.telegram.Shown(to.Chat)[before:]
		if slices.ContainsFunc(shown, func(s channeltest.Shown) bool { return strings.Contains(s.Text, want) }) {
			return nil
		} else if !keyed.Sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("turn %d: %s was answered with %v", l.turns, text, shown)
		}
	}
}
