package mcp

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/guard"
)

// oauthClient talks to authorization servers. No redirect takes a secret to another host.
func (s *server) oauthClient() *http.Client {
	return &http.Client{Transport: oauthTransport{s}, Timeout: 30 * time.Second, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		first := via[0]
		if len(via) > 5 || req.URL.Scheme != first.URL.Scheme || first.Method != http.MethodGet && req.URL.Host != first.URL.Host {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

// oauthTransport guards every address but the one in the settings, as the server names the others.
type oauthTransport struct{ server *server }

func (t oauthTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	own, err := url.Parse(t.server.URL)
	if err != nil {
		return nil, err
	} else if strings.EqualFold(req.URL.Host, own.Host) {
		return http.DefaultTransport.RoundTrip(req)
	}
	req = req.Clone(req.Context())
	req.Close = true // the transport serves only this request
	return guard.Client(t.server.config.AllowPrivate || isPrivate(own.Hostname())).Transport.RoundTrip(req)
}

// isPrivate goes by how a host is written, since its owner chooses what a name resolves to.
func isPrivate(host string) bool {
	addr, _ := netip.ParseAddr(host) // a name gives an address that is neither
	return strings.EqualFold(host, "localhost") || addr.IsLoopback() || addr.IsPrivate()
}
