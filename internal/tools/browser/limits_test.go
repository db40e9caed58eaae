//go:build unix

package browser

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/talaria/talaria/internal/testkit"
)

func TestAMessagePastTheLimitDisconnectsTheBrowser(t *testing.T) {
	const limit = 100
	answer := []byte(`{"id": 1, "result": {}}` + strings.Repeat(" ", limit))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ws, err := websocket.Accept(w, r, nil); err == nil {
			_, _, _ = ws.Read(r.Context())
			_ = ws.Write(r.Context(), websocket.MessageText, answer)
			_ = ws.Close(websocket.StatusNormalClosure, "")
		}
	}))
	defer server.Close()
	remote, err := connect(t.Context(), "ws://"+server.Listener.Addr().String()+"/socket", limit)
	testkit.OK(t, err)
	defer remote.close()
	testkit.Fails(t, remote.browser().tell(t.Context(), "a", nil), errTooLarge.Error(), errGone.Error())

	// This one is sent its own commands.
	in, out, err := os.Pipe()
	testkit.OK(t, err)
	local := overPipes(in, out, limit, func() { testkit.OK(t, errors.Join(in.Close(), out.Close())) })
	defer local.close()
	testkit.Fails(t, local.browser().tell(t.Context(), strings.Repeat("a", limit), nil), errTooLarge.Error(), errGone.Error())
}

func TestTheConsoleKeepsTheStartsOfItsNewestLines(t *testing.T) {
	var console tab
	for n := range 201 {
		console.log("log", fmt.Sprintf("%-1000dx", n))
	}
	testkit.Equal(t, len(console.logs), 200)
	testkit.Equal(t, console.logs[0], fmt.Sprintf("[log] %-1000d…", 1))
}
