// Package slack connects the gateway to Slack, by Socket Mode and the Web API.
//
// It does without slack-go, whose socket client reconnects and backs off by itself and
// hides heartbeats, where the gateway must do the first and see the second.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/markdown"
)

type adapter struct {
	http               *http.Client
	base               *url.URL
	botToken, appToken string
	// silence is how long a socket may say nothing before it counts as dead.
	silence  time.Duration
	maxFrame int64
}

// New makes an adapter from SLACK_BOT_TOKEN, SLACK_APP_TOKEN and extra.base_url.
func New(c channel.Config) (channel.Adapter, error) {
	bot, botErr := token(c, "SLACK_BOT_TOKEN", "xoxb-", "install the app and copy its Bot User OAuth Token from OAuth & Permissions")
	app, appErr := token(c, "SLACK_APP_TOKEN", "xapp-", "generate an App-Level Token with the scope connections:write in Basic Information")
	if err := errors.Join(botErr, appErr); err != nil {
		return nil, err
	}
	base, err := url.Parse(cmp.Or(c.Extra("base_url"), "https://slack.com/api"))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("platforms.slack.extra.base_url is no web address: remove it, or give one like https://slack.com/api")
	}
	return &adapter{http: cmp.Or(c.HTTP, http.DefaultClient), base: base, botToken: bot, appToken: app, silence: 30 * time.Second, maxFrame: maxAnswer}, nil
}

func token(c channel.Config, name, prefix, fix string) (string, error) {
	value := strings.TrimSpace(c.Getenv(name))
	if value == "" {
		return "", fmt.Errorf("%s is not set: at https://api.slack.com/apps, %s", name, fix)
	}
	if !strings.HasPrefix(value, prefix) || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must be one word that starts with %s: at https://api.slack.com/apps, %s", name, prefix, fix)
	}
	return value, nil
}

func (*adapter) Traits() channel.Traits {
	return channel.Traits{
		// Escaping can make plain text five times as long, and Slack refuses blocks of over about 13,000 characters in all.
		Limit:     2500,
		Dialect:   markdown.Slack,
		Pace:      1500 * time.Millisecond, // chat.update allows about 50 calls a minute
		MaxUpload: 1 << 30,
	}
}

// identity is the answer of auth.test.
type identity struct {
	Name string `json:"user"`
	Team string `json:"team"`
	User string `json:"user_id"`
	Bot  string `json:"bot_id"`
}

func (a *adapter) Whoami(ctx context.Context) (string, error) {
	var self identity
	if err := a.call(ctx, "auth.test", nil, &self); err != nil {
		return "", err
	}
	return "@" + self.Name + " in " + self.Team, nil
}

// Thread needs no call: a thread is named after its first post. Slash commands and presses are no posts, and have none.
func (*adapter) Thread(_ context.Context, m channel.Message) (channel.Address, error) {
	if m.Thread == "" && !m.Direct && !instant(m.ID).IsZero() {
		m.Thread = m.ID
	}
	return m.Address, nil
}

// Platform describes Slack.
func Platform() channel.Platform {
	return channel.Platform{
		Name: "slack", Title: "Slack", Variables: []string{"SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"}, Quiet: true, Open: New,
		Guide: "At https://api.slack.com/apps make an app from what \"talaria slack manifest\" prints, and install it: that gives the bot token (xoxb-).\n" +
			"Under Basic Information, make an app-level token (xapp-) with connections:write.",
		Who: "Your member id (Copy member ID, in your profile)",
	}
}
