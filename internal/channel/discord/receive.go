package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/talaria/talaria/internal/channel"
)

const (
	intents = 1<<0 | 1<<9 | 1<<12 | 1<<15 // servers, their messages, direct messages, message content

	// Discord resets the token of a bot that uses up its 1000 logins a day.
	spareLogins = 10
	// Events queue so that a slow disk or a long catch-up delays no heartbeat and no command's answer.
	queueSize = 1024
)

// session is what resuming needs. Its seq is of the last event handled, so that none is skipped.
type session struct {
	id, url string
	seq     int64
}

func (a *adapter) Receive(ctx context.Context, host channel.Host) error {
	a.receiving.Lock()
	defer a.receiving.Unlock()
	if a.inbox == nil {
		in, err := newInbox(a, host)
		if err != nil {
			return err
		}
		a.inbox = in
	}
	in := a.inbox
	in.host = host

	s, err := a.connect(ctx, in.session)
	if err != nil {
		in.session = session{} // its host may be gone for good, and a new one loses nothing
		return err
	}
	defer func() { _ = s.conn.CloseNow() }() // an orderly close would end the session

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	events := make(chan frame, queueSize)
	var tasks sync.WaitGroup
	tasks.Go(func() { fail(s.pulse(ctx)) })
	tasks.Go(func() { fail(in.run(ctx, events)) })
	fail(a.listen(ctx, s, host, events, &tasks))
	tasks.Wait()

	err = context.Cause(ctx)
	if errors.Is(err, errSessionOver) || errors.Is(err, channel.ErrRefused) {
		in.session = session{}
	}
	return errors.Join(err, in.save())
}

// connect resumes the session, or starts one if there is none.
func (a *adapter) connect(ctx context.Context, old session) (*socket, error) {
	if old.id != "" {
		return a.dial(ctx, old.url, opResume, object{"token": a.token, "session_id": old.id, "seq": old.seq})
	}
	var gateway struct {
		URL    string `json:"url"`
		Logins struct {
			Remaining  int   `json:"remaining"`
			ResetAfter int64 `json:"reset_after"`
		} `json:"session_start_limit"`
	}
	if err := a.call(ctx, http.MethodGet, "/gateway/bot", nil, &gateway); err != nil {
		return nil, err
	}
	if gateway.Logins.Remaining <= spareLogins {
		pause := &channel.Throttled{After: time.Duration(gateway.Logins.ResetAfter) * time.Millisecond, Everywhere: true}
		return nil, fmt.Errorf("the bot has nearly used up its daily logins to Discord: %w", pause)
	}
	properties := object{"os": runtime.GOOS, "browser": "talaria", "device": "talaria"}
	return a.dial(ctx, gateway.URL, opIdentify, object{"token": a.token, "intents": intents, "properties": properties})
}

func (a *adapter) dial(ctx context.Context, url string, op int, greeting object) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	options := &websocket.DialOptions{HTTPClient: a.http, HTTPHeader: http.Header{"User-Agent": {userAgent}}}
	conn, _, err := websocket.Dial(ctx, strings.TrimRight(url, "/")+"/?v=10&encoding=json", options) //nolint:bodyclose // the library closes it
	if err != nil {
		return nil, fmt.Errorf("reaching Discord: %w", err)
	}
	conn.SetReadLimit(a.maxFrame)
	s := &socket{conn: conn}
	var hello struct {
		Interval float64 `json:"heartbeat_interval"`
	}
	f, err := s.read(ctx)
	if err == nil && (f.Op != opHello || json.Unmarshal(f.Data, &hello) != nil || hello.Interval < 1) {
		err = errors.New("no greeting from Discord")
	}
	if err != nil {
		_ = conn.CloseNow()
		return nil, err
	}
	s.interval = time.Duration(min(hello.Interval, 1e6)) * time.Millisecond
	s.write(ctx, op, greeting)
	return s, nil
}

// listen answers what cannot wait, and queues the rest.
func (a *adapter) listen(ctx context.Context, s *socket, host channel.Host, events chan<- frame, tasks *sync.WaitGroup) error {
	for {
		f, err := s.read(ctx)
		if err != nil {
			return err
		}
		switch f.Op {
		case opHeartbeat:
			s.beat(ctx)
		case opHeartbeatACK:
			s.unacked.Store(false)
			host.Alive()
		case opReconnect, opInvalidSession:
			if f.Op == opInvalidSession && string(f.Data) != "true" {
				return errSessionOver
			}
			return errors.New("a new connection was asked for by Discord")
		case opDispatch:
			if f.Type == "INTERACTION_CREATE" {
				stored := make(chan struct{})
				f.handled = func() { close(stored) }
				tasks.Go(func() { a.acknowledge(ctx, f.Data, stored) })
			}
			select {
			case events <- f:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}
