package auth

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/oauth2"
)

const (
	loginTimeout   = 15 * time.Minute
	requestTimeout = 30 * time.Second
)

var errEnded = errors.New("the login has ended")

// Login is the oauth section of a provider.
type Login struct {
	ClientID     string   `yaml:"client_id"`
	ClientSecret string   `yaml:"client_secret"`
	AuthURL      string   `yaml:"authorization_url,auth_url"`
	DeviceURL    string   `yaml:"device_authorization_url,device_url"`
	TokenURL     string   `yaml:"token_url"`
	Scopes       []string `yaml:"scopes,scope"`
	// RedirectURI is on loopback. By default it has a free port.
	RedirectURI string `yaml:"redirect_uri"`
	// Resource is the API that the token is for (RFC 8707).
	Resource string `yaml:"resource"`

	// GivesKey is OpenRouter's flow, which needs no client id and ends in an API key.
	GivesKey bool
	// Registrar is the client id with which OpenAI's first login asks for one of its own.
	Registrar string
	// RefreshHeader also carries the refresh token, for Nous Portal.
	RefreshHeader string
}

// Over fills the gaps in the user's section from the provider's own.
func (l Login) Over(own Login) Login {
	own.ClientID, own.ClientSecret = l.ClientID, l.ClientSecret
	own.AuthURL, own.DeviceURL, own.TokenURL = cmp.Or(l.AuthURL, own.AuthURL), cmp.Or(l.DeviceURL, own.DeviceURL), cmp.Or(l.TokenURL, own.TokenURL)
	own.RedirectURI, own.Resource = cmp.Or(l.RedirectURI, own.RedirectURI), cmp.Or(l.Resource, own.Resource)
	if l.Scopes != nil {
		own.Scopes = l.Scopes
	}
	return own
}

// Ready reports whether a login can be attempted.
func (l Login) Ready() bool {
	return l.TokenURL != "" && l.AuthURL+l.DeviceURL != "" && (l.ClientID+l.Registrar != "" || l.GivesKey)
}

// Person is whoever is logging in.
type Person struct {
	// Visit asks them to open a page, and to enter a code there if it is not empty.
	Visit func(page, code string)
	// Pasted delivers what they paste: a code, or the address that they were sent on to.
	Pasted func() <-chan string
	// Remote says that their browser is on another machine.
	Remote bool
}

// LogIn obtains a credential for the pool's provider. It does not store it.
func (p *Pool) LogIn(ctx context.Context, person Person) (Entry, error) {
	l := p.Login
	if !l.Ready() {
		return Entry{}, fmt.Errorf("%s has no login that is open to other programs. Add a key with --api-key, or register an OAuth client of your own "+
			"and set providers.%[1]s.oauth (client_id, and for a provider of your own its URLs)", p.Provider)
	}
	for _, address := range []string{l.AuthURL, l.DeviceURL, l.TokenURL} {
		if u, err := url.Parse(address); address != "" && (err != nil || u.Scheme != "https" && !isLoopback(u)) {
			return Entry{}, fmt.Errorf("the login address %s must use https", address)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, errors.New("the login was not finished in time; run the command again"))
	defer cancel()
	ctx = l.withClient(ctx, p.HTTP)
	switch {
	case l.GivesKey:
		return l.keyByCode(ctx, person)
	case l.DeviceURL != "" && (l.AuthURL == "" || person.Remote):
		return l.byDevice(ctx, person)
	case l.ClientID == "":
		return p.register(ctx, person)
	}
	return l.byCode(ctx, person)
}

func (l Login) config() *oauth2.Config {
	return &oauth2.Config{
		ClientID: l.ClientID, ClientSecret: l.ClientSecret, Scopes: l.Scopes, RedirectURL: l.RedirectURI,
		// A fixed style, or the library would send a single-use token twice to find one.
		Endpoint: oauth2.Endpoint{AuthURL: l.AuthURL, DeviceAuthURL: l.DeviceURL, TokenURL: l.TokenURL, AuthStyle: oauth2.AuthStyleInParams},
	}
}

func (l Login) byDevice(ctx context.Context, person Person) (Entry, error) {
	device, err := l.config().DeviceAuth(ctx)
	if err == nil && device.UserCode == "" {
		err = errors.New("the provider gave no code; check that the client may use the device flow")
	}
	if err != nil {
		return Entry{}, explain(err)
	}
	person.Visit(cmp.Or(device.VerificationURIComplete, device.VerificationURI), device.UserCode)
	return l.entry(l.config().DeviceAccessToken(ctx, device))
}

func (l Login) byCode(ctx context.Context, person Person, extra ...oauth2.AuthCodeOption) (Entry, error) {
	back, err := listen(ctx, l.RedirectURI)
	if err != nil {
		return Entry{}, err
	}
	defer back.close()
	verifier, state := oauth2.GenerateVerifier(), rand.Text()
	l.RedirectURI = back.uri
	extra = append(extra, oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("nonce", rand.Text()))
	if l.Resource != "" {
		extra = append(extra, oauth2.SetAuthURLParam("resource", l.Resource))
	}
	person.Visit(l.config().AuthCodeURL(state, extra...), "")
	params, err := back.await(ctx, state, person.Pasted())
	if err != nil {
		return Entry{}, err
	}
	if l.ClientID == l.Registrar {
		if l.ClientID = params.Get("client_id"); l.ClientID == "" {
			return Entry{}, errors.New("the provider issued no client id; paste the whole address, not only the code")
		}
	}
	return l.entry(l.config().Exchange(ctx, params.Get("code"), oauth2.VerifierOption(verifier)))
}

// register logs in as the client that the provider issued to this home, asking
// for one the first time.
func (p *Pool) register(ctx context.Context, person Person) (Entry, error) {
	l := p.Login
	var extra []oauth2.AuthCodeOption
	err := p.File.Update(ctx, func(c *Contents) error {
		c.Host, l.ClientID = cmp.Or(c.Host, uuid.New().URN()), cmp.Or(c.Clients[p.Provider], l.Registrar)
		extra = append(extra, oauth2.SetAuthURLParam("ext_agent_host_id", c.Host))
		return nil
	})
	if err != nil {
		return Entry{}, err
	}
	if l.ClientID == l.Registrar {
		extra = append(extra, oauth2.SetAuthURLParam("agent_name_hint", "Talaria"))
	}
	entry, err := l.byCode(ctx, person, extra...)
	if err != nil {
		return entry, err
	}
	return entry, p.File.Update(ctx, func(c *Contents) error {
		c.Clients[p.Provider] = entry.ClientID
		return nil
	})
}

func (l Login) keyByCode(ctx context.Context, person Person) (Entry, error) {
	// The flow has no state parameter, so the secret is in the callback's path.
	back, err := listen(ctx, "http://localhost:0/"+rand.Text())
	if err != nil {
		return Entry{}, err
	}
	defer back.close()
	verifier := oauth2.GenerateVerifier()
	query := url.Values{"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"}, "key_label": {"Talaria"}}
	if !person.Remote { // without one, the page shows a code to paste
		query.Set("callback_url", back.uri)
	}
	person.Visit(l.AuthURL+"?"+query.Encode(), "")
	params, err := back.await(ctx, "", person.Pasted())
	if err != nil {
		return Entry{}, err
	}
	body, _ := json.Marshal(map[string]string{"code": params.Get("code"), "code_verifier": verifier, "code_challenge_method": "S256"})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.TokenURL, bytes.NewReader(body))
	if err != nil {
		return Entry{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := oauth2.NewClient(ctx, nil).Do(req)
	if err != nil {
		return Entry{}, err
	}
	defer resp.Body.Close()
	var reply struct{ Key string }
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&reply) != nil || reply.Key == "" {
		return Entry{}, fmt.Errorf("the provider refused the code (%s); run the command again", resp.Status)
	}
	return NewKey(reply.Key), nil
}

func (l Login) refresh(ctx context.Context, client *http.Client, old Entry) (Entry, error) {
	// With no client id, it was issued to another program.
	if l.ClientID = old.ClientID; old.ClientID == "" || old.RefreshToken == "" || l.TokenURL == "" {
		return old, errEnded
	}
	token, err := l.config().TokenSource(l.withClient(ctx, client), &oauth2.Token{RefreshToken: old.RefreshToken}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < 500 && refusal.Response.StatusCode != http.StatusTooManyRequests {
		return old, fmt.Errorf("%w (%s)", errEnded, cmp.Or(refusal.ErrorCode, refusal.Response.Status))
	}
	fresh, err := l.entry(token, err)
	old.Token, old.RefreshToken, old.ExpiresAt = fresh.Token, fresh.RefreshToken, fresh.ExpiresAt
	return old, err
}

func (l Login) entry(token *oauth2.Token, err error) (Entry, error) {
	if err != nil {
		return Entry{}, explain(err)
	}
	e := NewKey(token.AccessToken)
	e.Type, e.RefreshToken, e.ClientID = "oauth", token.RefreshToken, l.ClientID
	if !token.Expiry.IsZero() {
		e.ExpiresAt = token.Expiry.UnixMilli()
	}
	return e, nil
}

// explain leaves out the response's body, which may hold a token.
func explain(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the provider refused the login: %s", strings.TrimSpace(cmp.Or(refusal.ErrorCode, refusal.Response.Status)+" "+refusal.ErrorDescription))
	}
	return err
}

// withClient gives the oauth2 package a client that adds what it has no option for.
func (l Login) withClient(ctx context.Context, base *http.Client) context.Context {
	client := *base
	client.Timeout, client.Transport = requestTimeout, tokenTransport{l, base.Transport}
	return context.WithValue(ctx, oauth2.HTTPClient, &client)
}

type tokenTransport struct {
	Login
	next http.RoundTripper
}

func (t tokenTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "talaria")
	if req.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
		if err := req.ParseForm(); err != nil {
			return nil, err
		}
		if t.Resource != "" {
			req.PostForm.Set("resource", t.Resource)
		}
		if token := req.PostForm.Get("refresh_token"); token != "" && t.RefreshHeader != "" {
			req.Header.Set(t.RefreshHeader, token)
		}
		body := req.PostForm.Encode()
		req.Body, req.GetBody, req.ContentLength = io.NopCloser(strings.NewReader(body)), nil, int64(len(body))
	}
	return t.next.RoundTrip(req)
}
