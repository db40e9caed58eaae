package telegram

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/clip"
)

const (
	callTimeout = pollWait + 15*time.Second
	maxAnswer   = 16 << 20
)

// client calls the Bot API. The token is in every URL, so no foreign text enters an error but through hide.
type client struct {
	web         *http.Client
	base, token string
}

// call decodes a method's result into result, unless that is nil.
func (c client) call(ctx context.Context, method string, params url.Values, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body := params.Encode()
	return c.post(ctx, method, "application/x-www-form-urlencoded", strings.NewReader(body), int64(len(body)), result)
}

func (c client) post(ctx context.Context, method, contentType string, body io.Reader, size int64, result any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+"/bot"+c.token+"/"+method, body)
	if err != nil {
		return c.broken(ctx, method, err)
	}
	req.ContentLength = size
	req.Header.Set("Content-Type", contentType)
	resp, err := c.web.Do(req)
	if err != nil {
		return c.broken(ctx, method, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return c.refusal(method, resp)
	}
	answer := struct {
		OK     bool
		Result any
	}{Result: result}
	if err := json.NewDecoder(clip.Body(resp, maxAnswer)).Decode(&answer); err != nil {
		return c.broken(ctx, method, err)
	} else if !answer.OK {
		return fmt.Errorf("telegram: %s: the answer is not the Bot API's", method)
	}
	return nil
}

// broken describes a call that got no answer. It does not wrap err, which holds the URL.
func (c client) broken(ctx context.Context, method string, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("telegram: %s: %w", method, ctx.Err())
	}
	return fmt.Errorf("telegram: %s: %s", method, c.hide(err.Error()))
}

func (c client) hide(text string) string {
	_, secret, _ := strings.Cut(c.token, ":") // the rest is the bot's public id
	return strings.ReplaceAll(text, secret, "***")
}

// apiError is a failure that Telegram reported. Its kind, if any, is one of the channel package's errors.
type apiError struct {
	status int
	text   string
	kind   error
}

func (e *apiError) Error() string { return e.text }
func (e *apiError) Unwrap() error { return e.kind }

func (c client) refusal(method string, resp *http.Response) error {
	var answer struct {
		Description string
		Parameters  struct {
			RetryAfter int   `json:"retry_after"`
			MigratedTo int64 `json:"migrate_to_chat_id"`
		}
	}
	if json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(&answer) != nil || answer.Description == "" {
		answer.Description = resp.Status // a proxy's page
	}
	e := &apiError{status: resp.StatusCode, text: "telegram: " + method + ": " + c.hide(answer.Description)}
	switch e.status {
	case http.StatusTooManyRequests: // Telegram does not say whether a limit is the chat's or the bot's
		e.kind = &channel.Throttled{After: time.Duration(max(answer.Parameters.RetryAfter, 1)) * time.Second}
	case http.StatusUnauthorized:
		e.kind = channel.ErrRefused
		e.text += ": check TELEGRAM_BOT_TOKEN against the one that @BotFather shows"
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusRequestEntityTooLarge:
		e.kind = channel.ErrRefused
		if e.status == http.StatusBadRequest && strings.Contains(strings.ToLower(answer.Description), "entit") {
			e.kind = channel.ErrMarkup // "can't parse entities", ENTITIES_TOO_LONG and the like
		} else if id := answer.Parameters.MigratedTo; id != 0 {
			e.text += fmt.Sprintf(": its id is now %d", id)
		}
	}
	return e
}

// asJSON encodes a parameter that is a list or an object. Ours hold only strings, so it cannot fail.
func asJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}
