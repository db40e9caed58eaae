package provider

import (
	"slices"
	"strings"
)

// The wire formats, by their names in the settings.
const (
	chatMode      = "chat_completions"
	responsesMode = "codex_responses"
	anthropicMode = "anthropic_messages"
)

// Provider is a row of the table. Detection tries the rows in order.
type Provider struct {
	ID      string
	Aliases []string
	BaseURL string
	// Keys are the variables that hold its key and nothing else. The first one's
	// prefix with _BASE_URL overrides the URL.
	Keys  []string
	Mode  string
	Model string // the default
	Local bool
}

var table = []Provider{
	{ID: "openrouter", BaseURL: "https://openrouter.ai/api/v1", Keys: words("OPENROUTER_API_KEY"), Model: "anthropic/claude-sonnet-4.6"},
	{ID: "anthropic", Aliases: words("claude"), BaseURL: "https://api.anthropic.com/v1", Keys: words("ANTHROPIC_API_KEY"), Mode: anthropicMode, Model: "claude-sonnet-4-6"},
	{ID: "openai-api", Aliases: words("openai"), BaseURL: "https://api.openai.com/v1", Keys: words("OPENAI_API_KEY"), Mode: responsesMode, Model: "gpt-5.5"},
	{ID: "deepseek", BaseURL: "https://api.deepseek.com/v1", Keys: words("DEEPSEEK_API_KEY"), Model: "deepseek-v4-pro"},
	{ID: "ollama", BaseURL: "http://127.0.0.1:11434/v1", Local: true},
	{ID: "lmstudio", BaseURL: "http://127.0.0.1:1234/v1", Keys: words("LM_API_KEY"), Local: true},
	{ID: "llamacpp", BaseURL: "http://127.0.0.1:8080/v1", Local: true},
	{ID: "custom", Aliases: words("local vllm")},
}

func words(s string) []string { return strings.Fields(s) }

func lookup(name string) (Provider, bool) {
	i := slices.IndexFunc(table, func(p Provider) bool { return p.ID == name || slices.Contains(p.Aliases, name) })
	if i < 0 {
		return Provider{}, false
	}
	return table[i], true
}

// KeyVariables lists every variable that holds a provider's key.
func KeyVariables() (names []string) {
	for _, p := range table {
		names = append(names, p.Keys...)
	}
	return names
}
