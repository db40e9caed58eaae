package mcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// Login takes a person through a server's OAuth flow. visit shows them where to go. If their
// browser is on another machine, they paste the address that it ends at; pasted may be nil.
func (p *Pool) Login(ctx context.Context, server string, visit func(url string), pasted func() <-chan string) error {
	s, err := p.server(server)
	if err != nil {
		return err
	}
	if _, stored := s.credentials().(tokenFile); !stored || s.URL == "" {
		return s.explain(errors.New("it has no login: that needs a url, and no other credentials in its settings"))
	}
	if err := s.login(ctx, visit, pasted); err != nil {
		return s.explain(err)
	}
	if l := s.link(); l != nil {
		l.close() // its session belongs to whoever was logged in before
	}
	_, err = s.start().wait(ctx)
	return err
}

func (s *server) login(ctx context.Context, visit func(string), pasted func() <-chan string) error {
	before, err := s.tokens().read()
	if err != nil {
		return err
	}
	var challenge http.Header
	l, err := s.dial(ctx, anonymous{})
	if demand, ok := errors.AsType[*loginError](err); ok {
		challenge = demand.challenge
	} else if err != nil {
		return err
	} else {
		l.close() // only calls need the login, so the well-known addresses must lead the way
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", s.OAuth.RedirectPort))
	if err != nil {
		return err
	}
	defer listener.Close()

	var asked url.Values
	flow := s.OAuth.flow("http://"+listener.Addr().String()+"/callback", s.oauthClient())
	flow.ScopeFilter = func(scopes []string) []string {
		if s.OAuth.Scope != "" {
			scopes = strings.Fields(s.OAuth.Scope)
		}
		return union(scopes, before.Wanted)
	}
	flow.AuthorizationCodeFetcher = func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		asked = queryOf(args.URL)
		return awaitCode(ctx, listener, asked.Get("state"), func() <-chan string {
			if visit(args.URL); pasted == nil {
				return nil
			}
			return pasted()
		})
	}
	flow.NewTokenSource = func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
		return oauth2.StaticTokenSource(token), s.tokens().update(ctx, func(g *grant) error {
			g.Token, g.Resource, g.ClientID, g.ClientSecret = *token, asked.Get("resource"), c.ClientID, c.ClientSecret
			g.TokenURL, g.AuthStyle = c.Endpoint.TokenURL, c.Endpoint.AuthStyle
			return nil
		})
	}
	handler, err := auth.NewAuthorizationCodeHandler(flow)
	if err != nil {
		return err
	}
	return s.authorize(ctx, handler.Authorize, challenge)
}

// flow says how we make ourselves known to the authorization server.
func (o OAuth) flow(redirect string, client *http.Client) *auth.AuthorizationCodeHandlerConfig {
	flow := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, Client: client, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Talaria", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}},
	}
	if strings.HasPrefix(o.ClientID, "https://") {
		flow.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: o.ClientID}
	} else if o.ClientID != "" {
		flow.PreregisteredClient = o.client()
	}
	return flow
}

// awaitCode calls invite once it is listening, and waits for the browser or the person.
func awaitCode(ctx context.Context, listener net.Listener, state string, invite func() (pasted <-chan string)) (*auth.AuthorizationResult, error) {
	browser := make(chan string, 1)
	site := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("state") != state {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintln(w, "You can close this page and go back to Talaria.")
		select {
		case browser <- r.RequestURI:
		default:
		}
	})}
	go func() { _ = site.Serve(listener) }()
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, closeWait)
		defer cancel()
		_ = site.Shutdown(ctx) // lets the page go out
	}()

	var address string
	for pasted := invite(); strings.TrimSpace(address) == ""; {
		var open bool
		select {
		case address = <-browser:
		case address, open = <-pasted:
			if !open {
				pasted = nil
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	switch reply := queryOf(address); {
	case reply.Get("state") != state:
		return nil, errors.New("that is not the whole address at which this login ended; run the command again")
	case reply.Get("code") == "":
		return nil, fmt.Errorf("the login was not approved: %.200q", strings.TrimSpace(reply.Get("error")+" "+reply.Get("error_description")))
	default:
		return &auth.AuthorizationResult{Code: reply.Get("code"), State: state, Iss: reply.Get("iss")}, nil
	}
}

func queryOf(address string) url.Values {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return nil
	}
	return u.Query()
}
