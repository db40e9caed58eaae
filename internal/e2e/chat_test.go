//go:build unix

package e2e

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// screen is the binary in a real terminal.
type screen struct {
	*process
	keys *os.File
	seen int
}

func (u *user) terminal(args ...string) *screen {
	p := u.command(args...)
	p.Stdout, p.Stderr = nil, nil
	keys, err := pty.Start(p.Cmd)
	testkit.OK(u.t, err)
	go func() { _, _ = io.Copy(&p.stdout, keys) }()
	u.t.Cleanup(func() {
		if _ = keys.Close(); u.t.Failed() {
			u.t.Log(p.stdout.String())
		}
	})
	return &screen{process: p, keys: keys}
}

// expect waits for text that comes after the last that was expected.
func (s *screen) expect(text string) {
	s.t.Helper()
	testkit.Eventually(s.t, text, func() bool { return strings.Contains(s.stdout.String()[s.seen:], text) })
	s.seen += strings.Index(s.stdout.String()[s.seen:], text) + len(text)
}

func (s *screen) answer(prompt, keys string) {
	s.t.Helper()
	s.expect(prompt)
	_, err := s.keys.WriteString(keys)
	testkit.OK(s.t, err)
}

func (s *screen) leave() {
	s.t.Helper()
	s.answer("> ", "\x04")
	s.expect("To come back")
	testkit.Equal(s.t, s.wait().code, 0)
}

func TestChatSteersQueuesAndCancels(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Anthropic, inOrder(
		shell("while [ ! -e go ]; do sleep 0.01; done"), text("Steered \x1b]0;title\x07reply."), text("Queued reply."),
		shell("echo $$ > first; sleep 300"), shell("echo $$ > second; sleep 300"), text("Fresh start."),
	))
	s := u.terminal()
	s.answer("> ", "begin\nwith a pasted line\n")
	s.answer("terminal while", "/queue and then this\n")
	s.answer("Queued.", "/steer use tabs\n")
	s.expect("before its next step")
	testkit.Write(t, u.work, "go", "")
	s.expect("Queued reply.")
	testkit.Lacks(t, s.stdout.String(), "\x1b")
	requests := u.server.Requests()
	testkit.Contains(t, requests[0].Last().Text, "begin\nwith a pasted line")
	testkit.Contains(t, requests[1].Last().Text, "use tabs")
	testkit.Contains(t, requests[2].Last().Text, "and then this")

	s.answer("> ", "sleep\n")
	first := u.await("first")
	s.answer("", "no, interrupt that\n")
	second := u.await("second")
	s.answer("", "\x03")
	s.expect("the turn was cancelled")
	testkit.Equal(t, testkit.Running(t, first) || testkit.Running(t, second), false)
	s.answer("> ", "/nope\n")
	s.expect("/skills list them")
	s.answer("> ", "hello again\n")
	s.expect("Fresh start.")
	testkit.Contains(t, u.lastRequest().Results()[2], "cut off")
	s.leave()
}

func TestQuestionsAreAnsweredInTheChatAndSurviveAKill(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(
		call("clarify", "question", "Which colour?", "choices", []string{"red", "blue"}),
		call("write_file", "path", "../refused", "content", "x"),
		call("write_file", "path", "../allowed", "content", "x"),
		text("Painted."),
	))
	s := u.terminal("-z", "paint")
	s.answer("2. blue", "2\n")
	s.answer("[D]eny", "not there, please\n")
	s.expect("allowed, which is outside")
	testkit.OK(t, s.Process.Kill())
	s.wait()

	s = u.terminal("chat", "-c")
	s.expect("allowed, which is outside")
	s.answer("[D]eny", "y\n")
	s.expect("Painted.")
	s.leave()
	testkit.Equal(t, u.lastRequest().Results()[0], "The user answered: blue")
	testkit.Contains(t, u.lastRequest().Results()[1], "the user refused", "not there, please")
	testkit.Equal(t, testkit.Read(u.work, "../refused")+"|"+testkit.Read(u.work, "../allowed"), "|x")
}

func TestFinishedBackgroundJobWakesTheChat(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(
		call("terminal", "command", "while [ ! -e go ]; do sleep 0.01; done; exit 4", "background", true, "notify_on_complete", true),
		text("Started."), text("It has ended."),
	))
	s := u.terminal()
	s.answer("> ", "build\n")
	s.expect("Started.")
	testkit.Write(t, u.work, "go", "")
	s.expect("It has ended.")
	testkit.Contains(t, u.lastRequest().Last().Text, "exited with code 4")
	s.leave()
}
