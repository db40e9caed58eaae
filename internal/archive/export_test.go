package archive

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/testkit"
)

// Whatever is accepted can be folded, and written again.
func FuzzExport(f *testing.F) {
	f.Add(`{"talaria":1,"id":"a","entries":[{"seq":1,"kind":"setup","body":{}},` +
		`{"seq":2,"parent":1,"kind":"message","body":{"role":"assistant","parts":[{"kind":"call","call":{"id":"c"}}]}},` +
		`{"seq":3,"parent":2,"kind":"compaction","body":{"keep":2,"cleared":9,"kept":[{"role":"tool"}]}},{"seq":4,"parent":3,"kind":"rewind","body":{}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		for s, err := range Read(strings.NewReader(text), func([]byte) (Session, bool) { return Session{}, false }) {
			if err != nil {
				return
			}
			s.Entries = session.Closed(s.Entries, time.Now())
			testkit.OK(t, errors.Join(s.Check(), s.WriteMarkdown(io.Discard)))
		}
	})
}
