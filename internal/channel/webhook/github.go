package webhook

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/markdown"
)

// ownMark ends our comments, unseen.
const ownMark = "<!-- talaria -->"

// github comments on an issue or a pull request. Its chats are named OWNER/REPO#NUMBER.
type github struct {
	web         channel.Client
	base, token string
}

func newGitHub(cfg channel.Config) github {
	explain := func(f *channel.Failure) {
		if f.Status == http.StatusForbidden && (f.Header.Get("Retry-After") != "" || f.Header.Get("X-Ratelimit-Remaining") == "0") {
			f.Kind = &channel.Throttled{After: time.Minute, Everywhere: true}
		}
	}
	return github{
		channel.Client{HTTP: cfg.HTTP, Explain: explain}, cmp.Or(cfg.Extra("github_api_url"), "https://api.github.com"),
		cmp.Or(cfg.Getenv("GITHUB_TOKEN"), cfg.Getenv("GH_TOKEN")),
	}
}

// Traits implements [channel.Adapter].
func (github) Traits() channel.Traits {
	return channel.Traits{Limit: 65_000, Dialect: markdown.Source, NoButtons: true, Posted: true}
}

// Send implements [channel.Adapter].
func (g github) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	place := regexp.MustCompile(`^([\w-]+/\.*[\w-][\w.-]*)#(\d+)$`).FindStringSubmatch(out.Chat)
	if place == nil {
		return "", fmt.Errorf("%w: %.100q is no OWNER/REPO#NUMBER", channel.ErrRefused, out.Chat)
	}
	token := g.token
	if token == "" {
		printed, err := exec.CommandContext(ctx, "gh", "auth", "token").Output()
		if token = strings.TrimSpace(string(printed)); err != nil {
			return "", fmt.Errorf("a comment needs GITHUB_TOKEN, or a gh that is logged in: %w", err)
		}
	}
	var comment struct{ ID int64 }
	address := g.base + "/repos/" + place[1] + "/issues/" + place[2] + "/comments"
	err := g.web.Call(ctx, http.MethodPost, address, channel.Bearer(token), map[string]string{"body": out.Text + "\n\n" + ownMark}, &comment)
	return fmt.Sprint(comment.ID), err
}
