// Package feishu connects the gateway to Feishu, and to Lark, which is the same outside China.
package feishu

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/markdown"
)

// Platform describes Feishu.
func Platform() channel.Platform {
	return channel.Platform{
		Name: "feishu", Title: "Feishu", Variables: []string{"FEISHU_APP_ID", "FEISHU_APP_SECRET"}, Quiet: true, Open: open,
		Guide: "At https://open.feishu.cn/app, make a custom app with a bot, and copy its credentials. For Lark, first run: talaria config set FEISHU_DOMAIN lark",
		Who:   "Your open_id, which starts with ou_",
	}
}

type adapter struct {
	client           channel.Client
	token            channel.Token
	base, id, secret string
	noGroups         bool
	hook             *webhook // nil for the long connection
	// silence is how long a socket may go without a frame.
	silence time.Duration
	// quoteWait is how long a message waits for the one that it answers.
	quoteWait time.Duration
}

func open(cfg channel.Config) (channel.Adapter, error) {
	word := func(name string) string { return strings.ToLower(strings.TrimSpace(cfg.Getenv(name))) }
	a := &adapter{id: strings.TrimSpace(cfg.Getenv("FEISHU_APP_ID")), secret: strings.TrimSpace(cfg.Getenv("FEISHU_APP_SECRET"))}
	a.silence, a.quoteWait = 90*time.Second, 2*time.Second
	if a.id == "" || a.secret == "" {
		return nil, errors.New("set both FEISHU_APP_ID and FEISHU_APP_SECRET, from the app's Credentials & Basic Info")
	}
	switch word("FEISHU_DOMAIN") {
	case "", "feishu":
		a.base = "https://open.feishu.cn"
	case "lark":
		a.base = "https://open.larksuite.com"
	default:
		return nil, errors.New("FEISHU_DOMAIN must be feishu or lark; another server goes in platforms.feishu.extra.base_url")
	}
	a.base = cmp.Or(strings.TrimRight(cfg.Extra("base_url"), "/"), a.base)
	if u, err := url.Parse(a.base); err != nil || u.Host == "" {
		return nil, errors.New("platforms.feishu.extra.base_url is malformed: write it as https://HOST, or remove it")
	}
	switch word("FEISHU_GROUP_POLICY") {
	case "", "allowlist", "open": // who may speak is the gateway's to say
	case "disabled":
		a.noGroups = true
	default:
		return nil, errors.New("FEISHU_GROUP_POLICY must be allowlist, open or disabled")
	}
	switch word("FEISHU_CONNECTION_MODE") {
	case "", "websocket":
	case "webhook":
		var err error
		if a.hook, err = newWebhook(cfg.Getenv); err != nil {
			return nil, err
		}
	default:
		return nil, errors.New("FEISHU_CONNECTION_MODE must be websocket or webhook")
	}
	web := *cfg.HTTP // a redirect would carry the secret elsewhere
	web.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	a.client, a.token.Fetch = channel.Client{HTTP: &web, Explain: explain}, a.signIn
	return a, nil
}

// Traits has a limit that keeps a card under 30 KB. It is JSON within JSON, where a character can take seven bytes.
func (a *adapter) Traits() channel.Traits {
	return channel.Traits{Limit: 3800, Dialect: markdown.Source, Pace: 2 * time.Second, MaxUpload: 30 << 20, Posted: a.hook != nil}
}

type profile struct {
	Name string `json:"app_name"`
	ID   string `json:"open_id"`
}

func (a *adapter) profile(ctx context.Context) (profile, error) {
	var answer struct{ Bot profile }
	err := a.call(ctx, http.MethodGet, "/bot/v3/info", nil, &answer)
	return answer.Bot, err
}

func (a *adapter) Whoami(ctx context.Context) (string, error) {
	me, err := a.profile(ctx)
	return me.Name, err
}

func (a *adapter) Receive(ctx context.Context, host channel.Host) error {
	me, err := a.profile(ctx)
	if err != nil {
		return err
	}
	in := &inbox{adapter: a, host: host, me: me.ID, chats: loadChats(host)}
	if a.hook != nil {
		return in.serve(ctx)
	}
	return in.stream(ctx)
}
