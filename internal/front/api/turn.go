package api

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/store"
)

// turn holds a request's events for any number of clients, who each read at their own pace.
type turn struct {
	store.APIRequest
	// parked says that its session waits for an answer.
	parked atomic.Bool

	mu sync.Mutex
	story
	// read is the newest entry that it has been shown.
	read int64
	// changed is closed at the next change.
	changed chan struct{}
	// over says that nothing more will come, and failure why, if the turn has not ended.
	over    bool
	failure error
	// withdrawn says that it was stopped before it began.
	withdrawn bool
}

func newTurn(r store.APIRequest) *turn {
	t := &turn{APIRequest: r, story: story{key: r.ID}, read: r.Head, changed: make(chan struct{})}
	if r.Withdrawn {
		t.withdraw()
	}
	return t
}

func (t *turn) change(how func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	how()
	close(t.changed)
	t.changed = make(chan struct{})
}

// take is given each entry at least once, and in order.
func (t *turn) take(e core.Entry) {
	if e.Seq > t.read {
		t.read = e.Seq
		t.observe(core.Event{Entry: &e})
	}
}

func (t *turn) now() story {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.story
}

// drive has a request's session do its work, unless that is under way.
func (s *Server) drive(r store.APIRequest) *turn {
	if s.Elsewhere != nil {
		defer s.Elsewhere(r.Session)
	}
	return s.keep(newTurn(r))
}

// keep has a turn attended to, and returns it or the one that is already.
func (s *Server) keep(r *turn) *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live[r.ID] == nil {
		s.live[r.ID] = r
	}
	t := s.live[r.ID]
	s.workers.Wake(r.ID, func() error {
		s.mu.Lock()
		current := s.live[r.ID]
		s.mu.Unlock()
		if current == nil {
			return nil // it was woken for a turn that has since ended
		}
		return s.attend(current)
	})
	return t
}

func (s *Server) attend(t *turn) (err error) {
	defer func() {
		s.mu.Lock()
		delete(s.live, t.ID)
		s.mu.Unlock()
		t.change(func() {
			t.over, t.failure = true, cmp.Or(err, errors.New("the turn did not take place; send it again"))
		})
		if s.work.Err() != nil {
			err = nil
		} else if err == nil {
			s.Store.CloseRequest(t.ID)
		}
	}()
	for err = s.relay(t); errors.Is(err, store.ErrUnreachable) && keyed.Sleep(s.work, time.Second); {
		err = s.relay(t)
	}
	return err
}

// relay shows a turn its session's events, until that has no work left.
func (s *Server) relay(t *turn) error {
	events, cursor := s.Runtime.Work, t.Head
	if s.Elsewhere != nil {
		events = s.Runtime.Follow
	}
	for ev, err := range events(s.work, t.Session, cursor) {
		if err != nil {
			return err
		}
		stop := false
		t.change(func() {
			if begun := t.begun; ev.Entry != nil {
				t.take(*ev.Entry)
				cursor, stop = ev.Entry.Seq, t.withdrawn && t.begun && !begun // the driver had already read it
			} else if cursor == t.read {
				t.observe(ev)
			}
		})
		if ev.Entry != nil {
			_, asks := ev.Entry.Body.(core.Ask)
			t.parked.Store(asks)
		}
		if stop {
			_ = s.cancel(t) // a store that fails ends this loop
		}
	}
	return nil
}

// stop takes a turn out of the queue, or cancels it if it has begun.
func (s *Server) stop(t *turn) error {
	if now := t.now(); !now.begun && !now.ended() {
		if err := s.Store.WithdrawRequest(s.work, t.APIRequest); err != nil {
			return err
		}
		t.change(t.withdraw)
	}
	if now := t.now(); now.ended() {
		return nil
	}
	return s.cancel(t)
}

func (t *turn) withdraw() {
	if !t.begun && !t.ended() {
		t.withdrawn, t.End = true, core.End{Reason: core.EndCancelled}
		t.entry(core.Entry{Seq: t.Head + 1, Time: time.Now(), Body: t.End})
	}
}

func (s *Server) cancel(t *turn) error {
	return s.Runtime.Submit(s.work, t.Session, core.Input{Key: t.ID + ":stop", Op: core.Cancel{}})
}

// turnOf returns a request's turn, from the log if it is not being driven here.
func (c *call) turnOf(r store.APIRequest) (*turn, error) {
	c.mu.Lock()
	t := c.live[r.ID]
	c.mu.Unlock()
	if t == nil {
		t = newTurn(r)
	} else if c.Elsewhere == nil {
		return t, nil
	}
	entries, err := c.Store.Entries(c.ctx, r.Session, r.Head)
	t.change(func() {
		for _, e := range entries {
			t.take(e)
		}
	})
	if now := t.now(); err != nil || now.ended() {
		return t, err
	} else if c.Elsewhere != nil && !r.Open {
		c.Elsewhere(r.Session)
	}
	return c.keep(t), nil
}

// follow hands over a turn's events up to its end, and returns how it stands then.
func (c *call) follow(t *turn, each func(event) error) (story, error) {
	for read := 0; ; {
		t.mu.Lock()
		now, changed, over, failure := t.story, t.changed, t.over, t.failure
		t.mu.Unlock()
		for ; read < len(now.events) && each != nil; read++ {
			if err := each(now.events[read]); err != nil {
				return now, err
			}
		}
		if now.ended() {
			return now, nil
		} else if over {
			return now, failure
		} else if _, err := await(c, changed); err != nil {
			return now, err
		}
	}
}

// stay is follow for a client that has only this connection, so that hanging up means stop.
func (c *call) stay(t *turn, each func(event) error) (story, error) {
	now, err := c.follow(t, each)
	if err != nil && c.work.Err() == nil && !c.repeatable() {
		err = errors.Join(err, c.stop(t))
	}
	return now, err
}
