package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Error is a failed attempt to get a reply.
type Error struct {
	// Status is the HTTP status, or 0 for a failure before or after it.
	Status     int
	Message    string
	RetryAfter time.Duration

	endpoint    Endpoint
	unreachable bool
}

// Transient reports whether the same request may succeed later.
func (e *Error) Transient() bool {
	return e.Status == 0 || e.Status >= 500 ||
		e.Status == http.StatusRequestTimeout || e.Status == http.StatusConflict || e.Status == http.StatusTooManyRequests
}

// Summary says what happened, without advice.
func (e *Error) Summary() string {
	switch {
	case e.unreachable:
		return fmt.Sprintf("cannot reach %s: %s", e.endpoint.Host(), e.Message)
	case e.Status != 0:
		return fmt.Sprintf("%s answered %d: %s", e.endpoint.Name(), e.Status, e.Message)
	}
	return e.endpoint.Name() + ": " + e.Message
}

func (e *Error) Error() string {
	advice := ""
	switch {
	case e.unreachable:
		advice = "Check that the server is running, and model.base_url and your network."
	case e.Status == http.StatusUnauthorized, e.Status == http.StatusForbidden:
		advice = "Check the key in " + cmp.Or(e.endpoint.KeySource, "model.api_key") + "."
	case e.Status == http.StatusNotFound:
		advice = "Check model.default, model.base_url and model.api_mode."
	case e.Transient():
		advice = "Try again later, or choose another model with -m."
	}
	return strings.TrimSpace(e.Summary() + "\n" + advice)
}

// errorStatus maps the types of errors that arrive inside a stream to the
// status that they would have had before it.
var errorStatus = map[string]int{
	"invalid_request_error": 400, "invalid_prompt": 400, "context_length_exceeded": 400, "authentication_error": 401,
	"billing_error": 402, "permission_error": 403, "not_found_error": 404, "request_too_large": 413,
	"rate_limit_error": 429, "rate_limit_exceeded": 429, "insufficient_quota": 429, "overloaded_error": 529,
}

// ParseError reads an error in any of the shapes that servers give it.
func ParseError(status int, body []byte) *Error {
	e := &Error{Status: status}
	var value any
	if json.Unmarshal(body, &value) != nil {
		value = string(body)
	}
	e.absorb(value)
	if e.Message = strings.Join(strings.Fields(e.Message), " "); e.Message == "" || strings.HasPrefix(e.Message, "<") {
		e.Message = cmp.Or(http.StatusText(e.Status), "the server reported an error") // not a proxy's HTML page
	}
	return e
}

func (e *Error) absorb(value any) {
	switch v := value.(type) {
	case string:
		e.Message += " " + v
	case []any:
		for _, item := range v {
			e.absorb(item)
		}
	case map[string]any:
		for _, key := range []string{"code", "type", "status"} {
			code := fmt.Sprint(v[key])
			if number, _ := strconv.Atoi(code); e.Status == 0 && number >= 400 && number < 600 {
				e.Status = number
			}
			e.Status = cmp.Or(e.Status, errorStatus[code])
		}
		for _, key := range []string{"message", "msg", "error", "detail", "metadata", "raw"} {
			e.absorb(v[key])
		}
	}
}

func retryAfter(h http.Header) time.Duration {
	for i, name := range []string{"Retry-After-Ms", "Retry-After"} {
		if n, err := strconv.ParseFloat(h.Get(name), 64); err == nil && n >= 0 && n < 1e9 {
			return time.Duration(n * float64([]time.Duration{time.Millisecond, time.Second}[i]))
		}
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
