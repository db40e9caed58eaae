// Package remote connects external memory services. They are given each turn, and
// asked for what bears on each new message.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/talaria/talaria/internal/clip"
)

// Provider is an external memory.
type Provider interface {
	Sync(ctx context.Context, turn Turn) error
	Recall(ctx context.Context, query string) ([]string, error)
}

// Turn is one exchange. After a crash it may be synced twice, under the same ID.
type Turn struct {
	ID              string
	Session         string
	User, Assistant string
}

// Service describes a provider by its variables.
type Service struct {
	Key, Scope, URL string
	defaultURL      string
	open            func(api) Provider
}

// Services lists the providers by their names in the settings.
var Services = map[string]Service{
	"mem0":        {"MEM0_API_KEY", "MEM0_USER_ID", "MEM0_BASE_URL", "https://api.mem0.ai", func(a api) Provider { return mem0{a} }},
	"supermemory": {"SUPERMEMORY_API_KEY", "SUPERMEMORY_CONTAINER_TAG", "SUPERMEMORY_BASE_URL", "https://api.supermemory.ai", func(a api) Provider { return supermemory{a} }},
}

// Open returns the named provider, or nil for "". Each profile has a scope of its own by default.
func Open(name, profile string, getenv func(string) string, client *http.Client) (Provider, error) {
	s, known := Services[strings.ToLower(name)]
	switch {
	case name == "":
		return nil, nil
	case !known:
		return nil, fmt.Errorf("memory.provider is %q, and only mem0 and supermemory are supported; see: talaria memory setup --help", name)
	case getenv(s.Key) == "":
		return nil, fmt.Errorf("the memory provider %s needs a key; run: talaria config set %s YOUR_KEY", name, s.Key)
	}
	return s.open(api{client, strings.TrimRight(cmp.Or(getenv(s.URL), s.defaultURL), "/"), getenv(s.Key), cmp.Or(getenv(s.Scope), "talaria-"+profile)}), nil
}

// ErrRefused marks a request that would be refused again.
var ErrRefused = errors.New("the request was refused")

const recalled = 5

type api struct {
	client          *http.Client
	url, key, scope string
}

type object = map[string]any

// post returns the texts of the reply's results, which both services shape alike.
func (a api) post(ctx context.Context, scheme, path string, body object) (texts []string, err error) {
	data, _ := json.Marshal(body) // of strings and numbers
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Authorization": {scheme + " " + a.key}, "Content-Type": {"application/json"}, "User-Agent": {"talaria"}}
	resp, err := a.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if code := resp.StatusCode; code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge {
		return nil, fmt.Errorf("%s: %w", req.URL.Host, ErrRefused)
	} else if code >= 300 {
		return nil, fmt.Errorf("%s answered %s", req.URL.Host, resp.Status)
	}
	var reply struct {
		Results []struct{ Memory, Chunk string }
	}
	if err := json.NewDecoder(clip.Body(resp, 4<<20)).Decode(&reply); err != nil {
		return nil, fmt.Errorf("the answer of %s cannot be read: %w", req.URL.Host, err)
	}
	for _, r := range reply.Results {
		if text := cmp.Or(r.Memory, r.Chunk); text != "" {
			texts = append(texts, text)
		}
	}
	return texts, nil
}

type mem0 struct{ api }

func (m mem0) Sync(ctx context.Context, t Turn) error {
	_, err := m.post(ctx, "Token", "/v3/memories/add/", object{
		"user_id": m.scope, "metadata": object{"session": t.Session},
		"messages": []object{{"role": "user", "content": t.User}, {"role": "assistant", "content": t.Assistant}},
	})
	return err
}

func (m mem0) Recall(ctx context.Context, query string) ([]string, error) {
	return m.post(ctx, "Token", "/v3/memories/search/", object{"query": query, "filters": object{"user_id": m.scope}, "top_k": recalled})
}

type supermemory struct{ api }

// tag keeps to the characters that both of its routes take.
func tag(text string) string {
	return fmt.Sprintf("%.100s", regexp.MustCompile(`[^\w-]`).ReplaceAllString(text, "_"))
}

func (s supermemory) Sync(ctx context.Context, t Turn) error {
	// The label also keeps a message that is only a URL from being fetched.
	_, err := s.post(ctx, "Bearer", "/v3/documents", object{"content": "user: " + t.User + "\nassistant: " + t.Assistant, "containerTag": tag(s.scope), "customId": tag(t.ID)})
	return err
}

func (s supermemory) Recall(ctx context.Context, query string) ([]string, error) {
	return s.post(ctx, "Bearer", "/v4/search", object{"q": query, "containerTag": tag(s.scope), "limit": recalled, "searchMode": "hybrid"})
}
