package api

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/front/tui"
	"github.com/talaria/talaria/internal/keyed"
)

// maxEventBytes is above the largest entry: a message with all its images.
const maxEventBytes = 128 << 20

var errTooLarge = fmt.Errorf("the agent sent over %d MiB at once, which is the limit; open this session on its own machine", maxEventBytes>>20)

// Remote is a [tui.Agent] in a gateway somewhere else.
type Remote struct {
	Session string
	Screen  command.Screen

	base, key string
	http      http.Client
	known     words
	limit     int // of an answer or an event, in bytes
}

// Connect checks the address and the key. The key goes to no other place, and unencrypted only to this machine.
func Connect(ctx context.Context, address, key string) (*Remote, error) {
	base, err := url.Parse(strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1"))
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("--connect takes an address such as https://agent.example.com or http://127.0.0.1:8642")
	case base.Scheme == "http" && !IsLoopback(base.Hostname()):
		return nil, fmt.Errorf("the key would travel unencrypted; use https, or a tunnel: ssh -L 8642:127.0.0.1:8642 %s", base.Hostname())
	case key == "":
		return nil, errors.New("set TALARIA_API_KEY to that agent's API_SERVER_KEY, or to a key with the scope admin")
	}
	r := &Remote{base: base.String(), key: key, limit: maxEventBytes}
	r.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return r, r.ask(ctx, "/api/terminal/words", nil, &r.known)
}

// open posts a body, or gets if there is none.
func (r *Remote) open(ctx context.Context, path string, body any, after int64) (io.ReadCloser, error) {
	method, data := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		data, _ = json.Marshal(body) // our own types
	}
	req, err := http.NewRequestWithContext(ctx, method, r.base+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + r.key}, "Content-Type": {"application/json"}, "Last-Event-Id": {fmt.Sprint(after)}}
	resp, err := r.http.Do(req)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the agent: %w", err)
	} else if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	refusal := errorBody{&failure{status: resp.StatusCode, Message: r.base + " answered " + resp.Status + "; is it a Talaria gateway?"}}
	f := refusal.Error
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<16)).Decode(&refusal) // or else the status has to do
	return nil, f
}

func (r *Remote) ask(ctx context.Context, path string, body, into any) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := r.open(ctx, path, body, 0)
	if err != nil {
		return err
	}
	defer answer.Close()
	limited := &io.LimitedReader{R: answer, N: int64(r.limit)}
	if err = json.NewDecoder(limited).Decode(into); err != nil && limited.N == 0 {
		return errTooLarge
	}
	return err
}

// events reads a stream of them. One that falls silent is closed.
type events struct {
	io.Closer
	lines *bufio.Scanner
}

func (r *Remote) listen(ctx context.Context, path string, body any, after int64) (events, error) {
	stream, err := r.open(ctx, path, body, after)
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, r.limit)
	return events{stream, lines}, err
}

func (e events) next(into any) error {
	silence := time.AfterFunc(2*patience, func() { _ = e.Close() }) // which fails the read
	defer silence.Stop()
	for e.lines.Scan() && e.lines.Text() != "event: error" {
		if data, ok := bytes.CutPrefix(e.lines.Bytes(), []byte("data: ")); ok {
			return json.Unmarshal(data, into)
		}
		silence.Reset(2 * patience)
	}
	if errors.Is(e.lines.Err(), bufio.ErrTooLong) {
		return errTooLarge
	}
	return errors.New("the connection to the agent was lost")
}

func (e entered) err() error {
	if e.Problem == "" {
		return nil
	}
	return errors.New(e.Problem)
}

// Enter implements [tui.Agent].
func (r *Remote) Enter(ctx context.Context, text string, busy bool) (reply tui.Reply) {
	defer func() { reply.Session, reply.Screen, r.Screen.Wipe = r.Session, r.Screen, false }()
	if reply.Text, reply.IsCommand, reply.Err = command.OnScreen(ctx, &r.Screen, text); reply.IsCommand {
		return reply
	}
	stream, err := r.listen(ctx, "/api/terminal/enter", typed{r.Session, text, cond.If(busy, r.Screen.Busy), r.Screen.Images}, 0)
	if err != nil {
		return tui.Reply{Err: err}
	}
	out := entered{Session: r.Session}
	var got entered
	if err = stream.next(&got); err == nil {
		out = got
	}
	reply = tui.Reply{Text: out.Text, Warnings: out.Warnings, Err: cmp.Or(err, out.err()), IsCommand: out.IsCommand, Reopened: out.Reopened, Menu: out.Menu}
	if r.Session = out.Session; out.Spoke && reply.Err == nil {
		r.Screen.Images = nil
	}
	if !out.Later {
		_ = stream.Close() // all has been read
		return reply
	}
	reply.Later = func(context.Context) (string, error) {
		defer stream.Close()
		var last entered
		err := stream.next(&last)
		return last.Text, cmp.Or(err, last.err())
	}
	return reply
}

// Submit implements [tui.Agent].
func (r *Remote) Submit(ctx context.Context, op core.Op) error {
	return r.ask(ctx, "/api/terminal/submit", submission{r.Session, &core.Input{Op: op}}, &entered{})
}

// Drive implements [tui.Agent]. The gateway goes on when the terminal has left.
func (r *Remote) Drive(ctx context.Context, session string) error {
	if err := r.ask(ctx, "/api/terminal/submit", submission{Session: session}, &entered{}); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

// Names implements [tui.Agent].
func (r *Remote) Names() []command.Choice { return append(command.ScreenNames(), r.known.Names...) }

// Prompts implements [tui.Agent].
func (r *Remote) Prompts(context.Context) []string { return r.known.Prompts }

func (r *Remote) view(ctx context.Context, session string) (v view, _ error) {
	err := r.ask(ctx, "/api/terminal?session="+url.QueryEscape(session), nil, &v)
	return v, err
}

// Glance implements [tui.Agent].
func (r *Remote) Glance(ctx context.Context, session string) (tui.Glance, error) {
	v, err := r.view(ctx, session)
	v.Glance.Profile = r.base
	return v.Glance, err
}

// Waiting implements [tui.Agent].
func (r *Remote) Waiting(ctx context.Context, session string) ([]core.Say, error) {
	v, err := r.view(ctx, session)
	return v.Waiting, err
}

// History implements [tui.Agent].
func (r *Remote) History(ctx context.Context, session string, last int) ([]core.Entry, error) {
	var all list[core.Entry]
	err := r.ask(ctx, fmt.Sprint("/api/sessions/", url.PathEscape(session), "/entries?last=", last), nil, &all)
	return all.Data, err
}

// Resume turns to the session with an id or a title, or with "" to the latest.
func (r *Remote) Resume(ctx context.Context, name string) error {
	if name != "" {
		return r.Enter(ctx, "/resume "+name, false).Err
	}
	var newest list[talaria.Session]
	if err := r.ask(ctx, "/api/sessions?limit=1&source="+terminalSource, nil, &newest); len(newest.Data) == 0 {
		return cmp.Or(err, errors.New("there is no session to continue yet; leave out -c to start one"))
	}
	r.Session = newest.Data[0].ID
	return nil
}

// Watch implements [tui.Agent]. It connects again for as long as that could help, and skips nothing.
func (r *Remote) Watch(ctx context.Context, session string, after int64) iter.Seq2[core.Event, error] {
	return func(yield func(core.Event, error) bool) {
		for failures := 0; ; failures++ {
			stream, err := r.listen(ctx, "/api/sessions/"+url.PathEscape(session)+"/events", nil, after)
			if err == nil {
				var ev core.Event
				for failures = 0; stream.next(&ev) == nil && (ev.Entry != nil || ev.Delta != nil); ev = (core.Event{}) {
					if !yield(ev, nil) {
						_ = stream.Close() // nothing was written
						return
					} else if ev.Entry != nil {
						after = ev.Entry.Seq
					}
				}
				if _ = stream.Close(); errors.Is(stream.lines.Err(), bufio.ErrTooLong) { // it would only come again
					yield(core.Event{}, errTooLarge)
					return
				}
			}
			if f, refused := errors.AsType[*failure](err); refused && f.status < http.StatusTooManyRequests || ctx.Err() != nil {
				yield(core.Event{}, cmp.Or(ctx.Err(), err))
				return
			} else if failures == 0 && !yield(core.Event{Delta: &core.Delta{Kind: core.DeltaNotice, Text: "the connection was lost; trying again"}}, nil) {
				return
			}
			keyed.Sleep(ctx, keyed.Backoff(min(failures, 4)))
		}
	}
}
