// Package telegram connects the gateway to Telegram's Bot API.
//
// It uses net/http and not go-telegram/bot, which acknowledges an update before its handler
// has stored it, retries a failed poll out of sight, and holds each upload in memory.
package telegram

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/markdown"
)

const textLimit = 4096

type adapter struct {
	client
	hook *webhook // nil when polling
	// contested says that the last poll was cut short by another program's.
	contested atomic.Bool
}

// New makes the adapter, which is also an Editor, a Typist, an Uploader and a Downloader.
func New(cfg channel.Config) (channel.Adapter, error) {
	token := strings.TrimSpace(cfg.Getenv("TELEGRAM_BOT_TOKEN"))
	if token == "" {
		return nil, errors.New("TELEGRAM_BOT_TOKEN is not set: send /newbot to @BotFather in Telegram, and put the token in .env")
	}
	id, secret, _ := strings.Cut(token, ":")
	if _, err := strconv.ParseUint(id, 10, 64); err != nil || !urlSafe(secret) {
		return nil, errors.New("TELEGRAM_BOT_TOKEN is malformed: copy all of it from @BotFather, as in 123456789:AAE…")
	}
	base := cmp.Or(strings.TrimRight(cfg.Extra("base_url"), "/"), "https://api.telegram.org")
	if parseURL(base, "https", "http") == nil {
		return nil, errors.New("platforms.telegram.extra.base_url is malformed: write it as https://HOST, or remove it")
	}
	web, err := httpClient(cfg)
	if err != nil {
		return nil, err
	}
	hook, err := newWebhook(cfg)
	if err != nil {
		return nil, err
	}
	return &adapter{client: client{web, base, token}, hook: hook}, nil
}

func httpClient(cfg channel.Config) (*http.Client, error) {
	web := &http.Client{
		Transport: cmp.Or(cfg.HTTP, http.DefaultClient).Transport,
		// A redirect would carry the token elsewhere, in the Referer.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	address := cfg.Getenv("TELEGRAM_PROXY")
	if address == "" {
		return web, nil
	}
	proxy := parseURL(address, "http", "https", "socks5", "socks5h")
	if proxy == nil {
		return nil, errors.New("TELEGRAM_PROXY is malformed: write it as http://HOST:PORT or socks5://HOST:PORT")
	}
	transport, ok := web.Transport.(*http.Transport)
	if !ok {
		transport = http.DefaultTransport.(*http.Transport)
	}
	transport = transport.Clone()
	transport.Proxy, web.Transport = http.ProxyURL(proxy), transport
	return web, nil
}

// parseURL returns nil and no reason, since url.Parse's would quote any password.
func parseURL(address string, schemes ...string) *url.URL {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || !slices.Contains(schemes, u.Scheme) {
		return nil
	}
	return u
}

func urlSafe(word string) bool {
	return word != "" && strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-") == ""
}

func (a *adapter) Traits() channel.Traits {
	return channel.Traits{Limit: textLimit, Dialect: markdown.TelegramHTML, Pace: time.Second, MaxUpload: 50 << 20, Posted: a.hook != nil}
}

func (a *adapter) Whoami(ctx context.Context) (string, error) {
	var me peer
	if err := a.call(ctx, "getMe", nil, &me); err != nil {
		return "", err
	}
	return "@" + me.Username, nil
}

// Platform describes Telegram.
func Platform() channel.Platform {
	return channel.Platform{
		Name: "telegram", Title: "Telegram", Variables: []string{"TELEGRAM_BOT_TOKEN"}, Open: New,
		Guide: "In Telegram, send /newbot to @BotFather. It answers with a token.", Who: "Your user id, which is a number",
	}
}
