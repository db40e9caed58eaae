package hermes

import (
	"testing"

	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/testkit"
)

// Whatever Hermes stored becomes a log with no open turn.
func FuzzExported(f *testing.F) {
	f.Add([]byte(`{"id":"/a","started_at":1.5,"messages":[{"role":"tool"},{"role":"assistant","tool_calls":[{"id":"a"},{"function":{"name":"n"}}]},{"role":"tool","content":[{"image_url":"data:;base64,AA=="}]}]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		var v any
		_ = decodeLoosely(string(line), &v)
		if s, ok := Exported(line); ok {
			testkit.OK(t, s.Check())
			state, err := session.Load(s.Entries[:1], session.Backwards(s.Entries))
			testkit.OK(t, err)
			testkit.Equal(t, state.Turn, nil)
		}
	})
}
