package provider

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/catalog"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

func TestNamesBecomeEndpointsAndKeys(t *testing.T) {
	const own = `
model: {provider: anthropic, aliases: {cheap: openrouter/x/y}}
model_aliases: {box: {model: m, base_url: "localhost:9000"}, Fast: {provider: groq, model: g}}
custom_providers: [{name: My Lab, base_url: "https://lab.example/anthropic", key_env: LAB, model: lab1}]
providers: {work: {api: "https://work.example/v2", api_key: w, transport: codex_responses}}`
	for _, c := range []struct{ yaml, env, name, want string }{
		{"", "OPENAI_API_KEY=o ANTHROPIC_API_KEY=a", "", "claude-sonnet-4-6 https://api.anthropic.com/v1/messages a"},
		{"", "OPENAI_API_KEY=o OPENROUTER_API_KEY=r", "gpt-5", "gpt-5 https://api.openai.com/v1/responses o"},
		{"", "OPENAI_API_KEY=o OPENROUTER_API_KEY=r", "openai/gpt-5:free", "openai/gpt-5:free https://openrouter.ai/api/v1/chat/completions r"},
		{"", "OPENAI_API_KEY=o OPENAI_BASE_URL=https://proxy.example/v1", "", "gpt-5.5 https://proxy.example/v1/chat/completions o"},
		{"", "GOOGLE_API_KEY=g", "google:gemini-x", "gemini-x https://generativelanguage.googleapis.com/v1beta/openai/chat/completions g"},
		{"", "KIMI_API_KEY=sk-kimi-1", "", "kimi-for-coding https://api.kimi.com/coding/v1/messages sk-kimi-1"},
		{"", "MINIMAX_API_KEY=m", "", "MiniMax-M2.7 https://api.minimax.io/anthropic/v1/messages m"},
		{"", "GITHUB_TOKEN=t", "copilot:gpt-5.5", "gpt-5.5 https://api.githubcopilot.com/responses t"},
		{"bedrock: {region: eu-west-1}", "AWS_BEARER_TOKEN_BEDROCK=b", "bedrock:eu.anthropic.claude-x-v1:0", "eu.anthropic.claude-x-v1:0 https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1/messages b"},
		{"model: {provider: azure, base_url: 'https://me.openai.azure.com', default: dep}", "AZURE_FOUNDRY_API_KEY=z", "", "dep https://me.openai.azure.com/openai/v1/chat/completions z"},
		{"model: {provider: ollama}", "OLLAMA_HOST=gpu", "mistral:7b", "mistral:7b http://gpu:11434/v1/chat/completions "},
		{own, "ANTHROPIC_API_KEY=a", "opus", "claude-opus-4-8 https://api.anthropic.com/v1/messages a"},
		{own, "OPENROUTER_API_KEY=r", "cheap", "x/y https://openrouter.ai/api/v1/chat/completions r"},
		{own, "GROQ_API_KEY=q", "fast", "g https://api.groq.com/openai/v1/chat/completions q"},
		{own, "ANTHROPIC_API_KEY=a", "box", "m http://localhost:9000/v1/chat/completions "},
		{own, "LAB=l", "custom:my-lab", "lab1 https://lab.example/anthropic/v1/messages l"},
		{own, "", "custom:work:a:b", "a:b https://work.example/v2/responses w"},
	} {
		n := newInternet(hello)
		_, _, err := ask(t, resolver(t, n, c.yaml, c.env), c.name, "")
		testkit.OK(t, err)
		testkit.Equal(t, fmt.Sprint(n.last().Model, " ", n.calls[0], " ", n.last().Key()), c.want)
	}
}

func TestEveryRowOfTheTableMakesAValidRequest(t *testing.T) {
	for _, row := range table {
		variable := firstWord(strings.TrimSpace(row.keys + " " + row.general))
		if variable == "" || row.url == "" {
			continue
		}
		n := newInternet(hello)
		name := row.id() + ":"
		if row.model == "" {
			name += "some-model"
		} else if row.id() != "mistral" && catalog.Lookup(row.list, row.model).Window == 0 {
			t.Errorf("the default model of %s is not in the catalogue", row.id())
		}
		_, _, err := ask(t, resolver(t, n, "", variable+"=k"), name, "")
		testkit.OK(t, err)
		testkit.Equal(t, n.last().Key(), "k")
	}
}

// E12
func TestKeysGoOnlyToTheirOwnHost(t *testing.T) {
	const keys = "OPENAI_API_KEY=vendor OPENROUTER_API_KEY=vendor ANTHROPIC_API_KEY=vendor"
	for yaml, want := range map[string]string{
		"model: {provider: custom, default: m, base_url: 'https://other.example'}":                                          "",
		"model: {provider: openrouter, base_url: 'https://openrouter.ai.other.example/api/v1'}":                             "",
		"model: {provider: anthropic, base_url: 'http://api.anthropic.com'}":                                                "",
		"model: {provider: lab, default: m, base_url: 'https://b.example'}\nproviders: {lab: {url: a.example, api_key: x}}": "",
		"model: {provider: custom, default: m, base_url: 'https://api.openai.com/v1'}":                                      "vendor",
		"model: {provider: openrouter, base_url: 'https://other.example', api_key: '${OPENAI_API_KEY}'}":                    "vendor",
	} {
		n := newInternet(hello)
		home := testkit.Write(t, t.TempDir(), "auth.json",
			`{"credential_pool":{"openrouter":[{"access_token":"stored"}],"custom":[{"access_token":"stored","base_url":"https://mine.example"}]}}`)
		if want != "" {
			home = t.TempDir()
		}
		_, _, err := ask(t, resolverIn(t, home, n, yaml, keys), "", "")
		testkit.OK(t, err)
		testkit.Equal(t, n.last().Key(), want)
	}

	// Nor does the main model's key follow a switch or a fallback.
	n := newInternet(llmtest.InOrder(llmtest.Reply{Status: 401}, llmtest.Text("Hello.")))
	r := resolver(t, n, "model: {default: m, base_url: a.example, api_key: mine}\nfallback_providers: [{provider: custom, model: m, base_url: b.example}]", keys)
	_, reply, err := ask(t, r, "", "")
	testkit.OK(t, err)
	testkit.Equal(t, reply.Model+"|"+n.last().Key(), "custom@b.example/m|")
	_, _, err = ask(t, r, "anthropic:claude-x", "")
	testkit.OK(t, err)
	testkit.Equal(t, n.calls[2]+"|"+n.last().Key(), "https://api.anthropic.com/v1/messages|vendor")
}

func TestDetection(t *testing.T) {
	const general = "GITHUB_TOKEN=t GH_TOKEN=t HF_TOKEN=t GOOGLE_API_KEY=t"
	_, _, err := ask(t, resolver(t, newInternet(hello), "", general), "", "")
	testkit.Fails(t, err, "no model is set up", "talaria config set", "Ollama")

	for port, name := range map[string]string{"11434": "ollama", "1234": "lmstudio", "8080": "llamacpp"} {
		n := newInternet(hello)
		n.pages["http://127.0.0.1:"+port+"/v1/models"] = `{"data":[{"id":"nomic-embed-text"},{"id":"qwen3"}]}`
		m, _, err := ask(t, resolver(t, n, "", general), "", "")
		testkit.OK(t, err)
		testkit.Equal(t, m.Name+" "+m.Found, name+"/qwen3 the server at 127.0.0.1:"+port)
	}
}

func TestWindowsAndPricesComeFromSettingsThenServerThenCatalogue(t *testing.T) {
	pages := map[string]string{
		"http://vllm/v1/models":               `{"data":[{"id":"other"},{"id":"deepseek-v4-pro","max_model_len":20000}]}`,
		"http://llama/v1/models":              `{"data":[{"id":"x.gguf","owned_by":"llamacpp","meta":{"n_ctx_train":131072}}]}`,
		"http://llama/props":                  `{"default_generation_settings":{"n_ctx":8192}}`,
		"http://studio/v1/models":             `{"data":[{"id":"m"}]}`,
		"http://studio/api/v1/models":         `{"models":[{"key":"m","max_context_length":99999,"loaded_instances":[{"config":{"context_length":12000}}]}]}`,
		"https://openrouter.ai/api/v1/models": `{"data":[{"id":"a"},{"id":"new/model","context_length":70000,"pricing":{"prompt":"0.000002","completion":"0.00001","overrides":[]}}]}`,
	}
	for yaml, want := range map[string]string{
		"model: {provider: anthropic, default: claude-haiku-4-5}":                  "200000 &{1 5 0.1 1.25}",
		"model: {provider: gemini, default: gemini-3.7-flash, context_length: 50}": "50 &{0.75 3.75 0.075 0}",
		"model: {provider: vllm, default: deepseek-v4-pro, base_url: vllm}":        "20000 &{0 0 0 0}",
		"model: {default: m, base_url: llama, price: {input: 2}}":                  "8192 &{2 0 0 0}",
		"model: {default: m, base_url: studio}":                                    "12000 &{0 0 0 0}",
		"model: {provider: openrouter, default: new/model}":                        "70000 &{2 10 0 0}",
		"model: {default: m, base_url: silent.example}":                            "128000 <nil>",
	} {
		home := t.TempDir()
		for run := range 2 {
			n := newInternet(hello)
			n.pages = pages
			r := resolverIn(t, home, n, yaml, "ANTHROPIC_API_KEY=k GEMINI_API_KEY=k OPENROUTER_API_KEY=k")
			target, err := r.open(t.Context(), r.Default())
			testkit.OK(t, err)
			r.background.Wait()
			got := fmt.Sprint(target.current().Window, " ", target.current().Price)
			testkit.Equal(t, got, want)
			if run == 1 {
				testkit.Equal(t, n.asked, nil) // it was cached
			}
		}
	}
}

// A32
func TestOllamaIsBudgetedForWhatItServes(t *testing.T) {
	n := newInternet(hello)
	n.pages["http://127.0.0.1:11434/api/ps"] = `{"models":[{"name":"qwen3:latest","context_length":4096}]}`
	r := resolver(t, n, "model: {provider: ollama, default: qwen3, context_length: 131072}", "")
	m, err := r.Main(t.Context(), r.Default(), "", "")
	testkit.OK(t, err)
	testkit.Equal(t, m.Window, 4096)
	var told strings.Builder
	for range 2 {
		_, err = m.Generate(t.Context(), hi, func(d core.Delta) { told.WriteString(d.Text) })
		testkit.OK(t, err)
	}
	testkit.Equal(t, strings.Count(told.String(), "only 4096 tokens"), 1)
	testkit.Contains(t, told.String(), "OLLAMA_CONTEXT_LENGTH=131072")
}

func TestEffortAndRoutingReachTheWireInEachDialect(t *testing.T) {
	for _, c := range [][3]string{
		{"anthropic:claude-opus-4-8", "", `"output_config":{"effort":"medium"},"stream":true,"thinking":{"display":"summarized","type":"adaptive"}`},
		{"anthropic:claude-sonnet-4-6", "xhigh", `"effort":"max"`},
		{"anthropic:claude-haiku-4-5", "high", `"thinking":{"budget_tokens":16000,"type":"enabled"}`},
		{"openai:gpt-5.5", "minimal", `"reasoning":{"effort":"low","summary":"auto"}`},
		{"openai:gpt-4.1", "high", `{"instructions":"","model":"gpt-4.1","store":false,"stream":true,"input"`},
		{"openrouter:sonnet", "none", `{"cache_control":{"type":"ephemeral"},"model":"anthropic/claude-sonnet-4.6","provider":{"only":["anthropic"],"sort":"price"},"reasoning":{"enabled":false}`},
		{"deepseek:", "none", `"thinking":{"type":"disabled"}`},
		{"deepseek:", "medium", `"reasoning_effort":"high"`},
		{"qwen:", "low", `"enable_thinking":true`},
	} {
		n := newInternet(hello)
		r := resolver(t, n, "provider_routing: {sort: price, only: [anthropic], order: }", "ANTHROPIC_API_KEY=k OPENAI_API_KEY=k OPENROUTER_API_KEY=k DEEPSEEK_API_KEY=k DASHSCOPE_API_KEY=k")
		_, _, err := ask(t, r, c[0], c[1])
		testkit.OK(t, err)
		testkit.Contains(t, string(n.last().Body), c[2])
	}
}

// A31
func TestWhatAModelRefusedIsRememberedAcrossRuns(t *testing.T) {
	home, n := t.TempDir(), newInternet(func(r llmtest.Request) llmtest.Reply {
		if r.Model == "picky" && strings.Contains(string(r.Body), `"max_tokens"`) {
			return llmtest.Reply{Status: 400, Text: "'max_tokens' is not supported. Use 'max_completion_tokens' instead."}
		}
		return llmtest.Text("Hello.")
	})
	for _, model := range []string{"picky", "picky", "easy"} {
		r := resolverIn(t, home, n, "model: {default: "+model+", base_url: a.example, max_tokens: 99}", "")
		_, _, err := ask(t, r, "", "")
		testkit.OK(t, err)
		r.Close()
	}
	testkit.Equal(t, len(n.Requests()), 4)
	testkit.Contains(t, string(n.last().Body), `"max_tokens":99`)
}

// A38
func TestSideTasksUseOnlyModelsThatTheUserChose(t *testing.T) {
	n := newInternet(func(r llmtest.Request) llmtest.Reply {
		if r.Model == "spare" {
			return llmtest.Text("Hello.")
		}
		return llmtest.Reply{Status: 404, Text: "gone"}
	})
	r := resolver(t, n, `
model: {default: local, base_url: "http://localhost:1/v1", api_key: mine, context_length: 9000}
auxiliary:
  title_generation: {provider: auto, model: "", timeout: 30}
  vision: {provider: main, model: eyes}
  compression: {provider: groq, model: g, fallback_chain: [{model: spare, base_url: "https://spare.example/v1"}]}`,
		"OPENROUTER_API_KEY=old OPENAI_API_KEY=old GROQ_API_KEY=q")
	main, err := r.Main(t.Context(), r.Default(), "", "")
	testkit.OK(t, err)
	var got []string
	for _, task := range []string{"title_generation", "unheard_of", "vision", "compression"} {
		m, err := r.Task(t.Context(), task, main)
		testkit.OK(t, err)
		_, err = m.Generate(t.Context(), hi, ignore)
		testkit.Equal(t, err == nil, task == "compression")
	}
	for i, req := range n.Requests() {
		got = append(got, strings.Split(n.calls[i], "/")[2]+" "+req.Model+" "+req.Key())
	}
	testkit.Equal(t, got, []string{"localhost:1 local mine", "localhost:1 local mine", "localhost:1 eyes mine", "api.groq.com g q", "spare.example spare "})
}

func TestMistakesNameTheirFix(t *testing.T) {
	for yaml, want := range map[string]string{
		"model: {provider: anthropic}":                                                     "talaria config set ANTHROPIC_API_KEY",
		"model: {provider: codex}":                                                         "talaria auth add openai-codex",
		"model: {provider: antropic}":                                                      `unknown provider "antropic"`,
		"model: {provider: custom, default: m}":                                            "model.base_url",
		"model: {base_url: localhost}":                                                     "model.default",
		"model: {provider: moa}":                                                           "talaria moa configure",
		"model: {provider: x}\nproviders: {x: {url: x.example, key_env: X_KEY}}":           "talaria config set X_KEY",
		"model: {provider: moa}\nmoa: {presets: {default: {aggregator: {provider: moa}}}}": "cannot be moa",
	} {
		_, _, err := ask(t, resolver(t, newInternet(hello), yaml, ""), "", "")
		testkit.Fails(t, err, want)
	}
}
