//go:build unix

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// echo repeats the first line of the newest message.
func echo(r llmtest.Request) llmtest.Reply {
	line, _, _ := strings.Cut(r.Last().Text, "\n")
	line, _, _ = strings.Cut(line, "<")
	return text("echo " + line)
}

func TestSessionTreeInTheChat(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	s := u.terminal()
	say := func(exchanges ...string) {
		t.Helper()
		for pair := range slices.Chunk(exchanges, 2) {
			s.answer("> ", pair[0]+"\n")
			s.expect(pair[1])
		}
	}
	say("/undo", "no messages", "/r", "could be", "apple", "echo apple", "/title Fruit", `"Fruit"`, "banana", "echo banana", "/retry", "echo banana")
	testkit.Equal(t, strings.Count(said(u.lastRequest()), "banana"), 1)
	say("/undo", "took back", "cherry", "echo cherry", "/history", "#3 assistant: echo apple")
	testkit.Lacks(t, said(u.lastRequest()), "banana")

	say("/branch --at 3", `"Fruit #2"`)
	s.expect("echo apple")
	say("damson", "echo damson", "/status", "Parent")
	testkit.Lacks(t, said(u.lastRequest()), "cherry")
	say("/new Veg", "new session", "/undo", "nothing to take back", "leek", "echo leek", "/resume", "Fruit #2", "/resume nothing", "no session")
	testkit.Equal(t, len(u.lastRequest().Messages), 1)
	say("/resume fruit", `"Fruit #2"`)
	s.expect("echo damson")
	say("elder", "echo elder", "/compress", "compacted")
	s.leave()

	sessions := parsed[[]talaria.Session](u, "sessions")
	testkit.Equal(t, []string{sessions[0].Title, sessions[1].Title, sessions[0].Parent}, []string{"Fruit #2", "Veg", sessions[2].ID})
	shown := u.ok("sessions", "show", sessions[2].ID)
	testkit.Contains(t, shown, "Child: "+sessions[0].ID, "user: cherry")
	testkit.Lacks(t, shown, "banana")
	testkit.Contains(t, u.ok("sessions", "search", "banana"), "Fruit")
}

func TestResumingFromAMessageRepeatsNoSideEffect(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Responses, inOrder(shell("echo once >> effects; export KEPT=yes"), text("First."), shell("echo $KEPT"), text("Second."), text("Anew.")))
	u.ok("-z", "begin")
	id := u.latest()
	testkit.Equal(t, u.ok("-r", id, "--at", "3", "-z", "instead"), "Second.\n")
	testkit.Contains(t, u.lastRequest().Last().Text, "yes")
	testkit.Lacks(t, said(u.lastRequest()), "First.")
	testkit.Equal(t, u.ok("-r", id[:len(id)-1], "--at", "2", "-Q"), "Anew.\n")
	testkit.Equal(t, testkit.Read(u.work, "effects"), "once\n")
	testkit.Contains(t, u.fails(1, "-r", id, "--at", "4", "-Q"), "no message 4")
}

func TestAMessageIsFoundOnceHoweverManyBranchesHoldIt(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, func(llmtest.Request) llmtest.Reply { return text("Noted.") })
	foundIn := func(flags ...string) (ids []string) {
		for _, hit := range parsed[[]talaria.Hit](u, append([]string{"sessions", "search", "kestrel", "--sort", "oldest"}, flags...)...) {
			ids = append(ids, hit.Session.ID)
		}
		return ids
	}
	u.ok("-z", "a kestrel")
	parent := u.latest()
	u.ok("-r", parent, "--at", "3", "-z", "one way")
	first := u.latest()
	u.ok("-r", parent, "--at", "3", "-z", "a kestrel")
	second := u.latest()
	testkit.Equal(t, foundIn(), []string{parent, second})
	testkit.Equal(t, foundIn("--session-id", first), []string{first})
	u.ok("sessions", "delete", parent, "--yes")
	testkit.Equal(t, len(foundIn()), 2)
}

func TestChatsGetTheirTitleFromAModelAndOneShotsFromTheirFirstWords(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	titles := u.helper("title_generation", 16_000, inOrder(text(`Title: "Planting pears"`)))
	u.ok("-z", "  how do I\tprune?\nmore")
	testkit.Contains(t, u.ok("sessions", "list"), "how do I prune?\n")
	testkit.Equal(t, len(titles.Requests()), 0)
	s := u.terminal()
	s.answer("> ", "pears?\n")
	testkit.Eventually(t, "the title", func() bool { return strings.Contains(u.ok("sessions"), "  Planting pears\n") })
	s.leave()
	testkit.Contains(t, u.ok("insights"), "title_generation")
	u.ok("-c", "planting PEARS", "-z", "by title")
	testkit.Contains(t, said(u.lastRequest()), "pears?")
}

func TestAgentSearchesAndSummarisesPastSessions(t *testing.T) {
	t.Parallel()
	var past atomic.Value
	u := newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		switch last := r.Last().Text; {
		case r.Tools == nil:
			return text("A recap of " + regexp.MustCompile(`\w+ renovation`).FindString(last))
		case strings.HasPrefix(last, "look"):
			return llmtest.Calls(
				llmtest.Tool("session_search", "query", "kestrel"), llmtest.Tool("session_search"), llmtest.Tool("session_search", "session_id", past.Load()),
				llmtest.Tool("session_search", "session_id", past.Load(), "summarize", true), llmtest.Tool("session_search", "query", "kestrel", "role_filter", "tool"),
				llmtest.Tool("session_search", "around_message_id", 99))
		}
		return text("Noted.")
	})
	u.ok("-z", "The Kestrel renovation starts in May")
	past.Store(u.latest())
	u.ok("-z", "look")
	for i, want := range []string{"> #2 user: The Kestrel renovation starts in May\n  #3 assistant: Noted.", past.Load().(string), "#3 assistant", "A recap of Kestrel renovation", "No matches", "no message 99"} {
		testkit.Contains(t, u.lastRequest().Results()[i], want)
	}
	hits := parsed[[]talaria.Hit](u, "sessions", "search", "kestrel")
	testkit.Equal(t, []any{len(hits), hits[0].Session.ID, len(hits[0].Around)}, []any{1, past.Load(), 2})
	testkit.Equal(t, u.ok("sessions", "search", "--json", `"(*^`), "[]\n")
}

func TestRequestOfAPastStepIsExactAfterTheSettingsChange(t *testing.T) {
	t.Parallel()
	u, _ := mixtureUser(t)
	u.ok("config", "set", "agent.reasoning_effort", "high")
	u.ok("-z", "plainly")
	u.ok("-c", "-m", "custom:wise:w", "-z", "another format")
	u.ok("-c", "-z", "back")
	id, requests := u.latest(), u.server.Requests()
	testkit.OK(t, os.Remove(filepath.Join(u.home, "config.yaml")))
	testkit.Equal(t, u.ok("sessions", "request", id, "--step", "1"), string(requests[0].Body)+"\n")
	testkit.Equal(t, u.ok("sessions", "request", id), string(requests[1].Body)+"\n")
	testkit.Contains(t, u.ok("sessions", "request", id, "--step", "2"), `"input":`)
	testkit.Contains(t, u.fails(1, "sessions", "request", id, "--step", "4"), "the session has 3")
}

func TestPromptSizeAccountsForTheFirstRequest(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	testkit.Write(t, u.work, "AGENTS.md", strings.Repeat("A rule. ", 500))
	u.ok("-z", "hi")
	counted, sent := parsed[struct{ Bytes int }](u, "prompt-size").Bytes, len(u.lastRequest().Body)
	if counted > sent || counted < sent*85/100 {
		t.Errorf("it counts %d bytes of %d", counted, sent)
	}
	testkit.Contains(t, u.ok("prompt-size"), "project files", "tool terminal")
}

func TestExportedSessionsComeBackWholeInAnotherHome(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Anthropic, inOrder(shell("echo '```' 面包展览会"), text("Done.")))
	u.ok("-z", "first")
	id := u.latest()
	u.ok("sessions", "rename", id, "Bread", "fair")
	u.ok("-z", "second")
	file := parsed[struct{ File string }](u, "sessions", "export").File
	testkit.Equal(t, filepath.Dir(file), filepath.Join(u.home, "sessions"))
	u.ok("sessions", "export", "bread fair", "--format", "md")
	testkit.Contains(t, testkit.Read(u.home, "sessions", id+".md"), "# Bread fair", "## User", "``````\n``` 面包展览会")
	testkit.Equal(t, u.ok("sessions", "export", "-"), testkit.Read(file))

	other := newUser(t, llmtest.Chat, echo)
	testkit.Write(t, other.work, "saved", "\uFEFF"+strings.ReplaceAll(testkit.Read(file), "\n", "\r\n\r\n"))
	testkit.Contains(t, other.ok("sessions", "import", "saved"), "Imported 2 sessions")
	testkit.Contains(t, other.ok("sessions", "import", file), "Skipped 2")
	testkit.Equal(t, other.ok("sessions", "export", "-"), testkit.Read(file))
	testkit.Contains(t, other.ok("sessions", "search", "面包"), id)
	testkit.Equal(t, other.ok("-r", "Bread fair", "-z", "go on"), "echo go on\n")
	testkit.Contains(t, other.ok("sessions", "stats"), "2 sessions and 8 messages")

	for content, want := range map[string]string{
		"": "not JSON", "[1]": "not a session", `{"talaria":2}`: "update Talaria", `{"talaria":1,"id":"../x"}`: "its id",
		strings.Replace(testkit.Read(file), `"seq":2,`, `"seq":1,`, 1): "out of order",
	} {
		r := other.pipe(content, "sessions", "import", "-")
		testkit.Contains(t, fmt.Sprint(r.code, r.stderr), "1", want)
	}
}

// holding lists the files below a folder that have a text.
func holding(t *testing.T, dir, text string) (files []string) {
	testkit.OK(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(strings.ToLower(testkit.Read(path)), text) {
			files = append(files, filepath.Base(path))
		}
		return err
	}))
	return files
}

func TestDeletedSessionLeavesNoTextInTheHome(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(text("Kept."), shell("export W=quixotical; yes $W | head -c 200000"), text("A quixotical reply."), text("Later.")))
	u.configure("checkpoints: false") // they are the workspace's, and would have AGENTS.md
	u.ok("-z", "an ordinary message")
	s := u.terminal() // its open database keeps the write-ahead log alive
	s.expect("> ")
	testkit.Write(t, u.work, "AGENTS.md", "Be quixotical.")
	u.ok("-z", "a quixotical message")
	id := u.latest()
	testkit.Contains(t, u.ok("sessions", "search", "xotic"), id)
	testkit.Contains(t, fmt.Sprint(holding(t, u.home, "quixotical")), "state.db", "search.db", "output-", "environment")

	testkit.Contains(t, u.fails(2, "sessions", "delete", id), "--yes")
	u.ok("sessions", "delete", id, "-y")
	testkit.Equal(t, holding(t, u.home, "ixoti"), nil)
	testkit.Equal(t, u.ok("sessions", "search", "quixotical"), "No matches.\n")
	u.ok("-c", "-z", "rows are reused")
	testkit.Contains(t, u.ok("sessions", "search", "ordinary OR reused"), "an ordinary message", "rows are reused")

	testkit.Contains(t, u.ok("sessions", "prune", "-y"), "Deleted 0")
	testkit.Contains(t, u.ok("sessions", "prune", "--older-than", "0", "-y"), "Deleted 1 session")
	testkit.Equal(t, holding(t, u.home, "ordinary"), nil)
	testkit.OK(t, s.Process.Kill())
	s.wait()
}
