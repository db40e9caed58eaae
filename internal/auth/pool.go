package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/store"
)

// rests says how long a credential stays out of use after each kind of failure,
// unless the provider names a time.
var rests = map[llm.Cause]struct {
	period time.Duration
	reason string
}{
	llm.RateLimit: {time.Hour, "rate limited"},
	llm.Quota:     {24 * time.Hour, "out of quota"},
	llm.BadKey:    {5 * time.Minute, "refused"},
}

// Pool is the credentials that one server may be sent.
type Pool struct {
	Provider string
	// Fixed are those from the settings and the environment. They come first.
	Fixed []Entry
	File  File
	// Accepts tells which of the file's entries are for this server.
	Accepts  func(Entry) bool
	Strategy string
	State    *store.Store
	Login    Login
	HTTP     *http.Client
}

// Entries lists the pool, in order.
func (p *Pool) Entries() ([]Entry, error) {
	contents, err := p.File.Read()
	entries := slices.Clone(p.Fixed)
	for _, e := range contents.Pools[p.Provider] {
		if e.Token != "" && p.Accepts(e) && !slices.ContainsFunc(entries, func(other Entry) bool { return other.Token == e.Token }) {
			entries = append(entries, e)
		}
	}
	return entries, err
}

// Wrap returns a Call that supplies a credential, and moves on to the next when
// that one is limited, spent or refused.
func (p *Pool) Wrap(call llm.Call) llm.Call {
	return func(ctx context.Context, ep llm.Endpoint, req core.Request, emit func(core.Delta)) (reply core.Message, err error) {
		entries, err := p.Entries()
		if err != nil {
			return reply, err
		}
		if len(entries) == 0 {
			return call(ctx, ep, req, emit)
		}
		queue, states, err := p.order(ctx, entries)
		for i := 0; i < len(queue) && err == nil; i++ {
			entry := queue[i]
			reply, err = p.try(ctx, entry, func(key string) (core.Message, error) {
				ep.Key, ep.KeyAdvice = key, p.advice(entry)
				return call(ctx, ep, req, emit)
			})
			if len(entries) == 1 {
				break // with no other to choose, there is nothing to record
			}
			failure, _ := errors.AsType[*llm.Error](err)
			if err == nil && states[entry.Fingerprint()].Reason != "" {
				return reply, p.State.RestCredential(ctx, entry.Fingerprint(), time.Time{}, "")
			} else if failure == nil || rests[failure.Cause].period == 0 {
				break
			}
			rest := rests[failure.Cause]
			until := time.Now().Add(cmp.Or(failure.RetryAfter, rest.period))
			if err := p.State.RestCredential(ctx, entry.Fingerprint(), until, rest.reason); err != nil || i == len(queue)-1 {
				return reply, cmp.Or(err, error(failure))
			}
			emit(llm.Notice(fmt.Sprintf("the %s credential %s is %s; trying %s", p.Provider, entry.Name(), rest.reason, queue[i+1].Name())))
			err = nil
		}
		return reply, err
	}
}

// order returns the credentials that are not resting, as the strategy ranks them.
// If all are, it returns the one that is due back first: a rest is only a guess.
func (p *Pool) order(ctx context.Context, entries []Entry) ([]Entry, map[string]store.CredentialState, error) {
	if len(entries) == 1 {
		return entries, nil, nil
	}
	states, err := p.State.Credentials(ctx)
	by := func(value func(store.CredentialState) int64) func(a, b Entry) int {
		return func(a, b Entry) int {
			return cmp.Compare(value(states[a.Fingerprint()]), value(states[b.Fingerprint()]))
		}
	}
	ready := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return states[e.Fingerprint()].RestUntil.After(time.Now()) })
	switch {
	case len(ready) == 0:
		ready = append(ready, slices.MinFunc(entries, by(func(s store.CredentialState) int64 { return s.RestUntil.UnixMilli() })))
	case p.Strategy == "round_robin":
		slices.SortStableFunc(ready, by(func(s store.CredentialState) int64 { return s.LastUsed }))
	case p.Strategy == "least_used":
		slices.SortStableFunc(ready, by(func(s store.CredentialState) int64 { return s.Uses }))
	case p.Strategy == "random":
		rand.Shuffle(len(ready), func(i, j int) { ready[i], ready[j] = ready[j], ready[i] })
	}
	return ready, states, err
}

// try uses one credential. A login is refreshed when it is about to expire, or once if it is refused.
func (p *Pool) try(ctx context.Context, entry Entry, send func(key string) (core.Message, error)) (reply core.Message, err error) {
	if p.Strategy == "round_robin" || p.Strategy == "least_used" {
		if err := p.State.UseCredential(ctx, entry.Fingerprint(), time.Now()); err != nil {
			return reply, err
		}
	}
	if !entry.IsLogin() || entry.ExpiresAt == 0 || time.Until(time.UnixMilli(entry.ExpiresAt)) > time.Minute {
		reply, err = send(entry.Token)
		if failure, _ := errors.AsType[*llm.Error](err); failure == nil || failure.Status != http.StatusUnauthorized || entry.RefreshToken == "" {
			return reply, err
		}
	}
	if entry, err = p.refresh(ctx, entry); err != nil {
		return reply, err
	}
	return send(entry.Token)
}

// refresh holds the file's lock from the read to the save, because a refresh token
// works once, and using it twice can end the login.
func (p *Pool) refresh(ctx context.Context, stale Entry) (fresh Entry, err error) {
	err = p.File.Update(ctx, func(c *Contents) (err error) {
		entries := c.Pools[p.Provider]
		i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == stale.ID })
		if i < 0 {
			return errEnded
		}
		if entries[i].Token == stale.Token { // else another process has just done it
			entries[i], err = p.Login.refresh(context.WithoutCancel(ctx), p.HTTP, entries[i])
		}
		fresh = entries[i]
		return err
	})
	if err == nil || ctx.Err() != nil {
		return fresh, err
	}
	cause := llm.Transient
	if errors.Is(err, errEnded) {
		cause = llm.BadKey
	}
	return fresh, llm.NewError(cause, llm.Endpoint{Provider: p.Provider, Model: "login", KeyAdvice: p.advice(stale)}, err.Error())
}

// Name is how people know the credential.
func (e Entry) Name() string {
	if e.Source != "manual" {
		return cmp.Or(e.Label, e.Source, e.ID)
	}
	return cmp.Or(e.Label, e.ID)
}

func (p *Pool) advice(e Entry) string {
	switch {
	case e.IsLogin():
		return "Log in again with: talaria auth add " + p.Provider + " --type oauth"
	case slices.Contains(p.Fixed, e):
		return "Check the key in " + e.Source + "."
	}
	return "Check the key " + e.Name() + "; see: talaria auth list " + p.Provider
}
