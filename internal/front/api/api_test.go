package api

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/testkit"
)

func FuzzMessagesTakeTurns(f *testing.F) {
	f.Add(`"hello"`)
	f.Add(`[{"role":"assistant","content":"hi"},{"role":"user","content":"a"},{"role":"tool","content":"x"},{"role":"user","content":[{"type":"text","text":"b"}]}]`)
	f.Add(`[{"role":"user","content":[{"type":"image_url","image_url":{"url":"https://example.org/a.png"}}]},{"role":"assistant","content":null},{"type":"function_call"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		var in input
		if json.Unmarshal([]byte(text), &in) != nil {
			return
		}
		d, err := sortOut("", in)
		if err != nil {
			return
		}
		testkit.Equal(t, d.last.empty(), false)
		history, _ := d.history()
		for i, m := range history {
			testkit.Equal(t, m.Role, []core.Role{core.RoleUser, core.RoleAssistant}[i%2])
		}
	})
}

func TestTextThatWasMissedOrVoidIsPutRight(t *testing.T) {
	for pieces, want := range map[string]string{"": "one two", "one ": "one two", "on|!|one ": "on\n\none two", "two": "two\n\none two"} {
		s := story{key: "k"}
		s.observe(core.Event{Entry: &core.Entry{Seq: 2, Body: core.Message{Role: core.RoleUser, Key: "k"}}})
		for piece := range strings.SplitSeq(pieces, "|") {
			s.observe(core.Event{Delta: &core.Delta{Kind: cond.Pick(piece == "!", core.DeltaNotice, core.DeltaText), Text: piece}})
		}
		s.observe(core.Event{Entry: &core.Entry{Seq: 3, Body: core.Message{Role: core.RoleAssistant, Parts: []core.Part{{Kind: core.PartText, Text: "one two"}}}}})
		var text prose
		for _, e := range s.events {
			text.next(e)
		}
		testkit.Equal(t, text.String(), want)
	}
}

func TestAKeyTravelsUnencryptedOnlyToThisMachine(t *testing.T) {
	for address, reason := range map[string]string{"http://agent.example": "unencrypted", "http://10.0.0.5:8642": "unencrypted", "agent.example": "an address such as", "https://agent.example": "TALARIA_API_KEY"} {
		_, err := Connect(t.Context(), address, "") // with no key nothing is dialled
		testkit.Fails(t, err, reason)
	}
}
