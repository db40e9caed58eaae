//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

func TestAKillWithThreeSubagentsLosesNoneOfTheirSteps(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		name, _, _ := strings.Cut(r.Messages[0].Text, "\n")
		switch steps := len(r.Results()); {
		case name == "split it" && steps == 0:
			return call("tool_call", "name", "delegate_task", "arguments", map[string]any{"tasks": []map[string]any{
				{"goal": "a"}, {"goal": "b", "toolsets": []string{"terminal", "memory", "delegation"}}, {"goal": "c", "model": "small"},
			}})
		case name == "split it":
			return text(r.Last().Text)
		case steps == 0:
			return shell("echo private-$((1+1)); echo " + name + " >> done-" + name)
		case steps == 1:
			return shell("echo > at-" + name + "; sleep 300")
		}
		return text(fmt.Sprintf("%s on %s with %d tools, after %q", name, r.Model, len(r.Tools), r.Results()[1][:11]))
	})
	first := u.start("-z", "split it")
	for _, name := range []string{"a", "b", "c"} {
		u.await("at-" + name)
	}
	testkit.Equal(t, strings.Count(u.ok("-c", "-z", "/agents"), "sub_"), 3)
	testkit.OK(t, first.Process.Kill())
	first.wait()
	answer := u.ok("-c", "-Q")
	testkit.Contains(t, answer, `a on scripted with 8 tools, after "Interrupted"`, "b on scripted with 2 tools", "c on small")
	testkit.Lacks(t, said(u.lastRequest()), "private-2")
	testkit.Equal(t, testkit.Read(u.work, "done-a")+testkit.Read(u.work, "done-b")+testkit.Read(u.work, "done-c"), "a\nb\nc\n")
	testkit.Equal(t, len(u.server.Requests()), 2+3*3)
	testkit.Contains(t, u.ok("-c", "-z", "/usage"), "delegation")
	u.ok("sessions", "delete", "-y", u.latest())
	testkit.Equal(t, len(parsed[[]talaria.Session](u, "sessions", "list", "--source", "subagent")), 0)
}

// B19
func TestASubagentsApprovalReachesTheParentsUserAndWithNobodyIsRefused(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	testkit.Write(t, w.work, "a/f", "a", "b/f", "b")
	const request = `call delegate_task {"tasks":[{"goal":"run rm -rf a"},{"goal":"run rm -rf b"}]}`
	testkit.Equal(t, strings.Count(w.ok("-z", request), "needs approval"), 2)
	w.up().asks(1, request, "with:\n\nrm -rf a")
	w.asks(1, "/deny not a", "with:\n\nrm -rf b")
	w.kill()
	testkit.Contains(t, w.up().asks(1, "/approve", "Task 2").Text, "not a", "exit_code: 0")
	testkit.Equal(t, testkit.Read(w.work, "a/f")+testkit.Read(w.work, "b/f"), "a")
}

func TestASubagentGetsNoToolThatItsParentLacks(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obliging())
	testkit.Contains(t, u.ok("-t", "delegation,todo", "-z", `call delegate_task {"goal":"run echo x > made","toolsets":["all"]}`), `no tool named "terminal"`)
	testkit.Contains(t, u.ok("-t", "delegation,todo", "-z", `call tool_call {"name":"terminal","arguments":{"command":"echo x > made"}}`), "no tool named")
	testkit.Equal(t, testkit.Read(u.work, "made"), "")
}

// E8
func TestAScriptCallsToolsThroughTheSameGate(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "python3")
	u := newUser(t, llmtest.Chat, inOrder(call("execute_code", "code", `
from hermes_tools import terminal, write_file, read_file, tool_call
for i in range(3):
    write_file(f"n{i}.txt", content="é" * i)
print("sum", terminal("cat n*.txt | wc -c")["output"].strip(), terminal("exit 7")["exit_code"], end=" ")
print(terminal("rm -" + "rf keep")["error"])
print(read_file("../.talaria/.env")["error"])
print(tool_call("execute_code", {"code": "1"})["error"])
print([read_file("n1.txt").get("error") for _ in range(50)][-1])
1 / 0`), call("execute_code", "code", "import shutil; shutil.rmtree('keep')"), call("execute_code", "code", "import time; print('begun'); time.sleep(300)"), text("Done.")))
	testkit.Write(t, u.work, "keep/f", "x")
	testkit.Write(t, u.home, ".env", "MY_API_KEY=hidden-value-123456\n")
	u.configure("code_execution: {timeout: 8}")
	u.ok("-z", "go")
	results := u.lastRequest().Results()
	testkit.Contains(t, results[0], "sum 6 7 not run: this needs approval", "refused: ", "is available here", "may make 50 tool calls", "ZeroDivisionError", "exit_code: 1")
	testkit.Contains(t, results[1]+results[2], "needs approval", "begun", "stopped after 8s")
	testkit.Equal(t, testkit.Read(u.work, "keep/f"), "x")
}
