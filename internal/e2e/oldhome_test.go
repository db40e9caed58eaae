//go:build unix

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// homeV1 was written by the first release. Neither it nor what is asserted of it may change.
const homeV1 = "testdata/home-v1"

func TestAHomeOfTheFirstReleaseOpensWhole(t *testing.T) {
	eachDatabase(t, func(t *testing.T) {
		u := ownerOfHomeV1(t)
		hasEverySession(u)
		testkit.Contains(t, u.ok("sessions", "search", "8841-heron", "--json"), "vault combination") // in a deflated body
		testkit.Contains(t, u.ok("sessions", "search", "灯台", "--json"), "kestrel")
		testkit.Contains(t, u.ok("cron", "list", "--json"), "forecast", "0 7 * * *", "say Fog by noon.")
		testkit.Contains(t, u.ok("cron", "history", "forecast", "--json"), "20270101_084231_113617ad")
		testkit.Contains(t, u.ok("approvals", "list", "--json"), "env:TIDE_STATION")
		testkit.Contains(t, u.ok("kanban", "show", "t_3tauqcym", "--json"), "Polish the lens", "Use the chamois")
		testkit.Contains(t, u.ok("pairing", "list", "--json"), "5000000003")
		if runtime.GOOS == "linux" { // checkpoints go by the workspace's real path, and elsewhere /tmp is a link
			testkit.Contains(t, u.ok("-r", "Lighthouse", "-z", "/rollback"), "08:42")
		}

		// The calls that were cut off are closed and not run again, and then the message that waited is taken.
		u.ok("-r", "Puffins", "-Q")
		requests := u.server.Requests()
		testkit.Equal(t, len(requests), 2)
		testkit.Equal(t, len(requests[0].Results()), 3)
		testkit.Contains(t, requests[0].Results()[0], "41 puffins")
		testkit.Contains(t, u.lastRequest().Last().Text, "And then the razorbills")
		testkit.Equal(t, strings.Count(u.ok("sessions", "export", "Puffins", "-"), `"started"`), 3)

		testkit.Contains(t, u.ok("memory", "show"), "The lamp burns paraffin.")
		testkit.Contains(t, testkit.Read(u.home, "skills/trim-wick/SKILL.md"), "8 mm")
		u.ok("memory", "undo", "2")
		u.ok("skills", "undo", "4")
		prompt := u.prompt("-s", "trim-wick")
		testkit.Contains(t, prompt, "You keep a lighthouse.", "Prefers metric units.", "Cut it to 5 mm.")
		testkit.Lacks(t, prompt, "paraffin")

		s := (&served{user: u, documented: http.NewServeMux(), tried: &sync.Map{}, key: strings.TrimSpace(testkit.Read(homeV1, "api-key"))}).up()
		defer s.kill()
		testkit.Contains(t, s.do(http.StatusOK, "GET /api/sessions", "").at("data"), "Detour")
	})
}

// ownerOfHomeV1 has a copy. On PostgreSQL it has only the files that are a node's own.
func ownerOfHomeV1(t *testing.T) *user {
	u := bareUser(t)
	u.server = u.serve(func(llmtest.Request) llmtest.Reply { return text("Noted.") })
	u.env = append(u.env, "MODEL_URL="+u.server.URL, "TZ=UTC", "API_SERVER_PORT=0", "API_SERVER_KEY="+apiKey)
	if !strings.HasSuffix(t.Name(), "/postgres") {
		testkit.OK(t, os.CopyFS(u.home, os.DirFS(homeV1+"/home")))
		return u
	}
	testkit.OK(t, os.CopyFS(u.home+"/checkpoints", os.DirFS(homeV1+"/home/checkpoints")))
	testkit.Write(t, u.home, "config.yaml", testkit.Read(homeV1, "home/config.yaml"))
	server, _, _ := strings.Cut(database(t), "&search_path")
	name := "v1" + strings.ToLower(rand.Text())
	url := strings.Replace(server, "/postgres?", "/"+name+"?", 1)
	for _, step := range [][2]string{{server, "CREATE DATABASE " + name + " TEMPLATE template0"}, {url, testkit.Read(homeV1, "postgres.sql")}} {
		conn, err := pgx.Connect(t.Context(), step[0])
		testkit.OK(t, err)
		_, err = conn.Exec(t.Context(), step[1])
		testkit.OK(t, err)
		testkit.OK(t, conn.Close(t.Context()))
	}
	u.configure(fmt.Sprintf("database: {url: %q}", url))
	return u
}

// hasEverySession compares each with its export of that time.
func hasEverySession(u *user) {
	lines := strings.Split(strings.TrimSpace(testkit.Read(homeV1, "sessions.jsonl")), "\n")
	testkit.Equal(u.t, len(lines), 6)
	testkit.Equal(u.t, len(parsed[[]talaria.Session](u, "sessions", "list", "--source", "cli")), 3)
	for _, line := range lines {
		var then, now map[string]any
		testkit.OK(u.t, json.Unmarshal([]byte(line), &then))
		id := then["id"].(string)
		testkit.OK(u.t, json.Unmarshal([]byte(u.ok("sessions", "export", id, "-")), &now))
		delete(then, "talaria") // the format's version
		holds(u.t, id, now, then)
	}
}

// holds checks that some JSON has all that it once had. It may have gained fields.
func holds(t *testing.T, path string, now, then any) {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for key, value := range then {
			holds(t, path+"."+key, fields[key], value)
		}
	case []any:
		items, _ := now.([]any)
		if len(items) != len(then) {
			t.Fatalf("%s has %d items, and had %d", path, len(items), len(then))
		}
		for i, item := range then {
			holds(t, fmt.Sprint(path, ".", i), items[i], item)
		}
	default:
		if now != then {
			t.Errorf("%s is %v, and was %v", path, now, then)
		}
	}
}
