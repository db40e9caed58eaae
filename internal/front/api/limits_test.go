package api

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/testkit"
)

func TestATurnTooManyIsToldToComeBack(t *testing.T) {
	answer := httptest.NewRecorder()
	c := &call{Server: &Server{intake: t.Context()}, w: answer, r: httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/runs", nil)}
	t.Cleanup(c.workers.Close)
	for i := range maxTurns {
		c.workers.Ensure(fmt.Sprint(i), func() error { <-c.intake.Done(); return nil })
	}
	_, err := c.once("run_", true, nil)
	testkit.Fails(t, err, "2000 turns are running")
	f, _ := errors.AsType[*failure](err)
	testkit.Equal(t, []any{f.status, answer.Header().Get("Retry-After")}, []any{429, "2"})
}

func TestAVastAnswerOrEventFailsWithTheLimit(t *testing.T) {
	const limit = 1000
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `%s{"padding": "%0*d"}`+"\n\n", cond.If(!strings.HasSuffix(r.URL.Path, "/entries"), "data: "), limit, 0)
	}))
	defer site.Close()
	r := &Remote{base: site.URL, limit: limit}
	_, err := r.History(t.Context(), "s", 1)
	testkit.Fails(t, err, "128 MiB")
	testkit.Fails(t, r.Enter(t.Context(), "hi", false).Err, "128 MiB")
	for _, err := range r.Watch(t.Context(), "s", 0) { // it does not try again
		testkit.Fails(t, err, "128 MiB")
	}
}
