package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"
)

// connect reaches a running browser. Its address is the owner's choice, so it is not judged.
func connect(ctx context.Context, endpoint string, limit int64) (*conn, error) {
	var ws *websocket.Conn
	address, err := socketAddress(ctx, endpoint)
	if err == nil {
		ws, _, err = websocket.Dial(ctx, address, nil) //nolint:bodyclose // the library does
	}
	if err != nil {
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err // the URL may hold a token
		}
		return nil, fmt.Errorf("no browser answers at browser.cdp_url: %w", err)
	}
	ws.SetReadLimit(limit)
	return newConn(func() ([]byte, error) {
		_, data, err := ws.Read(context.Background())
		if errors.Is(err, websocket.ErrMessageTooBig) {
			err = errTooLarge
		}
		return data, err
	}, func(data []byte) error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		return ws.Write(ctx, websocket.MessageText, data)
	}, func() { _ = ws.CloseNow() }), nil
}

// socketAddress asks the browser for its WebSocket, unless the endpoint names that already.
func socketAddress(ctx context.Context, endpoint string) (string, error) {
	u, err := url.Parse(endpoint)
	if err != nil {
		return "", err
	}
	if scheme, ok := map[string]string{"ws": "http", "wss": "https"}[u.Scheme]; ok {
		if len(u.Path) > 1 || u.RawQuery != "" {
			return endpoint, nil
		}
		u.Scheme = scheme
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.JoinPath("json/version").String(), nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	var version struct{ WebSocketDebuggerURL string }
	if json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&version) != nil || version.WebSocketDebuggerURL == "" {
		return "", fmt.Errorf("/json/version names no WebSocket (%s)", resp.Status)
	}
	return version.WebSocketDebuggerURL, nil
}
