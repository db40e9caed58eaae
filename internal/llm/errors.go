package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Error is a failed attempt to get a reply.
type Error struct {
	// Status is the HTTP status, or 0 for a failure before or after it.
	Status  int
	Message string
	// RetryAfter is when the server says that it will serve this key again.
	RetryAfter time.Duration
	Cause      Cause

	body     string // the message unescaped and then the whole error, in lower case
	request  []byte
	endpoint Endpoint
}

// sent reports whether the failed request had a field, at any depth.
func (e *Error) sent(field string) bool { return bytes.Contains(e.request, []byte(`"`+field+`":`)) }

// Summary says what happened, without advice.
func (e *Error) Summary() string {
	switch {
	case e.Cause == Unreachable:
		return fmt.Sprintf("cannot reach %s: %s", e.endpoint.Host(), e.Message)
	case e.Status != 0:
		return fmt.Sprintf("%s answered %d: %s", e.endpoint.Name(), e.Status, e.Message)
	}
	return e.endpoint.Name() + ": " + e.Message
}

func (e *Error) Error() string {
	advice := causes[e.Cause].advice
	if e.Cause == BadKey {
		advice = cmp.Or(e.endpoint.KeyAdvice, advice)
	}
	if e.RetryAfter > time.Minute {
		advice += fmt.Sprintf(" It should work again in %v.", e.RetryAfter.Round(time.Minute))
	}
	return strings.TrimSpace(e.Summary() + "\n" + advice)
}

// errorStatus maps the types of errors that arrive inside a stream to the
// status that they would have had before it.
var errorStatus = map[string]int{
	"invalid_request_error": 400, "invalid_prompt": 400, "authentication_error": 401, "billing_error": 402, "permission_error": 403,
	"not_found_error": 404, "request_too_large": 413, "rate_limit_error": 429, "rate_limit_exceeded": 429, "overloaded_error": 529,
}

// ParseError reads an error in any of the shapes that servers give it.
func ParseError(status int, body []byte) *Error {
	body = body[:min(len(body), maxErrorBytes)]
	e := &Error{Status: status}
	var value any
	if json.Unmarshal(body, &value) != nil {
		value = string(body)
	}
	e.absorb(value)
	e.body = strings.ToLower(e.Message + " " + string(body))
	if e.Message = strings.Join(strings.Fields(e.Message), " "); e.Message == "" || strings.HasPrefix(e.Message, "<") {
		e.Message = cmp.Or(http.StatusText(e.Status), "the server reported an error") // not a proxy's HTML page
	}
	e.RetryAfter = resetIn(e.body)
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
		for _, key := range []string{"status_code", "code", "type", "status"} {
			code := fmt.Sprint(v[key])
			if number, _ := strconv.Atoi(code); e.Status == 0 && number >= 400 && number < 600 {
				e.Status = number
			}
			e.Status = cmp.Or(e.Status, errorStatus[code])
		}
		for _, key := range []string{"message", "msg", "loc", "error", "detail", "metadata", "raw"} {
			e.absorb(v[key])
		}
	}
}

// pattern compiles on first use, so that a run with no error pays nothing.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var resetField = pattern(`"(resets_in_seconds|retrydelay|resets_at|x-ratelimit-reset)"\s*:\s*"?([0-9.]+)`)

// resetIn finds a wait, or a Unix time in seconds or milliseconds, in an error's body.
func resetIn(body string) time.Duration {
	m := resetField().FindStringSubmatch(body)
	if m == nil {
		return 0
	}
	seconds, _ := strconv.ParseFloat(m[2], 64)
	if seconds > 1e12 {
		seconds /= 1000
	}
	if seconds > 1e9 {
		seconds -= float64(time.Now().Unix())
	}
	return duration(seconds)
}

func retryAfter(h http.Header) time.Duration {
	if millis, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil {
		return duration(millis / 1000)
	}
	if seconds, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil {
		return duration(seconds)
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return duration(time.Until(at).Seconds())
	}
	return 0
}

// duration bounds a wait that a server named. It is never zero, which means none.
func duration(seconds float64) time.Duration {
	const month = 31 * 24 * 3600
	if !(seconds > 0.001) { // NaN too
		return time.Millisecond
	}
	return time.Duration(min(seconds, month) * float64(time.Second))
}

// NewError returns a failure that happened before any request, such as in a login.
func NewError(cause Cause, ep Endpoint, message string) *Error {
	return &Error{Message: message, Cause: cause, endpoint: ep}
}
