package llm

import (
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/testkit"
)

func TestAnEventPastTheLimitIsNotDecoded(t *testing.T) {
	const limit = 1 << 20
	for _, start := range []string{"data: {", "{"} {
		body, d := strings.NewReader(start+strings.Repeat(" ", limit)+"}\n\n"), NewDraft(func(core.Delta) {}, func() {})
		err := readReply(body, limit, d, func([]byte) error { d.Whole = true; return nil }, func(time.Duration) {})
		testkit.Fails(t, err, "limit of 1 MiB")
	}
}
