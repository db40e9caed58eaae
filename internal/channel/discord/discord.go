// Package discord connects the gateway to Discord.
//
// It does without discordgo, which reconnects by itself, counts an event as received before it is
// handled, keeps its endpoints in globals and has no enforce_nonce: each would break the contract.
package discord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/markdown"
)

const (
	defaultURL = "https://discord.com/api/v10"
	textLimit  = 2000
	tokenFix   = "copy it from Bot > Reset Token at https://discord.com/developers/applications"
)

type adapter struct {
	http        *http.Client
	base, token string
	autoThread  bool
	noThreads   []string
	maxFrame    int64

	receiving sync.Mutex // held by Receive, for inbox
	inbox     *inbox
}

// New makes the adapter. It is also an Editor, Typist, Uploader, Downloader and Threader.
func New(c channel.Config) (channel.Adapter, error) {
	a := &adapter{
		http:  cmp.Or(c.HTTP, http.DefaultClient),
		base:  strings.TrimRight(cmp.Or(c.Extra("base_url"), defaultURL), "/"),
		token: strings.TrimPrefix(strings.TrimSpace(c.Getenv("DISCORD_BOT_TOKEN")), "Bot "),

		maxFrame: maxPayload,
	}
	if a.token == "" {
		return nil, errors.New("DISCORD_BOT_TOKEN is not set: " + tokenFix)
	}
	if strings.Count(a.token, ".") != 2 || strings.ContainsFunc(a.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("DISCORD_BOT_TOKEN is not a bot token, which has three parts joined by dots: " + tokenFix)
	}
	if u, err := url.Parse(a.base); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("platforms.discord.extra.base_url is not an http or https URL: remove it to use " + defaultURL)
	}
	switch value := c.Getenv("DISCORD_AUTO_THREAD"); strings.ToLower(value) {
	case "", "true", "1", "yes", "on":
		a.autoThread = true
	case "false", "0", "no", "off":
	default:
		return nil, fmt.Errorf("DISCORD_AUTO_THREAD is %q: set it to true or false", value)
	}
	a.noThreads = strings.FieldsFunc(c.Getenv("DISCORD_NO_THREAD_CHANNELS"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, id := range a.noThreads {
		if !isID(id) {
			return nil, fmt.Errorf("DISCORD_NO_THREAD_CHANNELS has %q: list channel ids, which Copy Channel ID gives in Developer Mode", id)
		}
	}
	return a, nil
}

func (a *adapter) Traits() channel.Traits {
	// A channel takes about five writes in five seconds. The pace leaves room for sends.
	return channel.Traits{Limit: textLimit, Dialect: markdown.Discord, Pace: 1500 * time.Millisecond, MaxUpload: 10 << 20}
}

func (a *adapter) Whoami(ctx context.Context) (string, error) {
	var me user
	err := a.call(ctx, http.MethodGet, "/users/@me", nil, &me)
	return me.Username, err
}

// Platform describes Discord.
func Platform() channel.Platform {
	return channel.Platform{
		Name: "discord", Title: "Discord", Variables: []string{"DISCORD_BOT_TOKEN"}, Quiet: true, Open: New,
		Guide: "At https://discord.com/developers/applications make an application. Under Bot, switch on Message Content Intent and reset the token.\n" +
			"Under Installation, add it to your server with the scopes bot and applications.commands.",
		Who: "Your user id (Copy User ID, in Developer Mode)",
	}
}
