package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

var errGone = errors.New("the browser has ended, and its pages and cookies with it; browser_navigate starts afresh")

const maxMessage = 256 << 20

var errTooLarge = fmt.Errorf("a message was over the limit of %d MiB", maxMessage>>20)

// conn speaks the Chrome DevTools Protocol. chromedp would add 1.8 MB to the binary for the
// thirty or so commands that we send, and a second WebSocket library for cdp_url.
type conn struct {
	write func([]byte) error
	close func()
	life  context.Context // ends with errGone

	lastID    atomic.Int64
	replies   sync.Map // id → pending
	listeners sync.Map // session → func(message), which must not wait for a reply
}

type pending struct {
	session string
	reply   chan message
}

type message struct {
	ID        int64
	SessionID string
	Method    string
	Params    json.RawMessage
	Result    json.RawMessage
	Error     *protocolError
}

type protocolError struct{ Message string }

func (e *protocolError) Error() string { return e.Message }

// rejected reports whether the browser answered, and with an error.
func rejected(err error) bool {
	_, ok := errors.AsType[*protocolError](err)
	return ok
}

type params = map[string]any

func newConn(read func() ([]byte, error), write func([]byte) error, hangUp func()) *conn {
	life, end := context.WithCancelCause(context.Background())
	c := &conn{write: write, close: hangUp, life: life}
	go func() {
		defer end(errGone)
		for {
			data, err := read()
			if errors.Is(err, errTooLarge) {
				end(fmt.Errorf("%w, so %w", err, errGone))
			}
			if err != nil {
				return
			}
			if m := (message{}); json.Unmarshal(data, &m) == nil {
				c.deliver(m)
			}
		}
	}()
	return c
}

func (c *conn) deliver(m message) {
	if p, ok := c.replies.LoadAndDelete(m.ID); ok {
		p.(pending).reply <- m
	} else if listen, ok := c.listeners.Load(m.SessionID); ok {
		listen.(func(message))(m)
	} else if m.Method == "Target.detachedFromTarget" { // what it was asked will never be answered
		var gone struct{ SessionID string }
		_ = json.Unmarshal(m.Params, &gone)
		c.listeners.Delete(gone.SessionID)
		for id, p := range c.replies.Range {
			if p.(pending).session == gone.SessionID {
				c.deliver(message{ID: id.(int64), Error: &protocolError{"the page has closed"}})
			}
		}
	}
}

// target is a page, a frame in a process of its own or, with no session, the browser.
type target struct {
	conn    *conn
	id      string
	session string
}

func (c *conn) browser() target { return target{conn: c} }

func (c *conn) attach(ctx context.Context, id string) (target, error) {
	got, err := ask[struct{ SessionID string }](ctx, c.browser(), "Target.attachToTarget", params{"targetId": id, "flatten": true})
	return target{c, id, got.SessionID}, err
}

// ask sends a command and returns its result.
func ask[T any](ctx context.Context, to target, method string, p params) (result T, err error) {
	c, id, reply := to.conn, to.conn.lastID.Add(1), make(chan message, 1)
	data, err := json.Marshal(struct {
		ID      int64  `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
	}{id, to.session, method, p})
	if err != nil {
		return result, err
	}
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	c.replies.Store(id, pending{to.session, reply})
	defer c.replies.Delete(id)
	if c.write(data) != nil {
		return result, errGone
	}
	select {
	case <-ctx.Done():
		return result, context.Cause(ctx)
	case <-c.life.Done():
		return result, context.Cause(c.life)
	case m := <-reply:
		if m.Error != nil {
			return result, m.Error
		}
		err = json.Unmarshal(m.Result, &result)
		return result, err
	}
}

// tell sends a command whose result is of no use.
func (t target) tell(ctx context.Context, method string, p params) error {
	_, err := ask[struct{}](ctx, t, method, p)
	return err
}
