package llm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/core"
)

const (
	remoteStall = 5 * time.Minute
	// A local server may read a long prompt for many minutes before its first token.
	localStall    = 20 * time.Minute
	maxErrorBytes = 64 << 10
)

// NewHTTPClient returns a client for model servers. It follows no redirect,
// which would carry a key to a host that the user did not name.
func NewHTTPClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
			TLSHandshakeTimeout: 15 * time.Second,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost: 64,
			IdleConnTimeout:     90 * time.Second,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Client is a [core.Model] that makes one attempt at one endpoint.
type Client struct {
	Endpoint Endpoint
	Format   Format
	HTTP     *http.Client

	// unversioned is set once the server has turned out to have no /v1.
	unversioned atomic.Bool
}

// Generate implements [core.Model]. Unless ctx ended, its error is an [*Error].
func (c *Client) Generate(ctx context.Context, req core.Request, emit func(core.Delta)) (core.Message, error) {
	ep := c.Endpoint
	attempt, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := ep.stall()
	stall := time.AfterFunc(patience, func() { cancel(&Error{Message: fmt.Sprintf("no content came for %v", patience)}) })
	defer stall.Stop()

	draft := NewDraft(emit, func() { stall.Reset(patience) })
	resp, err := c.post(attempt, ep, c.Format.Encode(req, ep))
	if err == nil {
		defer resp.Body.Close()
		err = readReply(resp.Body, draft, c.Format.Decoder(draft), func(left time.Duration) { stall.Reset(left) })
	}
	reply := draft.Message()
	reply.Model = ep.Name()
	switch {
	case ctx.Err() != nil && err != nil:
		return core.Message{}, ctx.Err()
	case err != nil && attempt.Err() != nil:
		err = context.Cause(attempt)
	case err == nil && reply.Text() == "" && len(reply.Calls()) == 0 && reply.Stop == "":
		err = errors.New("the reply was empty")
	case err == nil:
		return reply, nil
	}
	return core.Message{}, ep.failure(err)
}

func (e Endpoint) stall() time.Duration {
	switch {
	case e.Stall > 0:
		return e.Stall
	case e.IsLocal():
		return localStall
	}
	return remoteStall
}

// failure makes any error an [*Error] that is short and holds no key.
func (e Endpoint) failure(err error) *Error {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err // its URL may have a key in the query
		}
		failure = &Error{Message: err.Error()}
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
			failure.Message, failure.unreachable = op.Err.Error(), true
		}
	}
	if len(e.Key) >= 8 {
		failure.Message = strings.ReplaceAll(failure.Message, e.Key, "[key]")
	}
	failure.Message, failure.endpoint = fmt.Sprintf("%.600s", failure.Message), e
	return failure
}

// post sends the body, and returns the response if it is a success.
func (c *Client) post(ctx context.Context, ep Endpoint, body any) (*http.Response, error) {
	var data bytes.Buffer
	enc := json.NewEncoder(&data)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(body); err != nil {
		return nil, &Error{Status: http.StatusBadRequest, Message: err.Error()}
	}
	urls := URLs(ep.BaseURL, c.Format.Path())
	if c.unversioned.Load() {
		return c.send(ctx, ep, urls[len(urls)-1], data.Bytes())
	}
	resp, err := c.send(ctx, ep, urls[0], data.Bytes())
	if isNotFound(err) && len(urls) > 1 {
		if other, otherErr := c.send(ctx, ep, urls[1], data.Bytes()); !isNotFound(otherErr) {
			c.unversioned.Store(otherErr == nil)
			return other, otherErr
		}
	}
	return resp, err
}

func isNotFound(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && (failure.Status == http.StatusNotFound || failure.Status == http.StatusMethodNotAllowed)
}

func (c *Client) send(ctx context.Context, ep Endpoint, address string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream, application/json")
	req.Header.Set("User-Agent", "talaria")
	// Not sent. It lets net/http resend when a kept-alive connection proves dead.
	req.Header["Idempotency-Key"] = nil
	c.Format.Authorize(req.Header, ep)
	resp, err := c.HTTP.Do(req)
	if err != nil || resp.StatusCode < 300 {
		return resp, err
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // the status says enough without it
	failure := ParseError(resp.StatusCode, data)
	failure.RetryAfter = retryAfter(resp.Header)
	if to, err := resp.Location(); err == nil {
		failure.Message = "it redirects to " + to.Scheme + "://" + to.Host + to.Path + "; if you trust that, put it in base_url"
	}
	return nil, failure
}

// URLs returns the addresses at which a path may be, the likeliest first. The
// base may have its version or not, and may be a whole endpoint's URL.
func URLs(base, path string) []string {
	u, err := url.Parse(base)
	if err != nil {
		return []string{base}
	}
	u.Path = strings.TrimRight(u.Path, "/")
	for _, suffix := range []string{"/chat/completions", "/responses", "/messages"} {
		u.Path = strings.TrimSuffix(u.Path, suffix)
	}
	urls := []string{u.JoinPath("v1", path).String(), u.JoinPath(path).String()}
	if slices.ContainsFunc(strings.Split(u.Path, "/"), func(s string) bool { return len(s) > 1 && s[0] == 'v' && s[1] >= '0' && s[1] <= '9' }) {
		return urls[1:]
	}
	return urls
}
