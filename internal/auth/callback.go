package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// callback receives the browser on loopback when a login is approved.
type callback struct {
	uri      string
	path     string
	listener net.Listener
}

func isLoopback(u *url.URL) bool {
	return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}

func listen(ctx context.Context, uri string) (*callback, error) {
	u, err := url.Parse(cmp.Or(uri, "http://127.0.0.1:0/callback"))
	if err != nil || !isLoopback(u) {
		return nil, errors.New("redirect_uri must be on this machine, such as http://127.0.0.1:8765/callback")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", u.Host)
	if err != nil {
		return nil, fmt.Errorf("%w; close whatever uses that port, such as another login", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	u.Host = net.JoinHostPort(u.Hostname(), port)
	return &callback{u.String(), cmp.Or(u.Path, "/"), listener}, nil
}

func (c *callback) close() { _ = c.listener.Close() } // await may have closed it

// await returns the parameters that the provider sent back, through the browser
// or through the person. A request with the wrong state is turned away and
// changes nothing.
func (c *callback) await(ctx context.Context, state string, pasted <-chan string) (params url.Values, err error) {
	arrived := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != c.path || r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the login that Talaria is waiting for.", http.StatusBadRequest)
			return
		}
		http.Error(w, "You can close this page and go back to Talaria.", http.StatusOK)
		select {
		case arrived <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = server.Serve(c.listener) }()
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // so that the page above is sent
	}()

	for params == nil {
		select {
		case params = <-arrived:
		case text, more := <-pasted:
			if !more {
				pasted = nil
			} else if params = parsePasted(text, state); params != nil && params.Get("state") != state {
				return nil, errors.New("that address is from another login; run the command again")
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	if params.Get("code") == "" {
		return nil, fmt.Errorf("the login was not approved: %.200s", strings.TrimSpace(params.Get("error")+" "+params.Get("error_description")))
	}
	return params, nil
}

func parsePasted(text, state string) url.Values {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	if u, err := url.Parse(text); err == nil && u.RawQuery != "" {
		return u.Query()
	}
	return url.Values{"code": {text}, "state": {state}}
}
