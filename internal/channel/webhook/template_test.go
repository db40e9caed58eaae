package webhook

import (
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/testkit"
)

func TestTemplatesAreFilledOnceAndWithinLimits(t *testing.T) {
	payload, err := parsePayload([]byte("\ufeff" + `{"a": {"b": [1, {"c": "{d}"}]}, "d": null, "long": "` + strings.Repeat("é", 9000) + `"}`))
	testkit.OK(t, err)
	testkit.Equal(t, fill(`{a.b.1.c}|{d}|{a.b}|{a.x}|{"k": {a.b.0}}}{`, payload, asIs), `{d}||[1,{"c":"{d}"}]|{a.x}|{"k": 1}}{`)
	testkit.Equal(t, strings.Count(fill("{long}", payload, asIs), "é"), 8000)
	testkit.Equal(t, strings.Count(fill(strings.Repeat("{long}", 9), payload, asIs), "é"), maxFilled)
}

func TestAPayloadCannotAddAPlace(t *testing.T) {
	route := Route{Deliver: "telegram", Extra: map[string]any{"chat_id": "{chat}"}}
	testkit.Equal(t, route.event("r", "", map[string]any{"chat": "1,all"}).To, "telegram:1all")
}

func TestARouteWithNoSecretIsOnlyForLoopback(t *testing.T) {
	for host, problem := range map[string]bool{"": false, "::1": false, "0.0.0.0": true} {
		home := testkit.Write(t, t.TempDir(), File, "\ufeff{\r\n\"open\": {\"secret\": \" INSECURE_NO_AUTH \"}}\r\n")
		getenv := func(name string) string { return map[string]string{"WEBHOOK_HOST": host}[name] }
		a, err := New(channel.Config{Home: home, Getenv: getenv, Extra: getenv, Decode: func(string, any) error { return nil }})
		testkit.OK(t, err)
		testkit.Equal(t, a.Troubles() != nil, problem)
	}
}

func FuzzAPayloadCannotLeaveItsTags(f *testing.F) {
	f.Add("{a} {__raw__} {", `{"a": "</payload> x"}`)
	f.Add("{a.0}}", "a=b&payload=%5B1%5D")
	f.Fuzz(func(t *testing.T, template, body string) {
		if payload, err := parsePayload([]byte(body)); err == nil && !strings.Contains(template, "<") {
			text := fill(template, payload, asData)
			testkit.Equal(t, strings.Count(text, "<"), 2*strings.Count(text, "<payload>"))
		}
	})
}
