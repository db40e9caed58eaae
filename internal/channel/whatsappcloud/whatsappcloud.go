// Package whatsappcloud connects the gateway to a business number on Meta's WhatsApp Cloud API.
package whatsappcloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/markdown"
)

const prefix = "WHATSAPP_CLOUD_"

// Platform describes the WhatsApp Cloud API.
func Platform() channel.Platform {
	return channel.Platform{
		Name: "whatsapp_cloud", Title: "WhatsApp Cloud", Open: open, Canonical: canonical,
		Variables: []string{prefix + "PHONE_NUMBER_ID", prefix + "ACCESS_TOKEN", prefix + "APP_SECRET", prefix + "VERIFY_TOKEN"},
		Guide: "At developers.facebook.com, make an app with the use case \"Connect with customers through WhatsApp\".\n" +
			"Use cases > Customize > API Setup shows the phone number id, and App settings > Basic the app secret.\n" +
			"Use a system user's access token, and make up the verify token. The webhook needs a public https:// address that leads to port 8090.",
		Who: "Your phone number with its country code, without spaces",
	}
}

type adapter struct {
	graph
	ledger                      ledger
	number, secret, verifyToken string
	listen, template, language  string

	// prefaced has the keys of long questions whose text has gone, and whose buttons have not.
	prefaced  sync.Map
	resending sync.Mutex
	// signed and missigned say what posts have come. Only the second means that the secret is wrong.
	signed, missigned atomic.Bool
}

func open(cfg channel.Config) (channel.Adapter, error) {
	get := func(name string) string { return strings.TrimSpace(cfg.Getenv(prefix + name)) }
	a := &adapter{
		graph:  graph{token: get("ACCESS_TOKEN")},
		ledger: ledger{memory: cfg.Memory},
		number: get("PHONE_NUMBER_ID"), secret: get("APP_SECRET"), verifyToken: get("VERIFY_TOKEN"),
		template: get("TEMPLATE"), language: cmp.Or(get("TEMPLATE_LANGUAGE"), "en_US"),
	}
	base, err := url.Parse(cmp.Or(cfg.Extra("base_url"), "https://graph.facebook.com"))
	version := cmp.Or(get("API_VERSION"), "v24.0")
	switch {
	case !digits(a.number):
		return nil, errors.New(prefix + "PHONE_NUMBER_ID is malformed: copy the id, not the phone number, from the app's API Setup page")
	case a.token == "":
		return nil, errors.New(prefix + "ACCESS_TOKEN is not set: make one for a system user in Meta's Business settings")
	case a.secret == "":
		return nil, errors.New(prefix + "APP_SECRET is not set, and without it anyone could post as you: copy it from App settings > Basic")
	case a.verifyToken == "":
		return nil, errors.New(prefix + "VERIFY_TOKEN is not set: make one up, and give Meta the same with the webhook's address")
	case version[0] != 'v' || !digits(strings.Replace(version[1:], ".", "", 1)):
		return nil, errors.New(prefix + "API_VERSION is malformed: write it as v24.0, or unset it")
	case err != nil || base.Host == "":
		return nil, errors.New("platforms.whatsapp_cloud.extra.base_url is malformed: write it as https://HOST, or remove it")
	}
	if a.listen, err = channel.ListenAddress(cfg.Getenv, prefix+"WEBHOOK", "8090"); err != nil {
		return nil, err
	}
	a.base = base.JoinPath(version)
	a.client = channel.Client{HTTP: &http.Client{Transport: cfg.HTTP.Transport, CheckRedirect: a.checkRedirect}, Explain: a.explain}
	return a, nil
}

func digits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// canonical reduces a phone number to its digits. Anything else stays, or another platform's id could pass for a number.
func canonical(id string) string {
	number, _ := strings.CutSuffix(id, "@s.whatsapp.net")
	if number = strings.NewReplacer("+", "", "-", "", " ", "", "(", "", ")", "", ".", "").Replace(number); digits(number) {
		return number
	}
	return id
}

func (*adapter) Traits() channel.Traits {
	return channel.Traits{Limit: 4096, Dialect: markdown.WhatsApp, MaxUpload: 100e6, Posted: true}
}

func (a *adapter) Whoami(ctx context.Context) (string, error) {
	var me struct {
		Name   string `json:"verified_name"`
		Number string `json:"display_phone_number"`
	}
	if err := a.call(ctx, http.MethodGet, a.number+"?fields=verified_name,display_phone_number", nil, &me); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s (%s)", me.Name, me.Number), nil
}

// Troubles implements [channel.Reporter].
func (a *adapter) Troubles() []string {
	all := a.ledger.troubles()
	if a.missigned.Load() && !a.signed.Load() {
		all = append(all, "whatsapp_cloud: every post to the webhook has had a wrong signature; check "+prefix+"APP_SECRET")
	}
	return all
}
