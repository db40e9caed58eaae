package signal

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/keyed"
)

const maxEvent = 4 << 20

// Receive reads the daemon's events. They have no ids and are never sent again: what is missed waits
// at Signal, if the daemon was told to fetch only while someone listens.
func (a *adapter) Receive(ctx context.Context, host channel.Host) error {
	a.introduce(ctx, host)
	stream, end := context.WithCancelCause(ctx)
	defer end(nil)
	watch := time.AfterFunc(a.silence, func() { end(errors.New("signal-cli has gone silent")) })
	defer watch.Stop()
	body, err := a.client.Open(resetOnClose(stream), http.MethodGet, a.base+"/api/v1/events?account="+url.QueryEscape(a.account), nil, nil)
	if err != nil {
		return withFix(err)
	}
	defer body.Close()
	// An event's data is one line. An SSE library would hide the comments, which are the heartbeat.
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxEvent)
	for host.Alive(); lines.Scan(); host.Alive() {
		watch.Stop()
		var e event
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok && json.Unmarshal(data, &e) == nil {
			if e.Account != a.account { // a daemon with one account ignores the one that we name
				return fmt.Errorf("%w: %s", channel.ErrRefused, wrongAccount)
			} else if m, ok := a.translate(e.Envelope); ok {
				insist(ctx, host, m)
			}
		}
		watch.Reset(a.silence)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("signal-cli sent an event over the limit of %d MiB", maxEvent>>20)
	}
	return fmt.Errorf("the connection to signal-cli ended: %w", cmp.Or(context.Cause(stream), lines.Err(), io.EOF))
}

// insist keeps trying, since ours is the only copy, and to hang up would lose those behind it too.
func insist(ctx context.Context, host channel.Host, m channel.Message) {
	failures := 0
	for host.Deliver(context.WithoutCancel(ctx), m) != nil && keyed.Sleep(ctx, keyed.Backoff(failures)) {
		failures++
	}
}

// resetOnClose has the daemon's first write fail once we are gone, killed or not, where it would be
// its second. Until one fails it goes on fetching messages for nobody.
func resetOnClose(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if tcp, ok := got.Conn.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // without it the gap is longer, no more
		}
	}})
}

// introduce has the daemon look up the allowed numbers, once. People may hide theirs, and it then
// reports a sender's number only if it has learnt whose UUID that is.
func (a *adapter) introduce(ctx context.Context, memory channel.Memory) {
	numbers := slices.DeleteFunc(slices.Clone(a.people), func(id string) bool { return !isNumber(id) })
	known := a.account + ":" + strings.Join(numbers, ",")
	if len(numbers) == 0 || memory.Load("introduced") == known {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if a.call(ctx, "listContacts", params{"recipient": numbers}, nil) == nil {
		_ = memory.Save("introduced", known) // or else it is done again
	}
}
