//go:build unix

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

const apiKey = "a-key-that-is-long-enough"

// served is a user whose gateway has the API. Every JSON answer is checked against its OpenAPI document.
type served struct {
	*user
	daemon   *process
	url, key string
	// documented matches a request to its operation, and tried has those that have succeeded.
	documented *http.ServeMux
	operations map[string]operation
	tried      *sync.Map
}

type operation struct {
	Security  []map[string][]string
	Responses map[string]struct {
		Content map[string]struct{ Schema *jsonschema.Schema }
	}
}

func newServed(t *testing.T, script llmtest.Script, env ...string) *served {
	t.Parallel()
	s := &served{user: newUser(t, llmtest.Chat, script), key: apiKey, documented: http.NewServeMux(), operations: map[string]operation{}, tried: &sync.Map{}}
	s.env = append(append(s.env, "API_SERVER_PORT=0", "API_SERVER_KEY="+apiKey), env...)
	s.work = s.home + "/workspace"
	testkit.Write(t, s.work, ".keep", "")
	var document struct {
		Paths map[string]map[string]operation
	}
	testkit.OK(t, json.Unmarshal([]byte(s.ok("api", "openapi")), &document))
	for path, methods := range document.Paths {
		for method, op := range methods {
			s.operations[strings.ToUpper(method)+" "+path] = op
			s.documented.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
		}
	}
	t.Cleanup(s.kill)
	return s.up()
}

func (s *served) up() *served {
	s.daemon = s.start("gateway", "run")
	return s.listening()
}

func (s *served) listening() *served {
	testkit.Eventually(s.t, "the API", func() bool {
		_, rest, _ := strings.Cut(s.daemon.stderr.String(), "listens on ")
		var whole bool
		s.url, _, whole = strings.Cut(rest, "\n")
		return whole
	})
	return s
}

func (s *served) kill() {
	_ = s.daemon.Process.Kill() // it may have ended
	if r := s.daemon.wait(); s.t.Failed() {
		s.t.Log(r.stderr, testkit.Read(s.home, "logs/errors.log"))
	}
}

// with is the same server, through a new key.
func (s *served) with(name, scopes string) *served {
	other := *s
	other.key = strings.TrimSpace(s.ok("api", "keys", "create", name, "--scope", scopes))
	return &other
}

// tree is an answer's JSON.
type tree struct{ value any }

// at returns what is at a path such as "choices.0.message", as text.
func (f tree) at(path string) string {
	value := f.value
	for key := range strings.SplitSeq(path, ".") {
		inner, _ := value.(map[string]any)
		if all, ok := value.([]any); ok {
			inner = map[string]any{"length": len(all)}
			for i, item := range all {
				inner[fmt.Sprint(i)] = item
			}
		}
		value = inner[key]
	}
	return fmt.Sprint(value)
}

func (s *served) send(status int, route, body string, headers ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	testkit.OK(s.t, err)
	req.Header.Set("Authorization", "Bearer "+s.key)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host, req.Close = req.Header.Get("Host"), true
	resp, err := http.DefaultClient.Do(req)
	testkit.OK(s.t, err)
	if resp.StatusCode != status {
		answer, _ := io.ReadAll(resp.Body)
		s.t.Fatalf("%s: %s, want %d: %s", route, resp.Status, status, answer)
	}
	if _, pattern := s.documented.Handler(req); status < 300 {
		s.tried.Store(pattern, true)
	}
	return resp
}

func (s *served) do(status int, route, body string, headers ...string) (f tree) {
	s.t.Helper()
	resp := s.send(status, route, body, headers...)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	testkit.OK(s.t, err)
	if resp.Header.Get("Content-Type") != "application/json" {
		return tree{map[string]any{"text": string(data), "origin": resp.Header.Get("Access-Control-Allow-Origin")}}
	}
	testkit.OK(s.t, json.Unmarshal(data, &f.value))
	if _, pattern := s.documented.Handler(resp.Request); status < 300 && s.operations != nil {
		schema, err := s.operations[pattern].Responses[fmt.Sprint(status)].Content["application/json"].Schema.Resolve(nil)
		testkit.OK(s.t, err)
		testkit.OK(s.t, schema.Validate(f.value))
	}
	return f
}

// events reads a stream until a line of data has some text, and returns that much with the last id.
func (s *served) events(route, body, until string, headers ...string) (all, id string) {
	s.t.Helper()
	resp := s.send(200, route, body, headers...)
	defer resp.Body.Close()
	var seen strings.Builder
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		if seen.WriteString(lines.Text() + "\n"); strings.HasPrefix(lines.Text(), "id: ") {
			id = lines.Text()[4:]
		} else if strings.Contains(lines.Text(), until) {
			return seen.String(), id
		}
	}
	s.t.Fatalf("%s ended before %q:\n%s", route, until, seen.String())
	return "", ""
}

func (s *served) begin(input string, headers ...string) (path string) {
	s.t.Helper()
	return "/v1/runs/" + s.do(202, "POST /v1/runs", fmt.Sprintf(`{"input": %q}`, input), headers...).at("run_id")
}

func (s *served) reaches(path, status string) (f tree) {
	s.t.Helper()
	testkit.Eventually(s.t, status, func() bool { f = s.do(200, "GET "+path, ""); return f.at("status") == status })
	return f
}

// hold sends the start of a request, and reads nothing.
func (s *served) hold(text string) net.Conn {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", strings.TrimPrefix(s.url, "http://"))
	testkit.OK(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprint(conn, text)
	return conn
}

func (s *served) posting(body string) string {
	return fmt.Sprintf("POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", s.key, len(body), body)
}

// chat is the body of a completion whose messages take turns.
func chat(texts ...string) string {
	var messages []string
	for i, text := range texts {
		messages = append(messages, fmt.Sprintf(`{"role": %q, "content": %q}`, []string{"user", "assistant"}[i%2], text))
	}
	return `{"messages": [` + strings.Join(messages, ",") + `]}`
}
