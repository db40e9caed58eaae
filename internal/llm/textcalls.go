package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
)

var (
	callStart = pattern(`<tool_call>|<function=|<function_calls>|<(?:\w+:)?(?:tool_call>|invoke\b)|\[TOOL_CALLS\]`)
	// Wrappers around calls say nothing that the calls do not.
	callWrapper = pattern(`^(?:\s|</?(?:\w+:)?(?:tool_call|function_calls)>|\[TOOL_CALLS\])*`)
	taggedCall  = pattern(`(?s)^(?:<function=([\w.-]+)>(.*?)</function>|<invoke name="([\w.-]+)">(.*?)</invoke>)`)
	taggedArg   = pattern(`(?s)<parameter(?:=| name=")([\w.-]+)"?>\n?(.*?)\n?</parameter>`)
)

// recoverCalls turns calls that a model wrote as text into real ones, as happens
// when a server's parser does not match the model. They must end the reply, stand
// outside code, name offered tools, and not be copied from something that the
// model was shown. A call that cannot be read is an error, so it is asked again.
func recoverCalls(reply *core.Message, req core.Request) error {
	text := reply.Text()
	if len(req.Tools) == 0 || req.TextOnly || reply.Stop != "" || len(reply.Calls()) > 0 || !strings.ContainsAny(text, "<{") {
		return nil
	}
	start, tagged := 0, false
	for _, at := range callStart().FindAllStringIndex(text, 100) {
		if tagged = strings.Count(text[:at[0]], "`")%2 == 0; tagged {
			start = at[0]
			break
		}
	}
	calls, rest := parseCalls(text[start:])
	offered := func(name string) bool {
		return slices.ContainsFunc(req.Tools, func(t core.ToolSpec) bool { return t.Name == name })
	}
	switch {
	case !tagged && (calls == nil || rest != ""), wasShown(strings.TrimSpace(text[start:]), req):
		return nil
	case calls == nil && slices.ContainsFunc(req.Tools, func(t core.ToolSpec) bool {
		return strings.Contains(rest, `"`+t.Name+`"`) || strings.Contains(rest, "="+t.Name+">")
	}):
		return errors.New("the model wrote a tool call as text that cannot be read")
	case calls == nil, rest != "", slices.ContainsFunc(calls, func(c core.Call) bool { return !offered(c.Name) }):
		return nil
	}
	reply.Parts = slices.DeleteFunc(reply.Parts, func(p core.Part) bool { return p.Kind == core.PartText })
	if before := strings.TrimSpace(text[:start]); before != "" {
		reply.Parts = append(reply.Parts, core.Part{Kind: core.PartText, Text: before})
	}
	for _, call := range calls {
		reply.Parts = append(reply.Parts, core.Part{Kind: core.PartCall, Call: &call})
	}
	return nil
}

// wasShown overlooks spacing, and read_file's line numbers.
func wasShown(markup string, req core.Request) bool {
	squeeze := func(s string) string {
		return strings.Map(func(r rune) rune {
			if r <= ' ' || r == '|' || r >= '0' && r <= '9' {
				return -1
			}
			return r
		}, s)
	}
	markup = squeeze(markup)
	return slices.ContainsFunc(req.Messages, func(m core.Message) bool {
		return m.Role == core.RoleUser && strings.Contains(squeeze(m.Text()), markup) ||
			slices.ContainsFunc(m.Results, func(r core.Result) bool { return strings.Contains(squeeze(r.Text), markup) })
	})
}

// parseCalls reads calls from the start of text, and returns what follows them.
func parseCalls(text string) (calls []core.Call, rest string) {
	for {
		text = text[len(callWrapper().FindString(text)):]
		if m := taggedCall().FindStringSubmatch(text); m != nil {
			calls, text = append(calls, core.Call{Name: m[1] + m[3], Args: taggedArgs(m[2] + m[4])}), text[len(m[0]):]
			continue
		}
		type jsonCall struct {
			Name                  string
			Arguments, Parameters json.RawMessage
		}
		list := make([]jsonCall, 1)
		var target any = &list[0]
		if strings.HasPrefix(text, "[") {
			target = &list
		}
		dec := json.NewDecoder(strings.NewReader(text))
		if dec.Decode(target) != nil || len(list) == 0 ||
			slices.ContainsFunc(list, func(c jsonCall) bool { return c.Name == "" || c.Arguments == nil && c.Parameters == nil }) {
			return calls, text
		}
		for _, c := range list {
			calls = append(calls, core.Call{Name: c.Name, Args: cmp.Or(ArgsText(c.Arguments), ArgsText(c.Parameters))})
		}
		text = text[dec.InputOffset():]
	}
}

// taggedArgs gives every value as a string, which tools convert by their schema.
func taggedArgs(body string) string {
	if body = strings.TrimSpace(body); strings.HasPrefix(body, "{") {
		return body
	}
	args := map[string]string{}
	for _, m := range taggedArg().FindAllStringSubmatch(body, -1) {
		args[m[1]] = m[2]
	}
	return string(Opaque(args))
}

// ArgsText reads a call's arguments, which some servers send as an object and
// not as a string that holds one.
func ArgsText(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}
