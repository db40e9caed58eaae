package auth

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/testkit"
)

// D18
func TestRivalsSpendASingleUseRefreshTokenOnce(t *testing.T) {
	var refreshes atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refreshes.Add(1) > 1 || r.FormValue("refresh_token") != "first" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"fresh","refresh_token":"second"}`)
	}))
	defer server.Close()
	file := File{testkit.Write(t, t.TempDir(), fileName,
		`{"credential_pool":{"p":[{"id":"a","auth_type":"oauth","access_token":"stale","refresh_token":"first","client_id":"us"}]}}`)}

	// They share only the file, as processes do, and none refreshes until all have read it.
	const count = 4
	var rivals, refused sync.WaitGroup
	refused.Add(count)
	for range count {
		pool := &Pool{Provider: "p", File: file, Accepts: func(Entry) bool { return true }, Login: Login{TokenURL: server.URL}, HTTP: server.Client()}
		rivals.Go(func() {
			_, err := pool.Wrap(func(_ context.Context, ep llm.Endpoint, _ core.Request, _ func(core.Delta)) (core.Message, error) {
				if ep.Key == "fresh" {
					return core.Message{}, nil
				}
				refused.Done()
				refused.Wait()
				return core.Message{}, &llm.Error{Status: http.StatusUnauthorized}
			})(t.Context(), llm.Endpoint{}, core.Request{}, nil)
			if err != nil {
				t.Error(err)
			}
		})
	}
	rivals.Wait()
	testkit.Equal(t, refreshes.Load(), 1)
	testkit.Contains(t, testkit.Read(file.Home, fileName), `"refresh_token": "second"`)
}
