// Package browser has the tools that drive a real Chromium.
package browser

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/guard"
)

// Options is the browser section of the settings.
type Options struct {
	// CDPURL names a running browser to use in place of one of our own.
	CDPURL            string        `yaml:"cdp_url"`
	InactivityTimeout time.Duration `yaml:"inactivity_timeout" min:"1"`
	CommandTimeout    time.Duration `yaml:"command_timeout" min:"1"`
	AllowPrivate      bool          `yaml:"allow_private_urls"`
	DialogPolicy      string        `yaml:"dialog_policy" oneof:"must_respond auto_dismiss auto_accept"`
}

// Defaults returns the options of an empty section.
func Defaults() Options {
	return Options{InactivityTimeout: 2 * time.Minute, CommandTimeout: 30 * time.Second, DialogPolicy: "must_respond"}
}

// Browser gives each session a tab of its own, in a Chromium that runs only while there are tabs.
type Browser struct {
	Options
	Getenv func(string) string
	// Env returns Chromium's environment, which should hold no secrets.
	Env func() []string
	// Save stores a screenshot where it can be sent from.
	Save func(session, name string, data []byte) (path string, err error)
	// Look shows or describes a picture to the model.
	Look func(ctx context.Context, inv core.Invocation, image core.Image, question string) (core.Output, error)

	dialer guard.Dialer // tests stub its network

	mu     sync.Mutex
	conn   *conn
	leases map[string]*lease
	closed bool
}

// lease is a session's hold on a tab.
type lease struct {
	*tab
	users int
	idle  *time.Timer
}

var errNoPage = errors.New("no page is open, or it was closed for being idle; call browser_navigate")

func (b *Browser) endpoint() string { return cmp.Or(b.Getenv("BROWSER_CDP_URL"), b.CDPURL) }

// acquire returns the session's tab, which is not idle until it is put back.
func (b *Browser) acquire(ctx context.Context, session string, create bool) (*lease, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := b.leases[session]; l != nil {
		err := context.Cause(l.life)
		if err == nil {
			l.users++
			return l, nil
		}
		if b.drop(session); !create {
			return nil, err
		}
	}
	if b.closed || !create {
		return nil, errNoPage
	}
	t, err := b.open(ctx)
	if err != nil {
		b.hangUpIfUnused()
		return nil, err
	}
	if b.leases == nil {
		b.leases = map[string]*lease{}
	}
	b.leases[session] = &lease{tab: t, users: 1}
	return b.leases[session], nil
}

func (b *Browser) open(ctx context.Context) (t *tab, err error) {
	// A cold start on a busy machine takes longer than any command.
	ctx, cancel := context.WithTimeout(ctx, max(b.CommandTimeout, time.Minute))
	defer cancel()
	if b.conn != nil && b.conn.life.Err() != nil {
		b.conn.close()
		b.conn = nil
	}
	endpoint := b.endpoint()
	switch {
	case b.conn != nil:
	case endpoint != "":
		b.conn, err = connect(ctx, endpoint, maxMessage)
	default:
		b.conn, err = launch(ctx, find(), b.Env())
	}
	if err != nil {
		return nil, err
	}
	dialer := b.dialer
	dialer.AllowPrivate = b.AllowPrivate
	return openTab(ctx, b.conn, b.Options, dialer, endpoint != "")
}

func (b *Browser) putBack(session string, l *lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.users--; l.users > 0 || b.leases[session] != l {
		return
	}
	if l.idle != nil {
		l.idle.Stop()
	}
	var idle *time.Timer
	idle = time.AfterFunc(b.InactivityTimeout, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.leases[session] == l && l.users == 0 && l.idle == idle {
			b.drop(session)
		}
	})
	l.idle = idle
}

func (b *Browser) drop(session string) {
	l := b.leases[session]
	if l == nil {
		return
	}
	delete(b.leases, session)
	if l.idle != nil {
		l.idle.Stop()
	}
	l.close()
	b.hangUpIfUnused()
}

func (b *Browser) hangUpIfUnused() {
	if len(b.leases) == 0 && b.conn != nil {
		b.conn.close()
		b.conn = nil
	}
}

// Release closes a session's pages and forgets its cookies.
func (b *Browser) Release(session string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drop(session)
}

// Close releases every session, and returns when Chromium has ended.
func (b *Browser) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for session := range b.leases {
		b.drop(session)
	}
	return nil
}
