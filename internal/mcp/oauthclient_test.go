package mcp

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestAPublicServerCannotSendALoginToAPrivateAddress(t *testing.T) {
	private := httptest.NewServer(http.NotFoundHandler())
	defer private.Close()
	discover := func(serverURL string, allowPrivate bool) error {
		s := &server{Server: Server{URL: serverURL}, config: &Config{AllowPrivate: allowPrivate}}
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, private.URL, nil)
		testkit.OK(t, err)
		resp, err := s.oauthClient().Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
	testkit.Fails(t, discover("https://mcp.example/mcp", false), "security.allow_private_urls")
	testkit.OK(t, discover("https://mcp.example/mcp", true))
	testkit.OK(t, discover("http://localhost/mcp", false))
	testkit.OK(t, discover(private.URL+"/mcp", false))
}
