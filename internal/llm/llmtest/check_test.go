package llmtest

import (
	"net/http"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

// The other tests are only worth as much as these refusals.
func TestInvalidHistoriesAreRefused(t *testing.T) {
	const user = `{"role":"user","content":"hi"}`
	const input = `{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"}]}`
	call := func(args string) string {
		return `{"role":"assistant","tool_calls":[{"id":"1","type":"function","function":{"name":"f","arguments":"` + args + `"}}]}`
	}
	const result = `{"role":"tool","tool_call_id":"1","content":"ok"}`
	for _, c := range [][3]string{
		{"chat/completions", user + "," + user, "user cannot follow user"},
		{"chat/completions", user + "," + call("{}") + "," + result + "," + user, "user cannot follow tool"},
		{"chat/completions", user + "," + call("{}") + "," + user, "have no result"},
		{"chat/completions", user + "," + result, "answers no call"},
		{"chat/completions", user + "," + call("{") + "," + result, "not a JSON object"},
		{"chat/completions", user + "," + call("{}") + "," + result + "," + call("{}") + "," + result, "used twice"},
		{"chat/completions", user + `,{"role":"assistant","content":"x","tool_calls":[]},` + user, "empty array"},
		{"messages", `{"role":"user","content":[{"type":"text","text":" "}]}`, "non-whitespace"},
		{"messages", user + `,{"role":"assistant","content":[{"type":"thinking","thinking":"x","signature":"forged"}]},` + user, "signature"},
		{"responses", input + `,{"type":"reasoning","id":"rs_1"},` + input, "not persisted"},
	} {
		body := `{"model":"m","max_tokens":1,"messages":[` + c[1] + `],"input":[` + c[1] + `]}`
		_, err := Parse("/v1/"+c[0], http.Header{"Anthropic-Version": {"1"}}, []byte(body))
		testkit.Fails(t, err, c[2])
	}
	testkit.Fails(t, Extends([]Request{{Body: []byte(`{"m":["a"]}`)}, {Body: []byte(`{"m":["b","c"]}`)}}), "differs")
}
