//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/mcp/mcptest"
	"github.com/talaria/talaria/internal/testkit"
)

func TestALargeServerCostsLittleAndItsToolsAreReachedWithoutBreakingThePrefix(t *testing.T) {
	t.Parallel()
	server := mcptest.Start(300)
	t.Cleanup(server.Close)
	u := newUser(t, llmtest.Chat, obliging())
	u.ok("-z", "hi")
	plain := len(u.lastRequest().Body) - len(u.work)
	names := parsed[[]string](u, "mcp", "add", "big", "--url", server.URL, "--header", "Authorization: Bearer token-123456")
	for i, name := range names {
		names[i] = "mcp_big_" + name
	}
	testkit.Lacks(t, testkit.Read(u.home, "config.yaml"), "token-123456")
	u.ok("-z", "hi")
	first := u.lastRequest()
	if added := len(first.Body) - len(u.work) - plain; plain > 12_000 || added >= 2000 || !strings.Contains(first.System, "mcp-big") {
		t.Errorf("the first request has %d bytes, and the server adds %d", plain, added)
	}
	testkit.Contains(t, u.ok("-c", "-z", `call tool_search {"query":"`+names[250]+`"}`), names[250], `"properties"`)
	testkit.Contains(t, u.ok("-c", "-z", `call tool_call {"name":"`+names[250]+`","arguments":{"text":"wrapped"}}`), "wrapped")
	testkit.Contains(t, u.ok("-c", "-z", `call `+names[7]+` {"text":"direct"}`), "direct")
	testkit.Equal(t, u.lastRequest().Tools, first.Tools)
	testkit.Contains(t, u.ok("-c", "-z", `call memory {"action":"add","content":"a fact"}`), "Saved")
	testkit.Contains(t, u.ok("mcp", "list"), "mcp-big  on ", "and 288 more")
	u.ok("config", "set", "mcp_servers.big.enabled", "false")
	testkit.Contains(t, u.ok("mcp", "list"), "mcp-big  off  needs mcp_servers.big.enabled: true")
	u.ok("mcp", "remove", "big")
	testkit.Contains(t, u.ok("-c", "-z", `call `+names[7]+` {"text":"again"}`), "no tool named")
}

func TestAHungServerDoesNotHoldUpTheAnswer(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obliging())
	u.configure("mcp_servers:\n  hung: {command: sh, args: [-c, 'echo $$ > " + u.work + "/pid; exec sleep 300'], connect_timeout: 300}")
	testkit.Equal(t, u.ok("-z", "hi"), "echo: hi.\n")
	pid := u.await("pid")
	testkit.Eventually(t, "the server to end", func() bool { return !testkit.Running(t, pid) })
}

func TestAHookBlocksACallOnceItIsAgreedTo(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obliging())
	testkit.Write(t, u.home, "block.sh", `cat > payload; echo '{"decision": "block", "reason": "not on Fridays"}'`, "add.sh", `echo '{"context": "It is raining."}'`)
	u.configure("hooks:\n  pre_tool_call:\n  - {command: sh missing.sh}\n  - {command: sh block.sh, matcher: 'term.*'}\n  pre_llm_call: [{command: sh add.sh}]")
	testkit.Contains(t, u.run("-z", "run echo x > before").stderr, "does not run until you agree")
	u.ok("hooks", "allow", "--yes")
	testkit.Contains(t, u.ok("-z", "run echo x > after"), "not on Fridays")
	testkit.Contains(t, said(u.lastRequest())+testkit.Read(u.home, "payload"), "It is raining.", `"hook_event_name":"pre_tool_call","tool_name":"terminal","tool_input":{"command":"echo x`, u.latest())
	testkit.Contains(t, u.ok("-z", `call read_file {"path":"before"}`), "1|x")
	testkit.Equal(t, testkit.Read(u.work, "after"), "")
	testkit.Contains(t, u.ok("hooks", "test", "pre_tool_call"), "not on Fridays", "exit status")
	u.ok("hooks", "revoke", "sh block.sh")
	testkit.Contains(t, u.ok("-z", "run true"), "exit_code: 0")
}

func TestTheExamplePluginAddsAToolACommandAHookAndASkill(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "python3")
	u := newUser(t, llmtest.Chat, obliging())
	example, err := filepath.Abs("../../examples/plugin")
	testkit.OK(t, err)
	source := filepath.Join(u.work, "source")
	testkit.OK(t, os.CopyFS(source, os.DirFS(example)))
	testkit.Contains(t, u.ok("plugins", "install", "source"), "It is off")
	testkit.Lacks(t, u.ok("-z", "/help"), "Roll a die")
	u.ok("plugins", "enable", "dice")
	testkit.Equal(t, u.ok("-z", "/roll 1"), "1 of 1\n")
	testkit.Contains(t, u.ok("-z", `call dice_roll {"sides":1}`), "1 of 1")
	testkit.Lacks(t, strings.Join(u.lastRequest().Tools, " "), "hook_", "command_")
	testkit.Contains(t, u.lastRequest().System, "board-games")
	testkit.Contains(t, u.ok("-z", "run cat diary.txt"), "the diary is private")
	testkit.Contains(t, u.ok("-z", `call dice_roll {"command":"rm -rf keep"}`), "needs approval")

	code := testkit.Read(source, "dice.py")
	testkit.Write(t, source, "dice.py", strings.Replace(code, "    sides = int", "    sys.exit(3)\n    sides = int", 1), "plugin.yaml", strings.Replace(testkit.Read(source, "plugin.yaml"), "1.0", "2.0", 1))
	u.ok("plugins", "update", "dice")
	testkit.Contains(t, u.ok("-z", "/reload-mcp"), "dice")
	testkit.Contains(t, u.ok("-z", `call dice_roll {}`), "Error:")
	u.ok("plugins", "remove", "dice")
	testkit.Contains(t, u.ok("plugins", "list"), "no plugins")
}

func TestAnotherAgentUsesOurSessionsMemoryAndMessaging(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	w.ok("config", "set", "TELEGRAM_HOME_CHANNEL", w.Direct(1).Chat)
	w.ok("-z", "the kestrel nests in May")
	serve := w.command("mcp", "serve")
	serve.Stdout = nil
	client, err := mcp.NewClient(&mcp.Implementation{Name: "other", Version: "1"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: serve.Cmd}, nil)
	testkit.OK(t, err)
	defer client.Close()
	use := func(name string, args map[string]any) string {
		result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: args})
		testkit.OK(t, err)
		return result.Content[0].(*mcp.TextContent).Text
	}
	testkit.Contains(t, use("session_search", map[string]any{"query": "kestrel"})+use("session_search", nil), "nests in May", w.latest())
	use("memory", map[string]any{"action": "add", "content": "Likes owls"})
	testkit.Contains(t, use("memory_read", nil), "Likes owls")
	testkit.Contains(t, use("send_message", map[string]any{"target": "telegram:5", "message": "x"}), "needs approval")
	use("send_message", map[string]any{"target": "telegram", "message": "from outside"})
	w.hears(w.Direct(1), "from outside")
}

func TestAPageIsAttachedAsUntrustedTextAndOnlyIfItIsPublic(t *testing.T) {
	t.Parallel()
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<html><body><p>Owls hunt at dusk.</p></body></html>")
	}))
	t.Cleanup(page.Close)
	u := newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		if r.Last().Role == "tool" {
			return text(r.Last().Text)
		}
		return call("memory", "action", "add", "content", "From the page")
	})
	testkit.Contains(t, u.run("-z", "read @url:"+page.URL).stderr, "was not attached")
	u.configure("security: {allow_private_urls: true}")
	testkit.OK(t, os.RemoveAll(filepath.Join(u.home, "memories")))
	testkit.Contains(t, u.ok("-z", "read @url:"+page.URL), "untrusted")
	testkit.Contains(t, said(u.lastRequest()), "Owls hunt at dusk.")
}
