package mcp

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// credentials supply access tokens without troubling a person. An empty one means none.
type credentials interface {
	token(ctx context.Context) (string, error)
	// renew replaces a token that the server refused with the given challenge.
	renew(ctx context.Context, refused string, challenge http.Header) (string, error)
	// want notes scopes for the next login to ask for.
	want(ctx context.Context, scopes []string) error
}

func (s *server) credentials() credentials {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") && !strings.EqualFold(s.Auth, "oauth") {
			return nil
		}
	}
	if s.OAuth.Grant == "client_credentials" {
		return &machine{server: s}
	}
	return s.tokens()
}

// anonymous has no token, and so draws out a server's challenge.
type anonymous struct{}

func (anonymous) token(context.Context) (string, error)                      { return "", nil }
func (anonymous) renew(context.Context, string, http.Header) (string, error) { return "", nil }
func (anonymous) want(context.Context, []string) error                       { return nil }

// machine trades the client's own secret for tokens, which it keeps only in memory.
type machine struct {
	anonymous
	server *server

	mu      sync.Mutex
	current string
}

func (m *machine) token(context.Context) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current, nil
}

func (m *machine) renew(ctx context.Context, refused string, challenge http.Header) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current != refused {
		return m.current, nil
	}
	handler, err := extauth.NewClientCredentialsHandler(&extauth.ClientCredentialsHandlerConfig{Credentials: m.server.OAuth.client(), HTTPClient: m.server.oauthClient()})
	if err != nil {
		return "", err
	}
	if err := m.server.authorize(ctx, handler.Authorize, challenge); err != nil {
		return "", err
	}
	source, _ := handler.TokenSource(ctx) // it only returns a field
	token, err := source.Token()
	if err == nil {
		m.current = token.AccessToken
	}
	return m.current, err
}

// authorize puts a challenge to one of the SDK's flows.
func (s *server) authorize(ctx context.Context, flow func(context.Context, *http.Request, *http.Response) error, challenge http.Header) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, nil)
	if err != nil {
		return err
	}
	req.URL.User, req.URL.RawQuery = nil, "" // the authorization server is told this address
	return flow(ctx, req, &http.Response{StatusCode: http.StatusUnauthorized, Header: challenge, Body: http.NoBody})
}

func (o OAuth) client() *oauthex.ClientCredentials {
	client := &oauthex.ClientCredentials{ClientID: o.ClientID}
	if o.ClientSecret != "" {
		client.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}
	}
	return client
}
