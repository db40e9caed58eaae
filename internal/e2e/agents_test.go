//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/policy"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/testkit"
)

// installAgents leaves the user a PATH on which no real agent can be found, and puts stand-ins on
// it. Those whose names end in acp speak that.
func (u *user) installAgents(names ...string) {
	modules, bin := os.Getenv("TALARIA_TEST_NODE_MODULES"), u.t.TempDir()
	testkit.Require(u.t, modules != "", "TALARIA_TEST_NODE_MODULES")
	scripts, err := filepath.Abs("testdata/agents")
	testkit.OK(u.t, err)
	for _, tool := range []string{"sh", "bash", "node", "sleep", "stty"} {
		testkit.OK(u.t, os.Symlink(testkit.Need(u.t, tool), filepath.Join(bin, tool)))
	}
	// A link, as running a file that was just written can fail while other tests fork.
	for _, name := range names {
		testkit.OK(u.t, os.Symlink(filepath.Join(scripts, "launch"), filepath.Join(bin, name)))
	}
	u.env[0] = "PATH=" + bin
	u.env = append(u.env, "NODE_TEST_MODULES="+modules, "NODE_TEST_SCRIPTS="+scripts)
}

// hire gives the user the ACP agent bob.
func (u *user) hire() {
	u.installAgents("bob-acp")
	u.configure("approvals: {timeout: 600}\nagents:\n  bob: {command: bob-acp, args: ['two words; $HOME'], env: {BOBS_OWN: given}}")
}

func (u *user) awaitEnd(pid string) {
	u.t.Helper()
	testkit.Eventually(u.t, "the end of "+pid, func() bool { return !testkit.Running(u.t, pid) })
}

func (u *user) agentSessions() []string {
	files, err := filepath.Glob(filepath.Join(u.work, "session-*"))
	testkit.OK(u.t, err)
	return files
}

func TestAgentsAreOfferedOnlyIfFound(t *testing.T) {
	t.Parallel()
	const search = `call tool_search {"query":"delegate_task"}`
	u := newUser(t, llmtest.Chat, obliging())
	u.installAgents()
	testkit.Lacks(t, u.ok("-z", "/help")+u.ok("-z", search), "/claude", "/agent ", "acp_command", `"agent"`)
	testkit.Contains(t, u.run("-z", "/claude hi").stderr, "no other agent was found")

	u.installAgents("claude", "claude-agent-acp", "codex", "pi")
	testkit.Contains(t, u.ok("-z", "/help")+u.ok("-z", search), "/claude TASK", "/agent NAME TASK", "acp_command", "agent (claude, codex, pi)")
	if size := len(u.server.Requests()[2].Body); size > 12_000 {
		t.Errorf("the first request has %d bytes", size)
	}
	testkit.Contains(t, u.run("-z", "/agent eve hi").stderr, `no agent "eve"; the agents are claude, codex, pi`)
	testkit.Contains(t, u.run("-z", "/agent pi").stderr, "/agent NAME TASK")
	testkit.Contains(t, u.ok("-z", `call delegate_task {"agent":"pi","tasks":[{"goal":"a"}]}`), "takes one goal")
	u.ok("approvals", "grant", "agent:claude")
	testkit.Contains(t, u.ok("-z", "/claude env"), "NODE_TEST_MODULES") // as only the ACP stand-in answers
}

func TestAnAgentNeedsAGrantGetsNoSecretsAndKeepsItsSession(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Anthropic, obliging())
	u.hire()
	u.env = append(u.env, "OPENAI_API_KEY=ours-alone-123456")
	testkit.Write(t, u.home, ".env", "OTHER_API_KEY=ours-too-123456\n")
	testkit.Contains(t, u.fails(1, "-z", "/agent bob env"), "needs approval")
	if sandbox.HasNamespaces() {
		testkit.Contains(t, u.fails(1, "--yolo", "-z", "/agent bob env"), "approvals grant 'agent:bob'")
	}
	testkit.Equal(t, testkit.Read(u.work, "pid"), "")

	u.ok("approvals", "grant", "agent:bob")
	seen := u.ok("-z", "/agent bob env")
	testkit.Contains(t, seen, `["two words; $HOME"]`, `"BOBS_OWN":"given"`)
	testkit.Lacks(t, seen, "_API_KEY")
	testkit.Contains(t, u.ok("-c", "-z", "/agent bob write page"), "page got id-reject_once", "nobody could be asked: Write page")
	testkit.Equal(t, len(u.server.Requests()), 0)

	testkit.Equal(t, u.ok("-c", "-z", `call delegate_task {"agent":"bob","goal":"more"}`), "result: bob says:\nTasks: env | write page | more.\n")
	testkit.Contains(t, u.ok("sessions", "export", u.latest(), "-"), `"untrusted":true`)
	testkit.OK(t, os.Remove(u.agentSessions()[0]))
	testkit.Contains(t, u.ok("-c", "-z", "/agent bob anew"), "Tasks: anew.", "began afresh")
}

func TestTalariaDelegatesToASecondTalariaOverACP(t *testing.T) {
	t.Parallel()
	u, peer := newUser(t, llmtest.Chat, obliging()), newUser(t, llmtest.Anthropic, obliging())
	u.configure(fmt.Sprintf("agents: {peer: {command: %q, args: [acp], env: {TALARIA_HOME: %q}}}", binary, peer.home))
	u.ok("approvals", "grant", "agent:peer")
	testkit.Contains(t, u.ok("-z", `call delegate_task {"agent":"peer","goal":"run echo made > page"}`), "peer says:", "exit_code: 0")
	testkit.Equal(t, testkit.Read(u.work, "page"), "made\n")
	testkit.Write(t, u.work, "junk/file", "x")
	testkit.Contains(t, u.ok("-c", "-z", "/agent peer run rm -rf junk"), "nobody could be asked")
	testkit.Contains(t, said(peer.lastRequest()), "echo made > page", "rm -rf")
	testkit.Equal(t, testkit.Read(u.work, "junk/file"), "x")
}

func TestAnAgentsFailuresNameTheirCause(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obliging())
	u.hire()
	u.configure("  eve: {command: no-such-program}")
	u.ok("approvals", "grant", "agent:bob")
	u.ok("approvals", "grant", "agent:eve")
	testkit.Contains(t, u.fails(1, "-z", "/agent bob crash"), "exited with code 3", "out of cheese")
	testkit.Contains(t, u.fails(1, "-z", "/agent bob login"), "not logged in")
	testkit.Contains(t, u.fails(1, "-z", "/agent eve hi"), "no-such-program, or a program that it needs, was not found")
}

func TestAnACPCommandIsJudgedAsThatExactCommand(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obliging())
	u.installAgents("some-acp")
	delegate := func(arg string) string {
		return u.ok("-z", fmt.Sprintf(`call delegate_task {"goal":"env","acp_command":"some-acp","acp_args":[%q]}`, arg))
	}
	u.ok("approvals", "grant", "unsandboxed:some-acp "+policy.Quote("$(a b)"))
	testkit.Contains(t, delegate("$(a b)"), `["$(a b)"]`)
	testkit.Contains(t, delegate("--other"), "needs approval", "with: some-acp --other")
}

func TestHeadlessAgentsTakeTheTaskAsTextAndContinue(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"claude", "codex", "pi"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, llmtest.Chat, obliging())
			u.installAgents(name)
			u.ok("approvals", "grant", "agent:"+name)
			testkit.Equal(t, u.ok("-z", "/"+name+" --help; $(exit) 'é"), name+" says:\nTasks: --help; $(exit) 'é | done.\n")
			testkit.Contains(t, u.ok("-c", "-z", "/"+name+" more"), "'é | more | done.")
			testkit.Contains(t, u.fails(1, "-c", "-z", "/"+name+" fail"), name+" failed: ", "scripted refusal")
			testkit.OK(t, os.Remove(u.agentSessions()[0]))
			testkit.Contains(t, u.fails(1, "-c", "-z", "/"+name+" lost"), "No such session", "next task begins afresh")
			testkit.Contains(t, u.ok("-c", "-z", "/"+name+" anew"), "Tasks: anew | done.")
		})
	}
}

func TestAnAgentsQuestionsReachAChat(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	w.installAgents("claude", "pi-acp")
	w.up().asks(1, "/pi write one", "start the agent pi")
	testkit.Contains(t, w.asks(1, "/approve session", "let pi do this: Write one").Text, "by the agent")
	testkit.Lacks(t, w.asks(1, "/approve", "one got id-allow_once").Text, "Let me see")
	w.asks(1, "/pi write two", "Write two")
	w.asks(1, "/deny", "two got id-reject_once")
	testkit.Equal(t, testkit.Read(w.work, "one")+testkit.Read(w.work, "two"), "by the agent")

	w.asks(1, "/claude ask", "start the agent claude")
	w.asks(1, "/approve", "let claude do this: Bash touch made")
	w.asks(1, "/approve", "r1 got allow for touch made")

	w.asks(1, "/pi write three", "Write three")
	w.dm(1, "/stop")
	w.awaitEnd(w.await("pid"))

	w.asks(1, "/pi write four", "Write four")
	w.kill()
	w.up().asks(1, "/approve", "gone, as after a restart")
	testkit.Equal(t, testkit.Read(w.work, "three")+testkit.Read(w.work, "four"), "")
}

func TestAnAgentShowsItsProgressAndIsCancelled(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obliging())
	u.hire()
	u.ok("approvals", "grant", "agent:bob")
	p := u.pane(80)
	p.sees(idle)
	p.enter("/agent bob hang")
	p.sees("bob: Think hard")
	child := u.await("hanging")
	p.press("C-c")
	p.sees("The turn was cancelled.")
	u.awaitEnd(u.await("pid"))
	u.awaitEnd(child)
	testkit.Equal(t, testkit.Read(u.work, "cancelled"), "yes\n")
}

func TestAKillEndsAnAgentAndDoesNotRepeatItsTask(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obliging())
	u.hire()
	u.ok("approvals", "grant", "agent:bob")
	first := u.start("-z", "/agent bob hang")
	child := u.await("hanging")
	testkit.OK(t, first.Process.Kill())
	first.wait()
	u.awaitEnd(u.await("pid"))
	u.awaitEnd(child)
	testkit.Contains(t, u.fails(1, "-c", "-Q"), "its outcome is unknown")
	testkit.Contains(t, u.ok("-c", "-z", "/agent bob go on"), "Tasks: hang | go on.")
}

func TestAnAgentsServerLivesOnAsABackgroundProcess(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	w.installAgents("codex-acp", "pi")
	w.ok("approvals", "grant", "agent:codex")
	w.ok("approvals", "grant", "agent:pi")
	reply := strings.ReplaceAll(w.up().asks(1, "/codex serve a landing page", "background process").Text, `\`, "")
	link, id := regexp.MustCompile(`http://[\d.:]+/`).FindString(reply), regexp.MustCompile(`proc_\w+`).FindString(reply)
	server, agent := w.await("server"), w.await("pid")
	w.asks(1, "/codex bluer", "serve a landing page | bluer")
	testkit.Equal(t, w.await("pid"), agent)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, link, nil)
	testkit.OK(t, err)
	response, err := http.DefaultClient.Do(request)
	testkit.OK(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	testkit.OK(t, err)
	testkit.Equal(t, string(page), "<h1>Landing</h1>")

	w.asks(1, "/agents", "codex and what it started")
	w.asks(1, `call process {"action":"submit","data":"hi","session_id":"`+id+`"}`, "takes no input")
	w.asks(1, `call process {"action":"kill","session_id":"`+id+`"}`, "exited")
	w.awaitEnd(server)

	w.asks(1, "/pi serve", "Tasks: serve | done") // this one exits, and leaves its server
	server = w.await("server")
	testkit.Equal(t, testkit.Running(t, server), true)
	w.asks(1, "/stop", "processes stopped: 1")
	w.awaitEnd(server)
}
