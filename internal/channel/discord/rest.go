package discord

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/clip"
)

const (
	userAgent   = "DiscordBot (https://github.com/talaria/talaria, 1)"
	callTimeout = 30 * time.Second
	maxPayload  = 32 << 20 // a large server describes itself in one event
)

// apiError is an answer that is neither a success nor a rate limit.
type apiError struct {
	status  int
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *apiError) Error() string {
	text := fmt.Sprintf("Discord answered %d: %s", e.status, cmp.Or(e.Message, http.StatusText(e.status)))
	switch e.status {
	case http.StatusUnauthorized:
		return text + "; DISCORD_BOT_TOKEN is wrong or was reset: " + tokenFix
	case http.StatusForbidden:
		return text + "; check the bot's permissions in that channel"
	}
	return text
}

func (e *apiError) Is(target error) bool {
	return target == channel.ErrRefused && e.status/100 == 4 && e.status != http.StatusRequestTimeout
}

// outOfReach reports that a thing was deleted, or is hidden from the bot.
func outOfReach(err error) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && e.Code != 0 && e.status != http.StatusUnauthorized && e.Is(channel.ErrRefused) // a proxy's refusal has no code
}

// call makes one request. Either of in and out may be nil.
func (a *adapter) call(ctx context.Context, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var body io.Reader
	if in != nil {
		data, err := json.Marshal(in)
		if err != nil {
			return err
		}
		body = bytes.NewReader(data)
	}
	req, err := http.NewRequestWithContext(ctx, method, a.base+path, body)
	if err != nil {
		return err
	}
	if in != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return a.exchange(req, out)
}

// get waits out rate limits, for the receiving side, which has nobody to retry for it.
func (a *adapter) get(ctx context.Context, path string, out any) error {
	for {
		err := a.call(ctx, http.MethodGet, path, nil, out)
		limit, ok := errors.AsType[*channel.Throttled](err)
		if !ok || limit.After > time.Minute {
			return err
		}
		select {
		case <-time.After(limit.After):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// exchange is the only place where a request gets the token.
func (a *adapter) exchange(req *http.Request, out any) error {
	req.Header.Set("Authorization", "Bot "+a.token)
	body, err := a.open(req, maxPayload)
	if err != nil {
		return err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err == nil && out != nil {
		err = json.Unmarshal(data, out)
	}
	if err != nil {
		return fmt.Errorf("reading Discord's answer: %w", err)
	}
	return nil
}

func (a *adapter) open(req *http.Request, limit int64) (io.ReadCloser, error) {
	req.Header.Set("User-Agent", userAgent)
	resp, err := a.http.Do(req)
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // the URL may hold a signature, or an interaction's token
	}
	if err != nil {
		return nil, fmt.Errorf("reaching Discord: %w", err)
	}
	if resp.StatusCode/100 == 2 {
		return clip.Body(resp, limit), nil
	}
	defer resp.Body.Close()
	var answer struct {
		apiError
		RetryAfter float64 `json:"retry_after"`
		Global     bool    `json:"global"`
	}
	fromProxy := json.NewDecoder(io.LimitReader(resp.Body, 1<<16)).Decode(&answer) != nil
	if answer.status = resp.StatusCode; answer.status != http.StatusTooManyRequests {
		return nil, &answer.apiError
	}
	header, _ := strconv.ParseFloat(resp.Header.Get("Retry-After"), 64)
	seconds := cmp.Or(answer.RetryAfter, header, 1)
	return nil, &channel.Throttled{After: time.Duration(seconds * float64(time.Second)), Everywhere: answer.Global || fromProxy}
}
