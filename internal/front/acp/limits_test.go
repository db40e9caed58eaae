package acp

import (
	"fmt"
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
