package agents

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/testkit"
)

func TestAVastMessageEndsTheAgent(t *testing.T) {
	l := &link{}
	l.life, l.end = context.WithCancelCause(t.Context())
	l.listen(strings.NewReader(strings.Repeat("x", maxMessage+1)))
	testkit.Fails(t, context.Cause(l.life), "over 10 MB")
}

func TestAQuestionTooManyEndsTheAgent(t *testing.T) {
	testkit.Need(t, "sleep")
	host := local.New(&sandbox.Planner{Home: t.TempDir()}, false, func() []string { return []string{"PATH=" + os.Getenv("PATH")} })
	defer host.Close()
	l, err := start(t.Context(), host, Agent{Command: "sleep", Args: []string{"600"}}, core.Invocation{Workspace: t.TempDir(), Scratch: t.TempDir()})
	testkit.OK(t, err)
	go func() {
		for range maxQuestions + 1 {
			l.ask("more", "")
		}
		l.done <- nil
	}()
	out, err := new(Pool).attend(t.Context(), core.Invocation{}, l)
	testkit.Fails(t, err, "over 200 questions")
	testkit.Equal(t, strings.Count(out.Text, "Refused"), maxQuestions)
}

func TestAVastReplyIsCut(t *testing.T) {
	l := &link{}
	l.says(strings.Repeat("x", maxReply-1))
	l.says("yz")
	l.says("z")
	testkit.Equal(t, string(l.reply[maxReply-2:]), "xy")
}
