package llm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/clip"
)

const (
	remoteStall = 5 * time.Minute
	// A local server may read a long prompt for many minutes before its first token.
	localStall     = 20 * time.Minute
	defaultTimeout = time.Hour
	maxErrorBytes  = 64 << 10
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

// LoadRoots begins to read the system's certificates, which takes as long as all the rest of a start.
var LoadRoots = sync.OnceFunc(func() {
	go func() { _, _ = x509.SystemCertPool() }() // the handshake reports a failure
})

// Send returns the Call that makes one HTTP request. Unless ctx ended, its error
// is an [*Error].
func Send(client *http.Client) Call {
	return func(ctx context.Context, ep Endpoint, req core.Request, emit func(core.Delta)) (core.Message, error) {
		body, err := ep.Format.Encode(req, ep).JSON(ep)
		if err != nil {
			return core.Message{}, fmt.Errorf("cannot encode the request: %w", err)
		}
		reply, err := exchange(ctx, client, ep, req, body, emit)
		if reply.Usage.Input == 0 && len(reply.Parts) > 0 { // the caps must count a server that reports nothing
			reply.Usage.Input, reply.Usage.Output = req.Tokens(), max(reply.Usage.Output, reply.Tokens())
		}
		if err == nil {
			reply.Model, reply.Wire = ep.Name(), ep.wire()
			err = recoverCalls(&reply, req)
		}
		switch {
		case err == nil && (reply.Text() != "" || len(reply.Calls()) > 0 || reply.Stop != ""):
			return reply, nil
		case ctx.Err() != nil:
			return core.Message{Usage: reply.Usage}, ctx.Err()
		}
		return core.Message{Usage: reply.Usage}, ep.failure(cmp.Or(err, errors.New("the reply was empty")), body)
	}
}

func exchange(ctx context.Context, client *http.Client, ep Endpoint, req core.Request, body []byte, emit func(core.Delta)) (core.Message, error) {
	timeout, patience := cmp.Or(ep.Timeout, defaultTimeout), cmp.Or(ep.Stall, remoteStall)
	if ep.IsLocal() {
		patience = cmp.Or(ep.Stall, localStall)
	}
	ctx, stop := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the reply took longer than %v", timeout))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(patience, func() { cancel(fmt.Errorf("no content came for %v", patience)) })
	defer stall.Stop()

	draft := NewDraft(emit, func() { stall.Reset(patience) })
	resp, err := post(ctx, client, ep, req, body)
	if err == nil {
		defer resp.Body.Close()
		err = readReply(clip.Body(resp, maxReplyBytes), maxEventBytes, draft, ep.Format.Decoder(draft), func(left time.Duration) { stall.Reset(left) })
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return draft.Message(), err
}

// failure makes any error a classified [*Error] that is short and holds no key.
func (e Endpoint) failure(err error, request []byte) *Error {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err // its URL may have a key in the query
		}
		failure = &Error{Message: err.Error(), body: "-"}
	}
	failure.Cause = classify(failure)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		failure.Message, failure.Cause = op.Err.Error(), Unreachable
	}
	if len(e.Key) >= 8 {
		failure.Message = strings.ReplaceAll(failure.Message, e.Key, "[key]")
	}
	failure.Message, failure.endpoint, failure.request = fmt.Sprintf("%.600s", failure.Message), e, request
	return failure
}

// post sends the body, and returns the response if it is a success.
func post(ctx context.Context, client *http.Client, ep Endpoint, req core.Request, body []byte) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, ep.URL(ep.Format.Path()), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	out.Header.Set("Content-Type", "application/json")
	out.Header.Set("Accept", "text/event-stream, application/json")
	out.Header.Set("User-Agent", "talaria")
	// Not sent. It lets net/http resend when a kept-alive connection proves dead.
	out.Header["Idempotency-Key"] = nil
	ep.Format.Authorize(out.Header, ep)
	initiator := "agent"
	if n := len(req.Messages); n > 0 && req.Messages[n-1].Key != "" {
		initiator = "user"
	}
	for name, value := range ep.Headers {
		out.Header.Set(name, strings.NewReplacer("{session}", req.Session, "{initiator}", initiator).Replace(value))
	}
	resp, err := client.Do(out)
	if err != nil || resp.StatusCode < 300 {
		return resp, err
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // the status says enough without it
	failure := ParseError(resp.StatusCode, data)
	failure.RetryAfter = cmp.Or(retryAfter(resp.Header), failure.RetryAfter)
	if to, err := resp.Location(); err == nil {
		failure.Message = "it redirects to " + to.Scheme + "://" + to.Host + to.Path + "; if you trust that, put it in base_url"
	}
	return nil, failure
}

// URL returns the address of a path on the server. The base may have its version
// or not, and may be a whole endpoint's URL.
func (e Endpoint) URL(path string) string {
	u, err := url.Parse(e.BaseURL)
	if err != nil {
		return e.BaseURL
	}
	u.Path = strings.TrimRight(u.Path, "/")
	for _, suffix := range []string{"/chat/completions", "/responses", "/messages"} {
		u.Path = strings.TrimSuffix(u.Path, suffix)
	}
	if !e.Unversioned && !hasVersion(e.BaseURL) {
		u = u.JoinPath("v1")
	}
	return u.JoinPath(path).String()
}

func hasVersion(base string) bool {
	u, err := url.Parse(base)
	return err == nil && slices.ContainsFunc(strings.Split(u.Path, "/"), func(s string) bool {
		return len(s) > 1 && s[0] == 'v' && s[1] >= '0' && s[1] <= '9'
	})
}
