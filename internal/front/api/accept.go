package api

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/store"
)

const (
	sessionHeader  = "X-Hermes-Session-Id"
	maxHeaderValue = 256
	// maxMessages bounds a client's history.
	maxMessages = 5000
)

func (c *call) repeatable() bool { return c.r.Header.Get("Idempotency-Key") != "" }

// hold waits until no other call has a key, on any node.
func (c *call) hold(key string) (release func(), err error) {
	if c.Store.Cluster != nil {
		_, release, err = c.Store.Lock(c.ctx, "request_"+key)
		return release, err
	}
	done := make(chan struct{})
	for other, taken := c.accepting.LoadOrStore(key, done); taken; other, taken = c.accepting.LoadOrStore(key, done) {
		<-other.(chan struct{})
	}
	return func() { c.accepting.Delete(key); close(done) }, nil
}

// once returns the record of this request. It calls first to make one, unless the Idempotency-Key has been seen.
func (c *call) once(prefix string, driven bool, first func(*store.APIRequest) error) (r store.APIRequest, err error) {
	key := c.r.Header.Get("Idempotency-Key")
	r = store.APIRequest{ID: prefix + digest(c.client.id(), c.r.URL.Path, cmp.Or(key, rand.Text())), Client: c.client.id(), Time: time.Now(), Open: driven}
	r.Digest = digest(string(c.body), c.r.Header.Get(sessionHeader))
	switch {
	case len(key) > maxHeaderValue:
		return r, invalid("an Idempotency-Key has at most %d characters", maxHeaderValue)
	case c.intake.Err() != nil:
		c.w.Header().Set("Retry-After", "2")
		return r, refuse(http.StatusServiceUnavailable, "stopping", "the gateway is stopping or reading its settings again; try again")
	case driven && c.workers.Len() >= maxTurns:
		c.w.Header().Set("Retry-After", "2")
		return r, refuse(http.StatusTooManyRequests, "rate_limit_exceeded", "%d turns are running; try again when some have ended", maxTurns)
	}
	if key != "" {
		release, err := c.hold(r.ID)
		if err != nil {
			return r, err
		}
		defer release()
	}
	switch seen, err := c.Store.APIRequests(c.ctx, store.APIRequest{ID: r.ID}, 1); {
	case err != nil:
		return r, err
	case seen == nil:
		if err := first(&r); err != nil {
			return r, err
		}
	case seen[0].Digest != r.Digest:
		return r, refuse(http.StatusUnprocessableEntity, "idempotency_key_reused", "this Idempotency-Key came with another request before; use a new one")
	default:
		r, r.Open = seen[0], driven
	}
	return r, c.Store.Accept(c.ctx, r)
}

// place says in which session a message belongs. With no field set, that is the one that its history came from.
type place struct {
	// session is the id of one that is there. name is that too, or the client's own name for a conversation.
	session, name string
	// previous is a request to go on from.
	previous string
}

// begin stores a message and has its turn driven.
func (c *call) begin(prefix string, where place, system string, messages []message, attended bool) (*turn, error) {
	where.name = cmp.Or(where.name, c.r.Header.Get(sessionHeader))
	if scope := c.r.Header.Get("X-Hermes-Session-Key"); len(messages) > maxMessages || max(len(scope), len(where.name)) > maxHeaderValue {
		return nil, invalid("a request takes at most %d messages, and %d characters in a session's id or key", maxMessages, maxHeaderValue)
	} else if scope != "" {
		c.w.Header().Set("X-Hermes-Session-Key", scope)
	}
	d, err := sortOut(system, messages)
	if err != nil {
		return nil, err
	}
	say, err := d.last.say()
	if err != nil {
		return nil, err
	}
	if where.name != "" {
		release, err := c.hold(digest(c.client.id(), where.name))
		if err != nil {
			return nil, err
		}
		defer release()
	}
	r, err := c.once(prefix, true, func(r *store.APIRequest) (err error) {
		if r.Session, r.Thread, err = c.locate(where, d); err != nil {
			return err
		} else if r.Session == "" {
			r.Session, err = c.create(d)
			return err
		}
		now, err := c.Runtime.Status(c.ctx, r.Session)
		r.Head = now.Head
		return err
	})
	if err != nil {
		return nil, err
	} else if r.Withdrawn {
		return c.turnOf(r)
	}
	if r.Head > 0 && where != (place{}) && d.system != "" { // a session's prompt is fixed
		say.Note = "Instructions for this turn: " + d.system
	}
	from := core.Speaker{ID: "api:" + c.client.Name, Attended: attended && c.client.may(scopeApprove)}
	if err := c.Runtime.Submit(c.work, r.Session, core.Input{Key: r.ID, From: from, Op: say}); err != nil {
		return nil, err
	}
	c.w.Header().Set(sessionHeader, r.Session)
	if !c.repeatable() { // OpenAI's clients would run the turn again after a failure
		c.w.Header().Set("X-Should-Retry", "false")
	}
	return c.drive(r), nil
}

// locate returns "" if the session is yet to be created, and the thread by which the next request finds it.
func (c *call) locate(where place, d dialogue) (session, thread string, err error) {
	switch {
	case where.session != "":
		return where.session, "", nil
	case where.previous != "":
		session, err = c.after(where.previous)
		return session, "", err
	case where.name != "":
		return c.named(where.name)
	}
	before, thread := d.threads(c.client.id())
	if len(d.past) == 0 {
		return "", thread, nil
	}
	alike, err := c.Store.APIRequests(c.ctx, store.APIRequest{Thread: before}, 10)
	for _, r := range alike {
		t, err := c.turnOf(r)
		if err != nil {
			continue // its session has gone
		}
		if now := t.now(); now.ended() && now.Text != "" && strings.HasSuffix(strings.TrimSpace(d.past[len(d.past)-1].Content.text), strings.TrimSpace(now.Text)) {
			if first, err := c.Store.ContinueRequest(c.ctx, r.ID); first || err != nil {
				return r.Session, thread, err
			}
		}
	}
	return "", thread, err
}

func (c *call) named(name string) (session, thread string, _ error) {
	thread = digest("named", c.client.id(), name)
	for _, like := range []store.APIRequest{{Thread: thread}, {Client: c.client.id(), Session: name}} {
		if found, err := c.Store.APIRequests(c.ctx, like, 1); found != nil || err != nil {
			return append(found, like)[0].Session, thread, err
		}
	}
	if _, err := c.Runtime.Status(c.ctx, name); !errors.Is(err, talaria.ErrNoSession) {
		return name, "", cmp.Or(err, c.needs(scopeSessions))
	}
	return "", thread, nil
}

// after returns a request's session, or a branch of it if another has gone on from there.
func (c *call) after(id string) (string, error) {
	t, err := c.find(id)
	if err != nil {
		return "", err
	}
	first, err := c.Store.ContinueRequest(c.ctx, id)
	newest, failed := c.Store.APIRequests(c.ctx, store.APIRequest{Session: t.Session}, 1)
	switch now := t.now(); {
	case err != nil || failed != nil || first && newest != nil && newest[0].ID == id:
		return t.Session, cmp.Or(err, failed)
	case !now.begun || !now.ended():
		return "", refuse(http.StatusConflict, "in_progress", "%s has no answer to branch from; wait for it, or go on from the newest response", id)
	default:
		return c.Runtime.Branch(c.ctx, t.Session, now.lastMessage, "")
	}
}

// create leaves out the tools that would reach beyond the key's scopes.
func (c *call) create(d dialogue) (_ string, err error) {
	opts := talaria.SessionOptions{Source: Source, Brief: d.system}
	for _, pair := range [][2]string{{scopeSessions, "session_search"}, {scopeJobs, "cronjob"}, {scopeAdmin, "kanban"}, {scopeApprove, "clarify"}} {
		if !c.client.may(pair[0]) {
			opts.Without = append(opts.Without, pair[1])
		}
	}
	if opts.History, err = d.history(); err != nil {
		return "", err
	} else if opts.Dir, err = c.Runtime.Workspace(); err != nil {
		return "", err
	}
	return c.Runtime.Create(c.ctx, opts)
}

// find returns the turn of one of this client's requests. An admin finds anyone's.
func (c *call) find(id string) (*turn, error) {
	found, err := c.Store.APIRequests(c.ctx, store.APIRequest{ID: id}, 1)
	if found == nil || found[0].Client != c.client.id() && !c.client.may(scopeAdmin) {
		return nil, cmp.Or(err, refuse(http.StatusNotFound, "not_found", "this key has no run or response %.100q", id))
	}
	return c.turnOf(found[0])
}
