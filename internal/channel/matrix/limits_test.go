package matrix

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/testkit"
)

type stub func(*http.Request) string

func (s stub) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(s(r)))}, nil
}

// stubbed is a connection that has logged in, to a host that allows nobody.
func stubbed(t *testing.T, homeserver stub) *connection {
	values := map[string]string{"base_url": "https://matrix.test", "MATRIX_ACCESS_TOKEN": "a"}
	get := func(name string) string { return values[name] }
	opened, err := New(channel.Config{Getenv: get, Extra: get, HTTP: &http.Client{Transport: homeserver}})
	testkit.OK(t, err)
	a := opened.(*adapter)
	a.session = session{User: "@bot:matrix.test", Token: "a"}
	return &connection{adapter: a, host: new(closedDoor), me: a.session}
}

type closedDoor struct{ channel.Host }

func (closedDoor) Admits(channel.Message) bool     { return false }
func (closedDoor) Welcomes(m channel.Message) bool { return m.Direct }

func TestStrangersInvitationsArePaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := map[string]int{}
		c := stubbed(t, func(r *http.Request) string { calls[path.Base(r.URL.Path)]++; return "{}" })
		invitation := []roomEvent{{Type: typeMember, StateKey: &c.me.User, Content: json.RawMessage(`{"membership": "invite", "is_direct": true}`)}}
		invite := func(times int) (joinedAndDeclined []int) {
			clear(calls)
			for range times {
				testkit.OK(t, c.invited(t.Context(), "!room", invitation))
			}
			return []int{calls["join"], calls["leave"]}
		}
		testkit.Equal(t, invite(11), []int{10, 1})
		time.Sleep(6*time.Minute + time.Second)
		testkit.Equal(t, invite(2), []int{1, 1})
	})
}

func TestARoomIsReadBackOnlySoFar(t *testing.T) {
	pages := 0
	c := stubbed(t, func(r *http.Request) string {
		testkit.Equal(t, r.URL.Query().Get("limit"), "100")
		pages++
		return fmt.Sprintf(`{"chunk": [%s{"event_id": "$a"}], "end": "%d"}`, strings.Repeat(`{"event_id": "$a"},`, 99), min(pages, 30))
	})
	var room joinedRoom
	room.Timeline.Limited, room.Timeline.Before = true, "0"
	events, err := c.unread(t.Context(), "!room", room)
	testkit.OK(t, err)
	testkit.Equal(t, len(events), 2000)
}
