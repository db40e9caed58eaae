package channel_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/testkit"
)

type host struct {
	channel.Fleeting
}

func (*host) Alive()                                         {}
func (*host) Commands() []channel.Command                    { return nil }
func (*host) Deliver(context.Context, channel.Message) error { return nil }

// served returns a platform's adapter, whose every request goes to serve.
func served(t *testing.T, name string, serve http.HandlerFunc) channel.Adapter {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	values := map[string]string{
		"base_url": server.URL, "SIGNAL_HTTP_URL": server.URL, "SIGNAL_ACCOUNT": "+1", "MATRIX_ACCESS_TOKEN": "a",
		"TELEGRAM_BOT_TOKEN": "1:secret", "DISCORD_BOT_TOKEN": "a.b.c", "SLACK_BOT_TOKEN": "xoxb-a", "SLACK_APP_TOKEN": "xapp-a",
	}
	p, _ := post.Settings{}.Lookup(name)
	for _, variable := range p.Variables {
		values[variable] = cmp.Or(values[variable], "1")
	}
	get := func(name string) string { return values[name] }
	a, err := p.Open(channel.Config{Getenv: get, Extra: get, HTTP: server.Client(), Memory: new(host), Dir: t.TempDir()})
	testkit.OK(t, err)
	return a
}

func TestAnAnswerPastItsLimitFailsWithTheLimit(t *testing.T) {
	for name, mib := range map[string]int{"telegram": 16, "slack": 16, "feishu": 16, "dingtalk": 16, "whatsapp_cloud": 16, "discord": 32, "signal": 70, "matrix": 128} {
		t.Run(name, func(t *testing.T) {
			_, err := served(t, name, func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, "/whoami") { // Matrix's login
					fmt.Fprint(w, `{"user_id": "@bot:example.org", "device_id": "A"}`)
				} else {
					w.Header().Set("Content-Length", fmt.Sprint(mib<<20+1))
				}
			}).Send(t.Context(), channel.Outgoing{Address: channel.Address{Chat: "1"}, Text: "hi"})
			testkit.Fails(t, err, fmt.Sprintf("limit of %d MiB", mib))
		})
	}
}

func TestAFramePastItsLimitEndsTheConnection(t *testing.T) {
	// Each finds here what it needs to open its socket.
	const welcome = `{"tenant_access_token": "a", "endpoint": %[1]q, "data": {"url": %[1]q}}`
	zeros := make([]byte, 8<<20+2)
	for name, mib := range map[string]int{"dingtalk": 4, "feishu": 8} {
		t.Run(name, func(t *testing.T) {
			err := served(t, name, func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Upgrade") == "" {
					fmt.Fprintf(w, welcome, "ws://"+r.Host)
				} else if conn, err := websocket.Accept(w, r, nil); err == nil {
					_ = conn.Write(r.Context(), websocket.MessageBinary, zeros[:mib<<20+2])
					_ = conn.Close(websocket.StatusNormalClosure, "")
				}
			}).Receive(t.Context(), new(host))
			testkit.Fails(t, err, fmt.Sprintf("limited at %d bytes", mib<<20+1))
		})
	}
	t.Run("signal", func(t *testing.T) {
		err := served(t, "signal", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(zeros[:4<<20+1]) }).Receive(t.Context(), new(host))
		testkit.Fails(t, err, "limit of 4 MiB")
	})
}
