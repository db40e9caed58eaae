// Package llm talks to model servers. It holds what the wire formats share: the
// HTTP exchange, the last pass over a history, the error classifier, and the
// wrappers that recover from errors. Each format is a package below this one.
package llm

import (
	"cmp"
	"context"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/spend"
)

// Call makes one request of an endpoint. Keys, repairs and metering are Calls
// that wrap Calls. With an error, the message holds only the usage so far.
type Call func(ctx context.Context, ep Endpoint, req core.Request, emit func(core.Delta)) (core.Message, error)

// Endpoint is one model on one server, and how to ask it.
type Endpoint struct {
	Provider string
	Model    string
	BaseURL  string
	Format   Format
	Key      string
	// KeyAdvice tells the user what to do if the key is refused.
	KeyAdvice string
	// Headers may hold {session} and {initiator}, which is "user" or "agent".
	Headers map[string]string
	Facts
	Quirks

	// Effort is the reasoning effort; empty leaves it to the model.
	Effort      string
	Temperature *float64
	// MaxTokens caps the output. Zero leaves it to the server where that is allowed.
	MaxTokens int
	// Extra is laid over the request's top-level fields.
	Extra map[string]any
	// Stall is how long the server may send no content, and Timeout how long a
	// request may take. Zero means the default.
	Stall, Timeout time.Duration
}

// Facts is what is known about a model. A zero field is unknown.
type Facts struct {
	Window    int          `json:"window,omitempty"`
	MaxOutput int          `json:"max_output,omitempty"`
	Price     *spend.Price `json:"price,omitempty"`
	Reasons   *bool        `json:"reasons,omitempty"`
	Efforts   []string     `json:"efforts,omitempty"`
}

// Over fills the gaps in these facts from others.
func (f Facts) Over(other Facts) Facts {
	if f.Efforts == nil {
		f.Efforts = other.Efforts
	}
	return Facts{
		cmp.Or(f.Window, other.Window), cmp.Or(f.MaxOutput, other.MaxOutput),
		cmp.Or(f.Price, other.Price), cmp.Or(f.Reasons, other.Reasons), f.Efforts,
	}
}

// Efforts are the levels of reasoning, least first.
var Efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Level returns the effort to ask for: the nearest that the model has, medium
// if none was chosen and the model is known to have it, or else "".
func (e Endpoint) Level() string {
	switch {
	case e.Reasons != nil && !*e.Reasons:
		return ""
	case e.Effort == "" && slices.Contains(e.Efforts, "medium"):
		return "medium"
	case e.Effort == "" || e.Effort == "none" || len(e.Efforts) == 0:
		return e.Effort
	}
	distance := func(level string) int {
		d := slices.Index(Efforts, level) - slices.Index(Efforts, e.Effort)
		return max(2*d-1, -2*d) // a tie goes to more thought
	}
	return slices.MinFunc(e.Efforts, func(a, b string) int { return distance(a) - distance(b) })
}

// Name identifies the model as the issuer of a message.
func (e Endpoint) Name() string { return e.Provider + "/" + e.Model }

// Is reports whether the model's name has one of the words. It finds a family
// behind any proxy.
func (e Endpoint) Is(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(e.Model), word) })
}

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
	Encode(req core.Request, ep Endpoint) Body
	// Decoder returns a function that adds the data of one event to the draft.
	Decoder(d *Draft) func(data []byte) error
}

// Bearer is the usual way to send a key. A format embeds it.
type Bearer struct{}

// Authorize implements part of [Format].
func (Bearer) Authorize(h http.Header, ep Endpoint) {
	if ep.Key != "" {
		h.Set("Authorization", "Bearer "+ep.Key)
	}
}

// DataURL encodes an image for the formats that take one as a URL.
func DataURL(image core.Image) string {
	return "data:" + image.MIME + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

// Notice is a line for the user about a retry, a wait or a change of plan.
func Notice(text string) core.Delta { return core.Delta{Kind: core.DeltaNotice, Text: text} }
