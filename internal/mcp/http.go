package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/talaria/talaria/internal/clip"
)

func (s *server) overHTTP(creds credentials) (_ sdk.Transport, cut func(), _ error) {
	origin, err := url.Parse(s.URL)
	if err != nil || origin.Scheme != "http" && origin.Scheme != "https" {
		return nil, nil, errors.New("its url must begin with https:// or http://")
	}
	life, cut := context.WithCancel(context.Background())
	client := &http.Client{Transport: &signer{s, origin, creds, life}}
	if s.sse() {
		return &sdk.SSEClientTransport{Endpoint: s.URL, HTTPClient: client, MaxEventSize: maxMessage}, cut, nil
	}
	return &sdk.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, MaxEventSize: maxMessage}, cut, nil
}

// signer adds headers and tokens to requests for the server's own origin. A redirect
// or an SSE endpoint that leads elsewhere gets neither.
type signer struct {
	server *server
	origin *url.URL
	creds  credentials // nil if the headers do that job
	life   context.Context
}

// loginError is a server's demand for a login.
type loginError struct {
	server    string
	challenge http.Header
}

func (e *loginError) Error() string {
	return fmt.Sprintf("it needs a login; run \"talaria mcp login %s\"", e.server)
}

func (s *signer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != s.origin.Scheme || !strings.EqualFold(req.URL.Host, s.origin.Host) {
		return s.send(req)
	}
	req = req.Clone(req.Context())
	for name, value := range s.server.Headers {
		req.Header.Set(name, value)
	}
	if s.creds == nil {
		return s.send(req)
	}
	resp, err := s.authorized(req)
	// A server may refuse the optional stream of notifications and still work.
	if err != nil || req.Method == http.MethodGet && !s.server.sse() {
		return resp, err
	}
	if wanted := missingScopes(resp); resp.StatusCode == http.StatusUnauthorized || wanted != nil {
		defer resp.Body.Close()
		return nil, errors.Join(&loginError{s.server.name, resp.Header}, s.creds.want(req.Context(), wanted))
	}
	return resp, nil
}

// authorized sends a request once more if its token is refused and another can be had.
// That repeats nothing, as the server did not act on it.
func (s *signer) authorized(req *http.Request) (*http.Response, error) {
	token, err := s.creds.token(req.Context())
	if err != nil {
		return nil, err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := s.send(req)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	renewed, err := s.creds.renew(req.Context(), token, resp.Header)
	if err == nil && (renewed == "" || renewed == token) {
		return resp, nil
	}
	_ = resp.Body.Close()
	if req = req.Clone(req.Context()); err == nil && req.GetBody != nil {
		req.Body, err = req.GetBody()
	}
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+renewed)
	return s.send(req)
}

// send bounds a request by the link's life, and a response by maxMessage.
func (s *signer) send(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	stop := context.AfterFunc(s.life, cancel)
	release := func() { stop(); cancel() }
	resp, err := http.DefaultTransport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		release()
		return nil, err
	}
	// The SDK limits each event of a stream.
	if resp.StatusCode != http.StatusOK || !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		resp.Body = clip.Body(resp, maxMessage)
	}
	resp.Body = &body{resp.Body, release}
	return resp, nil
}

type body struct {
	io.ReadCloser
	release func()
}

func (b *body) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

// missingScopes returns the scopes for lack of which a request was forbidden, or nil.
func missingScopes(resp *http.Response) []string {
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // a bad one names none
	for _, c := range challenges {
		if resp.StatusCode == http.StatusForbidden && c.Params["error"] == "insufficient_scope" {
			return strings.Fields(c.Params["scope"])
		}
	}
	return nil
}
