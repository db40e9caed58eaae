package mcp_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/talaria/talaria/internal/mcp"
	"github.com/talaria/talaria/internal/testkit"
)

func TestHeadersStayWithTheirHost(t *testing.T) {
	tools := stateless(fixture())
	elsewhere := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		testkit.Lacks(t, fmt.Sprint(r.Header), "secret")
		tools.ServeHTTP(w, r)
	}))
	started(t, mcp.Server{Headers: map[string]string{"X-Key": "secret", "Authorization": "secret"}, URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		testkit.Equal(t, r.Header.Get("X-Key"), "secret")
		http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
	}))})
}

// D18
func TestLoginRefreshAndLogout(t *testing.T) {
	var issued, oldestValid atomic.Int32
	mux, tools := http.NewServeMux(), stateless(fixture())
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		var n int32
		if _, err := fmt.Sscanf(r.Header.Get("Authorization"), "Bearer a%d", &n); err != nil || n < oldestValid.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		tools.ServeHTTP(w, r)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		testkit.Contains(t, r.FormValue("resource"), "/mcp")
		if r.FormValue("code") != "granted" && r.FormValue("refresh_token") != fmt.Sprint("r", issued.Load()) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"a%[1]d","refresh_token":"r%[1]d"}`, issued.Add(1))
	})
	home, server := t.TempDir(), mcp.Server{URL: serve(t, mux) + "/mcp", OAuth: mcp.OAuth{ClientID: "us"}}
	try := func(server mcp.Server) error {
		_, err := open(t, home, server).Test(t.Context(), "s")
		return err
	}
	testkit.Fails(t, try(server), "talaria mcp login s")

	pasted := make(chan string, 1)
	testkit.OK(t, open(t, home, server).Login(t.Context(), "s", func(address string) {
		u, _ := url.Parse(address)
		pasted <- u.Query().Get("redirect_uri") + "?code=granted&state=" + u.Query().Get("state")
	}, func() <-chan string { return pasted }))
	info, err := os.Stat(filepath.Join(home, "mcp-tokens", "s.json"))
	testkit.OK(t, err)
	testkit.Equal(t, info.Mode().Perm(), 0o600)

	oldestValid.Store(2)
	var rivals sync.WaitGroup
	for range 5 {
		rivals.Go(func() { testkit.Equal(t, try(server), nil) })
	}
	rivals.Wait()
	testkit.Equal(t, issued.Load(), 2)

	testkit.Fails(t, try(mcp.Server{URL: server.URL + "?moved"}), "talaria mcp login s")
	testkit.OK(t, mcp.Logout(home, "s"))
	testkit.Fails(t, try(server), "talaria mcp login s")
}
