// Package guard is the HTTP client for addresses that a model chooses. It connects only to
// the public internet.
package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

const (
	maxRedirects   = 10
	connectTimeout = 15 * time.Second
	headerTimeout  = time.Minute
	totalTimeout   = 5 * time.Minute
	// headStart is how long an address is tried alone, as in RFC 8305.
	headStart = 250 * time.Millisecond
)

// Client returns a client that judges the address of every connection, those of redirects too.
//
// A proxy from the environment is the owner's choice, so it may itself be private. The target
// is then resolved and judged here first, but the proxy resolves it again.
func Client(allowPrivate bool) *http.Client {
	return network{
		allowPrivate: allowPrivate,
		resolve:      net.DefaultResolver.LookupNetIP,
		dial:         new(net.Dialer).DialContext,
		proxy:        http.ProxyFromEnvironment,
	}.client()
}

type dialFunc func(ctx context.Context, protocol, address string) (net.Conn, error)

type network struct {
	allowPrivate bool
	resolve      func(ctx context.Context, protocol, host string) ([]netip.Addr, error)
	dial         dialFunc
	proxy        func(*http.Request) (*url.URL, error)
}

func (n network) client() *http.Client {
	r := &router{network: n, direct: newTransport(n.dialJudged), proxied: newTransport(n.dial)}
	r.proxied.Proxy = n.proxy
	return &http.Client{
		Transport: r,
		Timeout:   totalTimeout,
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return fmt.Errorf("stopped after %d redirects", maxRedirects)
			}
			return nil
		},
	}
}

func newTransport(dial dialFunc) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, protocol, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, connectTimeout)
			defer cancel()
			return dial(ctx, protocol, address)
		},
		ForceAttemptHTTP2:      true,
		TLSHandshakeTimeout:    connectTimeout,
		ResponseHeaderTimeout:  headerTimeout,
		MaxResponseHeaderBytes: 1 << 20,
		MaxIdleConns:           16,
		IdleConnTimeout:        30 * time.Second,
	}
}

// router has two transports so that the leave to dial a proxy never extends to a target.
type router struct {
	network
	direct, proxied *http.Transport
}

func (r *router) RoundTrip(req *http.Request) (*http.Response, error) {
	proxy, err := r.proxy(req)
	if err == nil && proxy == nil {
		return r.direct.RoundTrip(req)
	}
	if err == nil {
		_, err = r.addresses(req.Context(), req.URL.Hostname())
	}
	if err == nil {
		return r.proxied.RoundTrip(req)
	}
	if req.Body != nil {
		_ = req.Body.Close() // a RoundTripper must, even when it fails
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		err = fmt.Errorf("%w; a name must resolve on this machine to be checked before it goes to the proxy", err)
	}
	return nil, err
}

func (r *router) CloseIdleConnections() {
	r.direct.CloseIdleConnections()
	r.proxied.CloseIdleConnections()
}

// addresses resolves a host, and refuses it if any of its addresses is refused.
func (n network) addresses(ctx context.Context, host string) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(host)
	addrs := []netip.Addr{literal}
	if err != nil {
		if addrs, err = n.resolve(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	if len(addrs) == 0 {
		return nil, &net.DNSError{Err: "no address", Name: host, IsNotFound: true}
	}
	for _, addr := range addrs {
		if err := judge(addr, n.allowPrivate); err != nil {
			return nil, fmt.Errorf("%s is at %s: %w", host, addr.Unmap(), err)
		}
	}
	return addrs, nil
}

// dialJudged dials the very addresses that were judged, so a second answer from DNS gains nothing.
func (n network) dialJudged(ctx context.Context, protocol, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := n.addresses(ctx, host)
	if err != nil {
		return nil, err
	}
	return race(ctx, addrs, func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		return n.dial(ctx, protocol, net.JoinHostPort(addr.Unmap().String(), port))
	})
}

// race returns the first connection made, so that a dead address or a broken IPv6 route costs little.
func race(ctx context.Context, addrs []netip.Addr, dial func(context.Context, netip.Addr) (net.Conn, error)) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, over := make(chan result), make(chan struct{})
	defer close(over)
	attempt := func(addr netip.Addr) {
		conn, err := dial(ctx, addr)
		select {
		case results <- result{conn, err}:
		case <-over:
			if err == nil {
				_ = conn.Close()
			}
		}
	}
	var firstErr error
	for started, failed := 0, 0; failed < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go attempt(addrs[started])
			started, next = started+1, time.After(headStart)
		}
		select {
		case <-next:
		case r := <-results:
			if r.err == nil {
				return r.conn, nil
			}
			failed, firstErr = failed+1, cmp.Or(firstErr, r.err)
		}
	}
	return nil, firstErr
}
