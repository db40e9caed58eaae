package agents

import (
	"context"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestAVastMessageEndsTheAgent(t *testing.T) {
	l := &link{}
	l.life, l.end = context.WithCancelCause(t.Context())
	l.listen(strings.NewReader(strings.Repeat("x", maxMessage+1)))
	testkit.Fails(t, context.Cause(l.life), "over 10 MB")
}
