// Package llm talks to model servers. It holds what the wire formats share: the
// HTTP exchange, the last pass over a history, error classes and retries. Each
// format is a package below this one.
package llm

import (
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
)

// Endpoint is one model on one server.
type Endpoint struct {
	Provider string
	Model    string
	BaseURL  string
	Key      string
	// KeySource tells the user where the key is set.
	KeySource string
	// Window is the context window in tokens.
	Window int
	// Stall is how long the server may send no content. Zero means a default.
	Stall time.Duration
}

// Name identifies the model as the issuer of a message.
func (e Endpoint) Name() string { return e.Provider + "/" + e.Model }

// Host is the server's host and port.
func (e Endpoint) Host() string {
	if u, err := url.Parse(e.BaseURL); err == nil {
		return u.Host
	}
	return ""
}

// IsLocal reports whether the server is on this machine or its network.
func (e Endpoint) IsLocal() bool {
	host := (&url.URL{Host: e.Host()}).Hostname()
	if ip := net.ParseIP(host); ip != nil {
		return ip.IsLoopback() || ip.IsPrivate() || ip.IsUnspecified()
	}
	return !strings.Contains(host, ".") || strings.HasSuffix(host, ".local") || strings.HasSuffix(host, ".internal")
}

// Format is a wire format.
type Format interface {
	// Path follows the base URL and its version.
	Path() string
	Authorize(h http.Header, ep Endpoint)
	// Encode returns the request's body, to be sent as JSON. Its history comes
	// after all that is fixed, so that each body begins like the one before.
	Encode(req core.Request, ep Endpoint) any
	// Decoder returns a function that adds the data of one event to the draft.
	Decoder(d *Draft) func(data []byte) error
}

// DataURL encodes an image for the formats that take one as a URL.
func DataURL(image core.Image) string {
	return "data:" + image.MIME + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}
