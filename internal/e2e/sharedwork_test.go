//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// leftNoSample checks that a batch has taken its orders, reports and sessions out of the database.
func (u *user) leftNoSample() {
	marks, err := u.board().Store.Marks(u.t.Context(), "sample")
	testkit.OK(u.t, err)
	testkit.Equal(u.t, len(marks), 0)
	testkit.Equal(u.t, len(parsed[[]talaria.Session](u, "sessions", "list", "--source=tool")), 0)
}

func (p *process) tells(text string) {
	testkit.Eventually(p.t, text, func() bool { return strings.Contains(p.stderr.String(), text) })
}

func TestNodesPlayABatchAndOneFinishesTheSampleOfAnother(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obeys).onPostgres("")
	u.ok("config", "set", "model.price.output", fmt.Sprint(1_000_000/llmtest.OutputTokens)) // a dollar a call
	nodes := u.nodes(2)
	u.dataset(`{"prompt": "«echo $HOME >>where; `+until("never")+`»", "cwd": "."}`, `{"prompt": "a", "image": "x"}`, asks("«echo kept >note; echo $PWD»"))
	run := u.start(batch("--num_workers=1", "--ephemeral_system_prompt=Be terse.")...)
	player, others := running(t, nodes, u.work+"/where")
	player.kill()

	r := run.wait()
	testkit.Contains(t, r.stderr, "run on the nodes", "line 2: on the node ", "an image needs a container")
	testkit.Contains(t, r.stdout, "has cost $4.00")
	all := u.trajectories("trajectories.jsonl", 0, 2)
	testkit.Equal(t, all[0].speakers(), "system human gpt tool gpt")
	testkit.Equal(t, strings.Count(testkit.Read(u.work, "where"), "\n"), 1)
	testkit.Contains(t, all[1].Conversations[3].Value, others[0].work+"/samples/batch_")
	testkit.Equal(t, []any{all[1].ToolErrors["terminal"], len(u.server.Requests())}, []any{0, 4})
	testkit.Contains(t, u.lastRequest().System, "Be terse.")
	u.leftNoSample()
}

func TestASampleOutlivesItsBatchAndABatchItsNodes(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obeys).onPostgres("")
	node := u.nodes(1)[0]
	u.dataset(`{"prompt": "«echo once >>log; `+until("go")+`»", "cwd": "."}`, asks("second"))
	first := u.start(batch("--num_workers=1", "--model=other")...)
	u.await("log")
	node.signal(syscall.SIGTERM)
	node.daemon.tells("running work (1)")
	first.tells("so the run waits")
	testkit.OK(t, first.Process.Kill())
	first.wait()
	testkit.Write(t, u.work, "go", "")
	testkit.Equal(t, node.daemon.wait().code, 0)
	testkit.Equal(t, []any{len(u.server.Requests()), u.lastRequest().Model}, []any{2, "other"})

	testkit.Contains(t, u.run(batch("--resume")...).stderr, "run on this machine")
	testkit.Equal(t, u.trajectories("trajectories.jsonl", 0, 1)[0].ToolErrors["terminal"], 0)
	testkit.Equal(t, []any{testkit.Read(u.work, "log"), len(u.server.Requests())}, []any{"once\n", 3})
	u.leftNoSample()
}

func TestAnotherNodeFinishesTheTaskOfOneThatIsKilled(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, diligent()).onPostgres("")
	nodes := u.nodes(2)
	task := u.card("long", "--assignee", "default", "--workspace", "dir:"+u.work, "--body",
		shellStep("echo cut >> log; echo $HOME > where; "+until("never"))+shellStep("echo last >> log")+finishStep("taken over"))
	worker, _ := running(t, nodes, u.work+"/where")
	worker.kill()
	testkit.Equal(t, outcomes(u.cardIs(task, "done")), []string{"default done"})
	testkit.Equal(t, testkit.Read(u.work, "log"), "cut\nlast\n")
}
