//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// memoryService stands in for Mem0 and Supermemory, and refuses what their OpenAPI definitions do.
type memoryService struct {
	mu     sync.Mutex
	stored map[string][]string // by scope
	hangs  atomic.Bool
}

func (m *memoryService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Messages []struct{ Role, Content string }
		UserID   string `json:"user_id"`
		Filters  struct {
			UserID string `json:"user_id"`
		}
		Metadata                                              map[string]any
		TopK                                                  int `json:"top_k"`
		Limit                                                 int
		Query, Q, Content, ContainerTag, CustomID, SearchMode string
	}
	dec := json.NewDecoder(r.Body)
	dec.DisallowUnknownFields()
	valid, tag := dec.Decode(&body) == nil, regexp.MustCompile(`^[\w-]{1,100}$`).MatchString
	if m.hangs.Load() {
		<-r.Context().Done()
		return
	}
	scheme, scope, add := "Bearer", body.ContainerTag, ""
	switch r.Method + " " + r.URL.Path {
	case "POST /v3/memories/add/":
		for _, message := range body.Messages {
			add, valid = add+message.Content+" ", valid && slices.Contains([]string{"user", "assistant", "system"}, message.Role)
		}
		scheme, scope, valid = "Token", body.UserID, valid && add != ""
	case "POST /v3/memories/search/":
		scheme, scope, valid = "Token", body.Filters.UserID, valid && body.Query != "" && body.UserID == "" && body.TopK <= 1000
	case "POST /v3/documents":
		add, valid = body.Content, valid && body.Content != "" && tag(body.CustomID)
	case "POST /v4/search":
		valid = valid && body.Q != "" && body.Limit <= 100 && slices.Contains([]string{"", "memories", "hybrid", "documents"}, body.SearchMode)
	default:
		http.NotFound(w, r)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case r.Header.Get("Authorization") != scheme+" right":
		w.WriteHeader(http.StatusUnauthorized)
	case !valid || !tag(scope):
		w.WriteHeader(http.StatusBadRequest)
	case add != "":
		m.stored[scope] = append(m.stored[scope], add)
		_, _ = io.WriteString(w, `{"id": "1", "status": "queued"}`)
	default:
		results := []map[string]string{}
		for _, text := range m.stored[scope] {
			results = append(results, map[string]string{"id": "1", "memory": text})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"results": results})
	}
}

func (m *memoryService) count(text string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Count(fmt.Sprint(m.stored), text)
}

func TestExternalMemorySyncsRecallsAndIsNeverWaitedFor(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{"mem0", "supermemory"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			service := &memoryService{stored: map[string][]string{}}
			server := httptest.NewServer(service)
			t.Cleanup(server.Close)
			u := newUser(t, llmtest.Chat, obedient)
			u.ok("config", "set", strings.ToUpper(provider)+"_BASE_URL", server.URL)
			testkit.Contains(t, u.pipe("wrong", "memory", "setup", provider).stderr, "401")
			u.ok("config", "set", strings.ToUpper(provider)+"_API_KEY", "right")
			testkit.Contains(t, u.ok("memory", "status"), provider+" answers")

			service.hangs.Store(true)
			testkit.Equal(t, u.ok("-z", "My cat is Biscuit"), "Noted.\n")
			service.hangs.Store(false)
			testkit.Eventually(t, "the recall", func() bool {
				u.ok("-z", "who is my cat?")
				return strings.Contains(u.lastRequest().Last().Text, "My cat is Biscuit")
			})
			testkit.Lacks(t, u.lastRequest().System, "Biscuit")
			testkit.Equal(t, service.count("Biscuit"), 1)

			u.ok("profile", "create", "other", "--clone")
			u.ok("-p", "other", "-z", "who is my cat?")
			testkit.Lacks(t, said(u.lastRequest()), "Biscuit")
			server.Close()
			testkit.Equal(t, u.ok("-z", "it is dead now"), "Noted.\n")
		})
	}
}
