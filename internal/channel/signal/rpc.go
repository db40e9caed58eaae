package signal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/talaria/talaria/internal/channel"
)

const (
	daemonCommand = "signal-cli -a NUMBER daemon --http 127.0.0.1:8080 --receive-mode on-connection --no-receive-stdout"
	wrongAccount  = "signal-cli does not serve SIGNAL_ACCOUNT: compare it with \"signal-cli listAccounts\" and the daemon's -a"
	// maxAnswer has room for the base64 of the largest file that the gateway takes.
	maxAnswer = 70 << 20
)

type params map[string]any

func (a *adapter) call(ctx context.Context, method string, p params, result any) error {
	p["account"] = a.account
	body, err := a.client.OpenAtMost(ctx, http.MethodPost, a.base+"/api/v1/rpc", nil, params{"jsonrpc": "2.0", "id": 1, "method": method, "params": p}, maxAnswer)
	if err != nil {
		return withFix(err)
	}
	defer body.Close()
	answer := struct {
		Result any
		Error  *rpcError
	}{Result: result}
	if err := json.NewDecoder(body).Decode(&answer); err != nil {
		return fmt.Errorf("signal-cli's answer cannot be read: %w", err)
	} else if answer.Error != nil {
		return answer.Error.explained()
	}
	return nil
}

type rpcError struct {
	Code    int
	Message string
	Data    struct {
		Response struct {
			Results []struct {
				Type              string
				RetryAfterSeconds int32
			}
		}
	}
}

func (e *rpcError) explained() error {
	const userError, untrustedKey, rateLimit, noMethod, badParams = -1, -4, -5, -32601, -32602
	text, wait, passing := fmt.Sprintf("signal-cli: %.300s", e.Message), time.Duration(0), false
	for _, r := range e.Data.Response.Results {
		wait = max(wait, time.Duration(r.RetryAfterSeconds)*time.Second)
		passing = passing || r.Type == "NETWORK_FAILURE" || r.Type == "RATE_LIMIT_FAILURE"
	}
	if results := e.Data.Response.Results; len(results) > 0 {
		text += fmt.Sprintf(" (%.40s)", results[0].Type)
	}
	switch {
	case e.Code == rateLimit:
		if wait == 0 {
			wait = time.Minute
		}
		return fmt.Errorf("%s; if it lasts, see submitRateLimitChallenge in its manual: %w", text, &channel.Throttled{After: wait})
	case e.Code == untrustedKey:
		return fmt.Errorf("%w: their safety number has changed; check it, and accept it with \"signal-cli trust\"", channel.ErrRefused)
	case e.Code == badParams:
		return fmt.Errorf("%w: %s", channel.ErrRefused, wrongAccount)
	case e.Code == userError && !passing, e.Code == noMethod: // a send that found no network is a "user error" too
		return fmt.Errorf("%w: %s", channel.ErrRefused, text)
	}
	return errors.New(text)
}

// explain puts words to the daemon's statuses, which come without a body.
func explain(f *channel.Failure) {
	switch f.Status {
	case http.StatusBadRequest:
		f.Text = wrongAccount
	case http.StatusNotFound:
		f.Text = "SIGNAL_HTTP_URL is not signal-cli's own daemon; run: " + daemonCommand
	case http.StatusMisdirectedRequest:
		f.Text = "signal-cli refuses this name for its host: give SIGNAL_HTTP_URL the host and port of its --http"
	}
}

func withFix(err error) error {
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		return fmt.Errorf("%w; run: %s", err, daemonCommand)
	}
	return err
}
