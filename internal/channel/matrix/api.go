package matrix

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/channel"
)

const (
	callTimeout = time.Minute
	// maxAnswer leaves room for a sync in which a hundred rooms are full of the largest events.
	maxAnswer = 128 << 20
)

func api(segments ...string) string {
	for i, s := range segments {
		segments[i] = url.PathEscape(s)
	}
	return "/_matrix/client/v3/" + strings.Join(segments, "/")
}

func (a *adapter) open(ctx context.Context, method, path, contentType string, body any) (io.ReadCloser, error) {
	me, err := a.login(ctx)
	if err != nil {
		return nil, err
	}
	header := channel.Bearer(me.Token)
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	answer, err := a.web.OpenAtMost(ctx, method, a.server+path, header, body, maxAnswer)
	if status(err) == http.StatusUnauthorized && a.expire(me) {
		return nil, errExpired
	}
	return answer, err
}

func (a *adapter) call(ctx context.Context, method, path string, body, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := a.open(ctx, method, path, "", body)
	if err != nil {
		return err
	}
	return decode(answer, result)
}

// decode passes over a field of the wrong type: anyone in a room can write one, and it must not stop the rest.
func decode(answer io.ReadCloser, result any) error {
	defer answer.Close()
	err := json.NewDecoder(answer).Decode(&result)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
		return fmt.Errorf("the homeserver's answer cannot be read: %w", err)
	}
	return nil
}

func status(err error) int {
	if f, ok := errors.AsType[*channel.Failure](err); ok {
		return f.Status
	}
	return 0
}

// code is the homeserver's own word for a failure. A status alone may be that of a proxy in front of it.
func code(err error) string {
	var e refusal
	if f, ok := errors.AsType[*channel.Failure](err); ok {
		_ = json.Unmarshal(f.Body, &e) // then it has none
	}
	return e.Code
}

// absent says that what was asked for does not exist, or is no longer ours to see.
func absent(err error) bool { return code(err) == "M_FORBIDDEN" || code(err) == "M_NOT_FOUND" }

// lasting says that the server has answered, and has not asked us to wait. It tells what
// may be let go, where one room's trouble must not hold up the others.
func lasting(err error) bool { return status(err) != 0 && status(err) != http.StatusTooManyRequests }

type refusal struct {
	Code string `json:"errcode"`
	Text string `json:"error"`
	Wait int64  `json:"retry_after_ms"`
}

func explain(f *channel.Failure) {
	var e refusal
	if json.Unmarshal(f.Body, &e) != nil || e.Code == "" {
		f.Text = fmt.Sprintf("the answer was %d %s, and not from a homeserver; check MATRIX_HOMESERVER and that it is up", f.Status, http.StatusText(f.Status))
	} else if f.Text = fmt.Sprintf("%.50s: %.300s", e.Code, e.Text); f.Status == http.StatusUnauthorized {
		f.Text += "; get a new MATRIX_ACCESS_TOKEN, or use MATRIX_PASSWORD instead"
	}
	if t, ok := errors.AsType[*channel.Throttled](f.Kind); ok {
		t.After, t.Everywhere = max(t.After, time.Duration(e.Wait)*time.Millisecond), true
	}
}

// redirect follows a download to where it is stored, without the token. A login is never posted elsewhere.
func redirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if first.Method != http.MethodGet || len(via) > 5 || next.URL.Scheme != "https" && first.URL.Scheme == "https" {
		return http.ErrUseLastResponse
	} else if next.URL.Host != first.URL.Host {
		next.Header.Del("Authorization")
	}
	return nil
}
