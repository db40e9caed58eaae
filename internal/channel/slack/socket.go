package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/coder/websocket"
)

var errSilent = errors.New("the socket has gone silent")

// envelope is a Socket Mode frame, or the socket's own news: a heartbeat, or the error that ended it.
type envelope struct {
	Type    string
	ID      string `json:"envelope_id"`
	Reason  string
	Payload json.RawMessage

	beat time.Time
	err  error
}

// socket reads ahead of its user, so that pings are answered while history is fetched.
type socket struct {
	conn      *websocket.Conn
	envelopes chan envelope
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// dial returns once Slack has said hello: from then on, events come here.
func (a *adapter) dial(ctx context.Context, alive func()) (*socket, error) {
	var opened struct{ URL string }
	if err := a.call(ctx, "apps.connections.open", nil, &opened); err != nil {
		return nil, err
	}
	s := &socket{envelopes: make(chan envelope, 256)}
	ctx, s.stop = context.WithCancel(ctx)
	reading, giveUp := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(callTimeout, func() { giveUp(errSilent) })
	pass := func(e envelope) {
		watchdog.Stop() // our own backlog is no silence of Slack's
		select {
		case s.envelopes <- e:
			watchdog.Reset(a.silence)
		case <-ctx.Done():
		}
	}
	var err error
	s.conn, _, err = websocket.Dial(reading, opened.URL, &websocket.DialOptions{ //nolint:bodyclose // the library owns it
		HTTPClient: a.http,
		OnPongReceived: func(context.Context, []byte) {
			alive()
			pass(envelope{beat: time.Now()})
		},
	})
	if err != nil {
		watchdog.Stop()
		s.stop()
		return nil, fmt.Errorf("slack: opening the socket: %w", withoutURL(err))
	}
	s.conn.SetReadLimit(a.maxFrame)
	s.running.Go(func() { s.ping(reading, a.silence/3) })
	s.running.Go(func() {
		defer watchdog.Stop()
		pass(envelope{err: fmt.Errorf("slack: %w", s.read(reading, pass))})
	})
	select {
	case first := <-s.envelopes:
		if err = first.err; first.Type == "disconnect" {
			err = first.farewell()
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *socket) read(ctx context.Context, pass func(envelope)) error {
	for {
		_, data, err := s.conn.Read(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
		var e envelope
		if json.Unmarshal(data, &e) == nil {
			pass(e)
		}
	}
}

func (s *socket) ping(ctx context.Context, every time.Duration) {
	for {
		select {
		case <-time.After(every):
			_ = s.conn.Ping(ctx) // the watchdog notices a missing answer
		case <-ctx.Done():
			return
		}
	}
}

// ack leaves it to the reader to report a broken socket, so that what was read before is still delivered.
func (s *socket) ack(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	data, _ := json.Marshal(object{"envelope_id": id})
	_ = s.conn.Write(ctx, websocket.MessageText, data)
}

func (s *socket) close() {
	s.stop()
	_ = s.conn.CloseNow()
	s.running.Wait()
}

// errRefresh is Slack's request, every few hours, for a new connection.
var errRefresh = errors.New("slack asks for a new connection")

func (e envelope) farewell() error {
	switch e.Reason {
	case "warning", "refresh_requested":
		return errRefresh
	case "link_disabled":
		return errors.New("slack: Socket Mode is off: turn it on at https://api.slack.com/apps")
	}
	return fmt.Errorf("slack: disconnected: %s", e.Reason)
}
