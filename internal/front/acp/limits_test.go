package acp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestASessionTooManyIsRefused(t *testing.T) {
	s := &server{threads: map[string]*thread{}}
	for i := range maxThreads {
		s.threads[fmt.Sprint(i)] = nil
	}
	_, err := s.open(t.Context(), "session/new", params{Cwd: t.TempDir()})
	testkit.Fails(t, err, "200 sessions are open")
}

func TestARequestTooManyIsRefused(t *testing.T) {
	var sent strings.Builder
	s := &server{conn: conn{to: &sent}, life: t.Context(), requests: map[string]request{}}
	for i := range maxRequests {
		s.requests[fmt.Sprint(i)] = request{}
	}
	s.receive(message{ID: []byte(`"more"`), Method: "initialize"})
	s.working.Wait()
	testkit.Contains(t, sent.String(), `"id":"more"`, "up to 256 requests")
}

func TestEmbeddedTextPastTheLimitIsSavedWhole(t *testing.T) {
	var b block
	b.Type, b.Resource.URI, b.Resource.Text = "resource", "file:///a.txt", strings.Repeat("x", maxInlineBytes/2+1)
	var saved []string
	d, err := compose([]block{b, b}, func(_ string, data []byte) (string, error) {
		saved = append(saved, string(data))
		return "copy.txt", nil
	})
	testkit.OK(t, err)
	testkit.Equal(t, saved, []string{b.Resource.Text})
	testkit.Contains(t, d.attached, b.Resource.Text, "is saved as copy.txt")
}
