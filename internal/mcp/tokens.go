package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/talaria/talaria/internal/textfile"
)

const grantVersion = 1

// grant is a stored login.
type grant struct {
	Version int `json:"version"`
	// For is a digest of the server's URL, so that a changed one gets no old token.
	For          string           `json:"for"`
	Token        oauth2.Token     `json:"token"`
	Resource     string           `json:"resource"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitempty"`
	// Wanted are scopes that calls have lacked.
	Wanted []string `json:"wanted,omitempty"`
}

// tokenFile is read for every request, as other processes log in, refresh and log out.
type tokenFile struct {
	path, owner string
	client      *http.Client
}

func tokenPath(home, server string) string {
	return filepath.Join(home, "mcp-tokens", fileName(server, ".json"))
}

func (s *server) tokens() tokenFile {
	return tokenFile{tokenPath(s.config.Home, s.name), digest(s.URL), s.oauthClient()}
}

// Logout forgets the login to a server, if there is one.
func Logout(home, server string) error {
	file := tokenFile{path: tokenPath(home, server)}
	if _, err := os.Stat(file.path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return file.locked(context.Background(), func() error { return os.RemoveAll(file.path) })
}

// read takes a file that is missing, damaged or not ours for no login.
func (f tokenFile) read() (g grant, err error) {
	data, err := textfile.Read(f.path, 1<<20)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return g, err
	case json.Unmarshal(data, &g) == nil && g.Version == grantVersion && g.For == f.owner:
		return g, nil
	case g.Version > grantVersion:
		return g, fmt.Errorf("%s has format %d; update Talaria", f.path, g.Version)
	default:
		return grant{}, nil
	}
}

func (f tokenFile) locked(ctx context.Context, do func() error) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(f.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

func (f tokenFile) update(ctx context.Context, change func(*grant) error) error {
	return f.locked(ctx, func() error {
		g, err := f.read()
		if err == nil {
			err = change(&g)
		}
		if err != nil {
			return err
		}
		g.Version, g.For = grantVersion, f.owner
		data, _ := json.MarshalIndent(g, "", "  ")
		return textfile.Write(f.path, data, 0o600)
	})
}

func (f tokenFile) token(ctx context.Context) (string, error) {
	g, err := f.read()
	if err != nil || g.Token.Valid() || g.Token.RefreshToken == "" {
		return g.Token.AccessToken, err
	}
	return f.renew(ctx, g.Token.AccessToken, nil)
}

func (f tokenFile) renew(ctx context.Context, refused string, _ http.Header) (token string, err error) {
	if refused == "" {
		return "", nil
	}
	err = f.update(ctx, func(g *grant) (err error) {
		// A refresh token may be good only once, and another process may have been first.
		if g.Token.AccessToken == refused && g.Token.RefreshToken != "" {
			err = g.refresh(context.WithoutCancel(ctx), f.client)
		}
		token = g.Token.AccessToken
		return err
	})
	return token, err
}

func (f tokenFile) want(ctx context.Context, scopes []string) error {
	if len(scopes) == 0 {
		return nil
	}
	return f.update(ctx, func(g *grant) error {
		g.Wanted = union(g.Wanted, scopes)
		return nil
	})
}

// refresh drops a token that the authorization server has disowned.
func (g *grant) refresh(ctx context.Context, client *http.Client) error {
	// Unlike oauth2.Config, this can name the resource, as MCP requires.
	request := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Token.RefreshToken}, "resource": {g.Resource}},
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil:
		g.Token = *token
	case refused && (refusal.ErrorCode == "invalid_grant" || slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized}, refusal.Response.StatusCode)):
		g.Token = oauth2.Token{}
	default:
		return fmt.Errorf("its login could not be refreshed: %w", err)
	}
	return nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
