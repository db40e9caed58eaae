package hooks

import (
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestAHookThatPrintsTooMuchFailsWithTheLimit(t *testing.T) {
	testkit.Need(t, "cat")
	r := Runner{Dir: t.TempDir(), Env: func() []string { return []string{} }}
	testkit.Hollow(t, r.Dir, "reply", 2*maxReplyBytes)
	_, err := r.Run(t.Context(), Hook{Command: "cat reply"}, Payload{})
	testkit.Fails(t, err, "over 1 MiB")
}
