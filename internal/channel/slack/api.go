package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/clip"
)

const (
	callTimeout = 30 * time.Second
	maxAnswer   = 16 << 20
)

// apiError is an answer with "ok": false.
type apiError struct{ method, code, fix string }

func (e *apiError) Error() string { return "slack: " + e.method + ": " + e.code + e.fix }

func (e *apiError) Unwrap() error {
	switch e.code {
	case "internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org", "org_login_required":
		return nil
	case "ratelimited", "rate_limited":
		return throttled("")
	case "invalid_blocks", "invalid_blocks_format":
		return channel.ErrMarkup
	}
	return channel.ErrRefused
}

// call makes one attempt at a Web API method, and decodes its answer into result.
func (a *adapter) call(ctx context.Context, method string, form url.Values, result any) error {
	_, err := a.exchange(ctx, method, form, result)
	return err
}

// exchange is call, with the answer's header.
func (a *adapter) exchange(ctx context.Context, method string, form url.Values, result any) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.base.JoinPath(method).String(), strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	variable, token := "SLACK_BOT_TOKEN", a.botToken
	if method == "apps.connections.open" {
		variable, token = "SLACK_APP_TOKEN", a.appToken
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := a.do(req)
	if err != nil {
		return nil, fmt.Errorf("slack: %s: %w", method, err)
	}
	defer resp.Body.Close()

	var status struct {
		OK            bool
		Error, Needed string
	}
	body, err := io.ReadAll(clip.Body(resp, maxAnswer))
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	if err == nil && status.OK && result != nil {
		err = json.Unmarshal(body, result)
	}
	if err != nil {
		return nil, fmt.Errorf("slack: %s: reading the answer: %w", method, err)
	}
	if !status.OK {
		return nil, &apiError{method, status.Error, fix(status.Error, variable, status.Needed)}
	}
	return resp.Header, nil
}

func fix(code, variable, scope string) string {
	switch code {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type":
		return ": check " + variable
	case "missing_scope":
		return ": give " + variable + " the scope " + scope + ", and reinstall the app"
	case "not_in_channel":
		return ": /invite the bot to the channel"
	}
	return ""
}

// do sends a request, and turns any status but 200 into an error.
func (a *adapter) do(req *http.Request) (*http.Response, error) {
	client := *a.http
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if len(via) > 5 {
			return errors.New("too many redirects")
		}
		if !a.owns(next.URL) {
			next.Header.Del("Authorization")
		}
		return nil
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp, nil
	}
	defer resp.Body.Close()
	switch code := resp.StatusCode; {
	case code == http.StatusTooManyRequests:
		return nil, throttled(resp.Header.Get("Retry-After"))
	case code/100 == 4 && code != http.StatusRequestTimeout:
		return nil, fmt.Errorf("%w: status %d", channel.ErrRefused, code)
	}
	return nil, fmt.Errorf("status %d", resp.StatusCode)
}

// owns reports whether an address is Slack's, and so may see a token.
func (a *adapter) owns(u *url.URL) bool {
	host := "." + strings.ToLower(u.Hostname())
	return u.Scheme == a.base.Scheme && u.Host == a.base.Host ||
		u.Scheme == "https" && (strings.HasSuffix(host, ".slack.com") || strings.HasSuffix(host, ".slack-gov.com"))
}

// throttled is never Everywhere: each method has its own limit, so one on edits must not hold back other chats' answers.
func throttled(retryAfter string) error {
	seconds, _ := strconv.Atoi(retryAfter)
	return &channel.Throttled{After: time.Duration(min(max(seconds, 1), 3600)) * time.Second}
}

// withoutURL drops the address from an error: those of sockets and uploads are credentials.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// page is part of a list, of conversations or of posts.
type page struct {
	Channels []struct{ ID, Name string }
	Messages []post
	Meta     struct {
		Next string `json:"next_cursor"`
	} `json:"response_metadata"`
}

// pages shows each page of a list to see. It waits out rate limits, since starting again would only meet them again.
func (a *adapter) pages(ctx context.Context, method string, form url.Values, see func(page)) error {
	form.Set("limit", "200")
	for {
		var p page
		err := a.call(ctx, method, form, &p)
		if limit, ok := errors.AsType[*channel.Throttled](err); ok {
			select {
			case <-time.After(limit.After):
				continue
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err != nil {
			return err
		}
		if see(p); p.Meta.Next == "" {
			return nil
		}
		form.Set("cursor", p.Meta.Next)
	}
}
