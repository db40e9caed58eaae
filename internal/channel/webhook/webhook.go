// Package webhook takes signed events from other services, and answers on GitHub if asked to.
package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/cond"
)

// Name is the platform's.
const Name = "webhook"

// Platform describes it.
func Platform() channel.Platform {
	return channel.Platform{
		Name: Name, Title: "Webhooks", Variables: []string{"WEBHOOK_ENABLED"},
		Guide: `Other services post events to a route, which "talaria webhook subscribe" makes.`,
		Open:  func(cfg channel.Config) (channel.Adapter, error) { return New(cfg) },
	}
}

// Adapter is the listener, and its routes.
type Adapter struct {
	home, address, secret string
	fixed                 map[string]json.RawMessage
	perMinute             int
	limiters              sync.Map // by route
	github
}

// New makes one.
func New(cfg channel.Config) (a *Adapter, err error) {
	a = &Adapter{home: cfg.Home, secret: cfg.Getenv("WEBHOOK_SECRET"), github: newGitHub(cfg)}
	if a.address, err = channel.ListenAddress(cfg.Getenv, "WEBHOOK", "8644"); err != nil {
		return nil, err
	} else if a.perMinute, err = strconv.Atoi(cmp.Or(cfg.Getenv("WEBHOOK_RATE_LIMIT"), "30")); err != nil || a.perMinute < 1 {
		return nil, errors.New("WEBHOOK_RATE_LIMIT is malformed: give the events that a route takes in a minute")
	} else if cfg.Decode("routes", &a.fixed) != nil {
		return nil, errors.New("platforms.webhook.extra.routes is malformed: give each route under its name")
	}
	return a, nil
}

func (a *Adapter) loopback() bool {
	host, _, _ := net.SplitHostPort(a.address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// URL is a route's, as seen from this machine.
func (a *Adapter) URL(route string) string {
	host, port, _ := net.SplitHostPort(a.address)
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port) + "/webhooks/" + route
}

// Whoami implements [channel.Adapter]. It checks the routes.
func (a *Adapter) Whoami(context.Context) (string, error) {
	if troubles := a.Troubles(); troubles != nil {
		return "", errors.New(strings.Join(troubles, "; "))
	}
	return "the listener at " + a.URL("NAME"), nil
}

// Troubles implements [channel.Reporter].
func (a *Adapter) Troubles() (all []string) {
	routes, err := a.Routes()
	if err != nil {
		all = append(all, err.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		if problem := routes[name].Problem; problem != "" {
			all = append(all, "the route "+name+": "+problem)
		}
	}
	return all
}

// Test posts a signed payload to a route, and returns the answer.
func (a *Adapter) Test(ctx context.Context, name, kind, payload string) (answer map[string]string, _ error) {
	routes, err := a.Routes()
	route, known := routes[name]
	if !known || route.Problem != "" {
		return nil, cmp.Or(err, cond.Pick(known, errors.New(route.Problem), Unknown(name)))
	}
	header := http.Header{"X-Hub-Signature-256": {"sha256=" + route.Sign([]byte(payload))}, "X-Github-Event": {cmp.Or(kind, append(route.Events, "test")[0])}}
	err = a.web.Call(ctx, http.MethodPost, a.URL(name), header, strings.NewReader(payload), &answer)
	if _, answered := errors.AsType[*channel.Failure](err); err != nil && !answered {
		err = fmt.Errorf("%w; is the gateway running?", err)
	}
	return answer, err
}
