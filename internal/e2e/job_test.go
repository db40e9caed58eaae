//go:build unix

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// mechanic takes each step only if the one before showed what it should.
func mechanic(req llmtest.Request) llmtest.Reply {
	results := req.Results()
	seen := func(parts ...string) bool {
		all := strings.Join(results, "\n")
		for _, part := range parts {
			if !strings.Contains(all, part) {
				return false
			}
		}
		return true
	}
	var reply llmtest.Reply
	switch n := len(results); {
	case n == 0:
		reply = shell("go test ./...")
	case n == 1 && seen("Add(2, 3) = -1", "exit_code: 1"):
		reply = llmtest.Calls(llmtest.Tool("search_files", "pattern", `func Add\(`), llmtest.Tool("read_file", "path", "calc/calc.go"))
	case n == 3 && seen("calc/calc.go:3:func Add", "4|\treturn a - b"):
		reply = call("patch", "mode", "replace", "path", "calc/calc.go", "old_string", "    return a - b", "new_string", "    return a + b")
	case n == 4 && seen("Changed calc/calc.go"):
		reply = shell("go test ./...")
	case n == 5 && seen("ok  \texample/calc", "exit_code: 0"):
		reply = text("Add subtracted. The tests pass now.")
	default:
		reply = text("Unexpected: " + req.Last().Text)
	}
	reply.Reasoning = "Thinking after " + req.Last().Role
	return reply
}

func TestFixesTheFailingTests(t *testing.T) {
	eachFormat(t, func(t *testing.T, format string) {
		u := newUser(t, format, mechanic)
		cache, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
		testkit.OK(t, err)
		u.env = append(u.env, "GOCACHE="+strings.TrimSpace(string(cache)), "GOTOOLCHAIN=local", "GOPROXY=off")
		testkit.Write(t, u.home+"/..", ".config/go/telemetry/mode", "off", "Library/Application Support/go/telemetry/mode", "off")
		testkit.Write(t, u.work,
			"go.mod", "module example\n\ngo 1.22\n",
			"calc/calc.go", "package calc\n\nfunc Add(a, b int) int {\n\treturn a - b\n}\n",
			"calc/calc_test.go", `package calc

import "testing"

func TestAdd(t *testing.T) {
	if got := Add(2, 3); got != 5 {
		t.Errorf("Add(2, 3) = %d", got)
	}
}
`)
		testkit.Equal(t, u.run("-z", "fix the failing tests"), result{stdout: "Add subtracted. The tests pass now.\n"})
		testkit.Equal(t, testkit.Read(u.work, "calc/calc.go"), "package calc\n\nfunc Add(a, b int) int {\n\treturn a + b\n}\n")
		testkit.Equal(t, u.lastRequest().Messages[1].Reasoning, "Thinking after user")
		testkit.OK(t, llmtest.Extends(u.server.Requests()))
	})
}

func TestFirstRequestIsAtMost12000Bytes(t *testing.T) {
	eachFormat(t, func(t *testing.T, format string) {
		u := newUser(t, format, inOrder(text("Hello.")))
		u.ok("-z", "hi", "-m", "gpt-5.5") // the longest model guidance
		if size := len(u.lastRequest().Body); size > 12_000 {
			t.Errorf("the first request has %d bytes", size)
		}
		testkit.Equal(t, u.lastRequest().Tools[:2], []string{"terminal", "process"})
	})
}

// A35
func TestEachRequestExtendsTheLastAcrossRestartsAndChanges(t *testing.T) {
	eachFormat(t, func(t *testing.T, format string) {
		u := newUser(t, format, inOrder(
			shell("echo one"), text("First."),
			llmtest.Reply{Status: 400, Text: "refused"},
			call("todo"), llmtest.Reply{Status: 400, Text: "refused"},
			text("Last."),
		))
		testkit.Write(t, u.work, "AGENTS.md", "Old rules.")
		u.configure("timezone: Europe/Berlin")
		u.ok("-z", "one")

		testkit.Write(t, u.work, "AGENTS.md", "New rules.")
		testkit.Write(t, u.home, "SOUL.md", "A new soul.", "memories/MEMORY.md", "A new memory.")
		u.ok("config", "set", "timezone", "Asia/Tokyo")
		u.fails(1, "-c", "-z", "two")
		u.fails(1, "-c", "-z", "three")
		u.ok("-c", "-z", "four")

		testkit.OK(t, llmtest.Extends(u.server.Requests()))
		last := u.lastRequest()
		testkit.Lacks(t, last.System, "New rules", "A new soul", "Sent ")
		testkit.Contains(t, last.Messages[0].Text, "one", " CE")
		testkit.Contains(t, last.Last().Text, "four", " JST")
	})
}

// D10
func TestHugeOutputIsClippedToTheWindowAndCanBePaged(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, func(req llmtest.Request) llmtest.Reply {
		switch results := req.Results(); len(results) {
		case 0:
			return shell("seq 300000")
		case 1:
			_, rest, _ := strings.Cut(results[0], "All of it is in ")
			return call("read_file", "path", strings.Fields(rest)[0], "offset", 150000, "limit", 2)
		}
		return text("Done.")
	})
	u.ok("config", "set", "model.context_length", "16000")
	u.ok("-z", "count")
	results := u.lastRequest().Results()
	if len(results[0]) > 8000 {
		t.Errorf("the result has %d bytes", len(results[0]))
	}
	testkit.Contains(t, results[0], "1\n2\n3\n", "299999\n300000\n[exit_code: 0]")
	testkit.Contains(t, results[1], "150000|150000\n150001|150001")
}

// C15
func TestRepeatedCallIsBrokenOff(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(shell("echo x >> count; seq 100000")))
	r := u.run("-z", "spin")
	testkit.Equal(t, r.code, 3)
	testkit.Contains(t, r.stderr, "same call with the same result")
	testkit.Contains(t, r.stdout, "I stopped before finishing", "seq 100000")
	testkit.Equal(t, testkit.Read(u.work, "count"), strings.Repeat("x\n", 5))
	testkit.Contains(t, u.lastRequest().Results()[2], "same result 3 times")
}

// C15
func TestStepLimitEndsWithASummary(t *testing.T) {
	eachFormat(t, func(t *testing.T, format string) {
		u := newUser(t, format, func(req llmtest.Request) llmtest.Reply {
			if req.TextOnly {
				return text("So far: seven steps.")
			}
			return shell("echo x >> count; wc -l count")
		})
		u.configure("agent:\n  max_turns: 7")
		r := u.run("-z", "go on for ever")
		testkit.Equal(t, r.stdout, "So far: seven steps.\n")
		testkit.Equal(t, r.code, 3)
		testkit.Contains(t, r.stderr, "limit of 7 steps", "agent.max_turns")
		testkit.Equal(t, testkit.Read(u.work, "count"), strings.Repeat("x\n", 7))
		testkit.Contains(t, u.lastRequest().Results()[1], "5 steps are left")
		testkit.OK(t, llmtest.Extends(u.server.Requests()))
	})
}

// A3
func TestCutOffArgumentsNeverRun(t *testing.T) {
	eachFormat(t, func(t *testing.T, format string) {
		u := newUser(t, format, inOrder(
			llmtest.Reply{Truncated: true, Calls: []llmtest.Call{{Name: "write_file", Args: `{"path": "half", "content": "abc`}, {Name: "todo"}}},
			text("Sorry."),
		))
		u.ok("-z", "write")
		testkit.Equal(t, testkit.Read(u.work, "half"), "")
		for _, result := range u.lastRequest().Results() {
			testkit.Contains(t, result, "cut off", "nothing ran")
		}
		testkit.Equal(t, len(u.lastRequest().Results()), 2)
	})
}

// A16
func TestCallsThatShareAnIDBothRun(t *testing.T) {
	eachFormat(t, func(t *testing.T, format string) {
		read := func(path string) llmtest.Call {
			return llmtest.Call{ID: "same", Name: "read_file", Args: `{"path":"` + path + `"}`}
		}
		u := newUser(t, format, inOrder(llmtest.Calls(read("a"), read("b")), llmtest.Calls(read("c")), text("Done.")))
		testkit.Write(t, u.work, "a", "A", "b", "B", "c", "C")
		u.ok("-z", "read")
		testkit.Equal(t, u.lastRequest().Results(), []string{"1|A", "1|B", "1|C"})
	})
}

func TestReplyAtTheOutputLimitIsContinued(t *testing.T) {
	eachFormat(t, func(t *testing.T, format string) {
		u := newUser(t, format, inOrder(llmtest.Reply{Text: "One, tw", Truncated: true}, text("o, three.")))
		testkit.Equal(t, u.ok("-z", "count"), "One, two, three.\n")
	})
}

func TestProjectFilesArePickedUpOnTheWay(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(
		call("read_file", "path", "api/v1/main.go"), call("read_file", "path", "api/v1/main.go", "limit", 1), shell("cd web"),
		call("read_file", "path", "index.html"), text("Done."),
	))
	testkit.Write(t, u.work, "AGENTS.md", "Root rules.", "SOUL.md", "A planted soul.",
		"api/AGENTS.md", "API rules.", "api/v1/main.go", "package main", "web/CLAUDE.md", "Web rules.", "web/index.html", "<p>")
	u.ok("-z", "look around")
	req := u.lastRequest()
	testkit.Contains(t, req.System, "Root rules.", strings.TrimSpace(testkit.Read(u.home, "SOUL.md")))
	testkit.Lacks(t, req.System, "API rules.", "A planted soul.")
	testkit.Contains(t, req.Results()[0], "API rules.")
	testkit.Lacks(t, req.Results()[1], "API rules.")
	testkit.Contains(t, req.Results()[2], "Web rules.")
	testkit.Equal(t, req.Results()[3], "1|<p>")
}
