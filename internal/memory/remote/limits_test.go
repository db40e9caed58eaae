package remote

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/testkit"
)

func served(t *testing.T, serve http.HandlerFunc) Provider {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	return mem0{api{client: server.Client(), url: server.URL}}
}

func TestOnlyTheEndsOfALongTurnAreSynced(t *testing.T) {
	var sent struct{ Messages []struct{ Content string } }
	p := served(t, func(w http.ResponseWriter, r *http.Request) {
		testkit.OK(t, json.NewDecoder(r.Body).Decode(&sent))
		fmt.Fprint(w, "{}")
	})
	long := []core.Part{{Kind: core.PartText, Text: "first" + strings.Repeat("x", 30_000) + "last"}}
	_, err := Sync(t.Context(), p, "s", []core.Entry{
		{Body: core.Message{Role: core.RoleUser, Parts: long}}, {Body: core.Message{Role: core.RoleAssistant, Parts: long}}, {Body: core.End{}},
	})
	testkit.OK(t, err)
	testkit.Equal(t, len(sent.Messages), 2)
	for _, m := range sent.Messages {
		testkit.Contains(t, m.Content, "first", "last")
		testkit.Equal(t, strings.Count(m.Content, "x") <= 20_000, true)
	}
}

func TestAnAnswerPastTheLimitFailsWithTheLimit(t *testing.T) {
	_, err := Recall(t.Context(), served(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", fmt.Sprint(4<<20+1)) }), "hi")
	testkit.Fails(t, err, "limit of 4 MiB")
}
