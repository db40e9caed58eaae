//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// node is a machine of its own, with the same model and the same database as a user, and the same settings.
func (u *user) node() *served {
	s := &served{user: bareUser(u.t), key: apiKey, documented: http.NewServeMux(), tried: &sync.Map{}}
	s.server, s.env, s.work = u.server, append(s.env, "API_SERVER_PORT=0", "API_SERVER_KEY="+apiKey), s.home+"/workspace"
	testkit.Write(u.t, s.home, "config.yaml", testkit.Read(u.home, "config.yaml"), ".env", testkit.Read(u.home, ".env"), "workspace/.keep", "")
	u.t.Cleanup(func() {
		if s.daemon != nil {
			s.kill()
		}
	})
	return s
}

// onPostgres gives a user a database, or with "" one on the server that the tests share.
func (u *user) onPostgres(url string) *user {
	if url == "" {
		url = database(u.t)
	}
	u.ok("config", "set", "database.url", url)
	return u
}

// nodes starts gateways at the same moment.
func (u *user) nodes(n int) (all []*served) {
	for range n {
		s := u.node()
		s.daemon, all = s.start("gateway", "run"), append(all, s)
	}
	for _, s := range all {
		s.listening()
	}
	return all
}

func newCluster(t *testing.T, script llmtest.Script, n int) []*served {
	t.Parallel()
	return newUser(t, llmtest.Chat, script).onPostgres("").nodes(n)
}

// running returns the node whose $HOME a command has written to a file, and the others.
func running(t *testing.T, nodes []*served, file string) (found *served, others []*served) {
	testkit.Eventually(t, file, func() bool { return strings.HasSuffix(testkit.Read(file), "\n") })
	for _, s := range nodes {
		if strings.Contains(testkit.Read(file), strings.TrimSuffix(s.home, "/.talaria")+"\n") {
			found = s
		} else {
			others = append(others, s)
		}
	}
	return found, others
}

func (s *served) signal(sig os.Signal) { testkit.OK(s.t, s.daemon.Process.Signal(sig)) }

func (s *served) status(route string) int {
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url+route, nil)
	testkit.OK(s.t, err)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func (s *served) beginInOurs(input string) (path string) {
	return "/v1/runs/" + s.do(202, "POST /v1/runs", fmt.Sprintf(`{"input": %q, "session_id": "ours"}`, input)).at("run_id")
}
