package provider

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/auth"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/llm/anthropic"
	"github.com/talaria/talaria/internal/llm/chat"
	"github.com/talaria/talaria/internal/llm/responses"
)

var formats = map[string]llm.Format{chatMode: chat.Format{}, responsesMode: responses.Format{}, anthropicMode: anthropic.Format{}}

// site is a spec with its provider found: a server, and the credentials that it may have.
type site struct {
	Spec
	row     row
	id      string
	headers map[string]string
	pool    *auth.Pool
	// foreign says that the URL is not the provider's own, so its keys stay away.
	foreign bool
}

// site does the part of resolution that needs no network.
func (r *Resolver) site(spec Spec) (site, error) {
	s := site{id: providerID(cmp.Or(spec.Provider, "custom"))}
	if s.id == "custom" { // a vendor's own address gets that vendor's key and quirks
		// Every step comes this way, so most rows are ruled out without parsing them.
		u, _ := url.Parse(strings.ToLower(spec.BaseURL))
		if i := slices.IndexFunc(table, func(r row) bool {
			return !r.local && u != nil && strings.Contains(r.url, u.Host) && sameHost(r.url, spec.BaseURL)
		}); i >= 0 {
			s.id = table[i].id()
		}
	}
	definition, defined := r.definitions()[s.id]
	var known bool
	if s.row, known = lookup(s.id); !known {
		if s.row, _ = lookup("custom"); !defined {
			return s, fmt.Errorf("unknown provider %q. For any compatible server use custom with a base_url; \"talaria auth status --all\" lists the others",
				strings.TrimPrefix(s.id, "custom:"))
		}
	}
	s.pool = &auth.Pool{
		Provider: s.id, File: auth.File{Home: r.Home}, Accepts: func(auth.Entry) bool { return true },
		State: r.Store, HTTP: r.HTTP, Login: definition.OAuth.Over(s.row.login),
	}
	for name, strategy := range r.Strategies {
		if providerID(name) == s.id {
			s.pool.Strategy = strategy
		}
	}
	own := r.ownURL(&s, definition, spec.Key)
	if spec.Model = cmp.Or(spec.Model, definition.Model, s.row.model); shortNames[s.id][spec.Model] != "" {
		spec.Model = shortNames[s.id][spec.Model]
	}
	spec.BaseURL = withScheme(cmp.Or(spec.BaseURL, own))
	if s.foreign = own != "" && !sameHost(own, spec.BaseURL); s.foreign {
		definition.Key, definition.KeyEnv, definition.Headers = "", "", nil
	}
	s.Spec, s.headers = spec.over(definition.Models[spec.Model]).over(definition.Spec), map[string]string{}
	maps.Copy(s.headers, s.row.headers)
	maps.Copy(s.headers, definition.Headers)
	if name := config.Unset(s.Model + s.BaseURL + s.Key); name != "" {
		return s, fmt.Errorf("the settings of %s use ${%s}, which is not set; run: talaria config set %[2]s VALUE", s.id, name)
	}

	s.pool.Fixed = r.fixedKeys(s)
	s.pool.Accepts = func(e auth.Entry) bool { return sameHost(cmp.Or(e.BaseURL, own), s.BaseURL) }
	return s, nil
}

// ownURL is where a provider lives. The user can move it, and its keys with it,
// only through its own variable or its entry under providers.
func (r *Resolver) ownURL(s *site, definition Definition, key string) string {
	if s.id == "kimi-coding" {
		if key = cmp.Or(key, definition.Key, r.Getenv(s.row.keys)); key == "" {
			stored, _ := s.pool.Entries() // a bad file is reported when the key is needed
			key = append(stored, auth.Entry{})[0].Token
		}
		if strings.HasPrefix(key, kimiPlanPrefix) {
			plan := kimiPlan
			plan.names, plan.keys = s.row.names, s.row.keys
			s.row = plan
		}
	}
	moved := withScheme(cmp.Or(definition.BaseURL, r.Getenv(s.row.overrideVariable())))
	if u, err := url.Parse(moved); err == nil && s.id == "ollama" && u.Scheme == "http" && u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), "11434") // as Ollama reads OLLAMA_HOST
		moved = u.String()
	}
	region := cmp.Or(r.Bedrock.Region, r.Getenv("AWS_REGION"), r.Getenv("AWS_DEFAULT_REGION"), "us-east-1")
	return cmp.Or(moved, strings.ReplaceAll(s.row.url, "{region}", region))
}

// fixedKeys returns the key that the settings give, or else those in the provider's variables.
func (r *Resolver) fixedKeys(s site) (keys []auth.Entry) {
	if s.Key != "" {
		source := "api_key, in the settings of " + s.id
		if s.Key == r.Model.Key {
			source = "model.api_key"
		}
		return []auth.Entry{{Source: source, Token: s.Key}}
	}
	variables := s.KeyEnv
	if variables == "" && !s.foreign {
		variables = s.row.keys + " " + s.row.general
	}
	for name := range strings.FieldsSeq(variables) {
		general := slices.Contains(strings.Fields(s.row.general), name)
		if key := r.Getenv(name); key != "" && (!general || keys == nil) && !slices.ContainsFunc(keys, func(e auth.Entry) bool { return e.Token == key }) {
			keys = append(keys, auth.Entry{Source: name, Token: key})
		}
	}
	return keys
}

// label is the provider's part of an issuer's name. A second unnamed server is told apart by its host.
func (r *Resolver) label(s site) string {
	if u, err := url.Parse(s.BaseURL); err == nil && s.id == "custom" && r.Model.BaseURL != "" && !sameHost(s.BaseURL, withScheme(r.Model.BaseURL)) {
		return "custom@" + u.Host
	}
	return s.id
}

// endpoint returns where and how to ask the site, with no key or facts yet.
func (r *Resolver) endpoint(s site) (llm.Endpoint, error) {
	ep := llm.Endpoint{
		Provider: r.label(s), Model: s.Model, Headers: s.headers, Quirks: s.row.quirks, Extra: s.Extra,
		Effort: s.effort, Temperature: s.temperature, MaxTokens: s.MaxTokens, Stall: s.Stall, Timeout: s.Timeout,
		KeyAdvice: "The server wants a key; run: talaria config set model.api_key YOUR_KEY",
	}
	u, err := url.Parse(s.BaseURL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return ep, fmt.Errorf("%s needs the URL of its server; run, for example: talaria config set model.base_url http://localhost:8080/v1", s.id)
	}
	if u.Scheme == "https" {
		llm.LoadRoots()
	}
	mode := s.row.mode
	if i := slices.IndexFunc(s.row.routes, func(r route) bool { return r.words == "" || ep.Is(strings.Fields(r.words)...) }); i >= 0 {
		if mode = s.row.routes[i].mode; strings.Trim(u.Path, "/") == "" {
			u = u.JoinPath(s.row.routes[i].path)
		}
	}
	switch {
	case formats[s.Mode] != nil:
		mode = s.Mode
	case strings.Contains(u.Path+"/", "/anthropic/"), strings.HasSuffix(u.Path, "/messages"):
		mode = anthropicMode
	case u.Host == "api.openai.com", strings.HasSuffix(u.Path, "/responses"):
		mode = responsesMode
	}
	ep.BaseURL, ep.Format = u.String(), formats[cmp.Or(mode, chatMode)]
	ep.NoImages = s.Vision != nil && !*s.Vision
	if s.foreign && s.row.keys != "" {
		ep.KeyAdvice = fmt.Sprintf("%s goes only to its provider's own host. To send it to %s, set api_key to ${%[1]s}; or remove base_url.", firstWord(s.row.keys), u.Host)
	}
	if s.id == "openrouter" && len(r.Routing) > 0 && ep.Extra["provider"] == nil {
		routing := maps.Clone(r.Routing)
		maps.DeleteFunc(routing, func(_ string, value any) bool { return value == nil || value == "" })
		ep.Extra["provider"] = routing
	}
	return ep, nil
}

// withScheme completes an address such as localhost:8080.
func withScheme(address string) string {
	if address == "" || strings.Contains(address, "://") {
		return address
	}
	if (llm.Endpoint{BaseURL: "http://" + address}).IsLocal() {
		return "http://" + address
	}
	return "https://" + address
}

// sameHost counts the scheme and the port, so that a key for https never goes out in the clear.
func sameHost(a, b string) bool {
	ua, errA := url.Parse(a)
	ub, errB := url.Parse(b)
	return errA == nil && errB == nil && ua.Host != "" && ua.Scheme == ub.Scheme && strings.EqualFold(ua.Host, ub.Host)
}

// Replay builds again the body of the request that led to a reply.
func Replay(req core.Request, reply core.Message) ([]byte, error) {
	return llm.Replay(req, reply, slices.Collect(maps.Values(formats))...)
}
