//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/testkit"
)

func (u *user) git(script string) string {
	u.t.Helper()
	testkit.Need(u.t, "git")
	cmd := exec.CommandContext(u.t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = u.work, u.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

const newRepository = "git init -q; git config user.email a@example.org; git config user.name A; git add -A; git commit -qm first-commit"

func TestAGoalGoesOnAcrossAKillUntilItIsMet(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(text("Half done."), shell("echo $$ > pid; sleep 300"), text("All done.")))
	judge := u.helper("goal_judge", 32000, inOrder(text("CONTINUE: the tests still fail"), text("**MET** they pass")))
	first := u.start("-z", "/goal make the tests pass")
	u.await("pid")
	testkit.OK(t, first.Process.Kill())
	first.wait()
	testkit.Contains(t, u.lastRequest().Last().Text, "make the tests pass", "the tests still fail")
	r := u.run("-c", "-Q")
	testkit.Equal(t, r.stdout, "All done.\n")
	testkit.Contains(t, r.stderr, "The goal is met: they pass")
	testkit.Contains(t, said(judge.Requests()[1]), "make the tests pass", "All done.")
	testkit.Contains(t, u.ok("-c", "-z", "/goal status"), "make the tests pass", "is met")
}

func TestAGoalPausesAtItsBudgetAndWhenNobodyCanJudge(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(text("Trying.")))
	u.configure("goals: {max_turns: 2}")
	u.helper("goal_judge", 32000, inOrder(text("CONTINUE: no"), text("CONTINUE: no"), text("Maybe?")))
	unmet := u.run("-z", "/goal square the circle")
	testkit.Contains(t, unmet.stderr, "its 2 turns are used up")
	testkit.Equal(t, unmet.code, 3)
	testkit.Equal(t, len(u.server.Requests()), 2)
	testkit.Contains(t, u.run("-c", "-z", "/goal resume").stderr, "could not be judged")
	testkit.Equal(t, len(u.server.Requests()), 3)
	u.ok("-c", "-z", "/goal clear")
	testkit.Equal(t, u.ok("-c", "-z", "/stop"), "Nothing is running.\n")
	testkit.Contains(t, u.fails(1, "-c", "-z", "/goal"), "there is no goal")
}

// E10
func TestReferencesAttachOnlyWhatToolsCouldRead(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(text("Read.")))
	testkit.Write(t, u.work, "a.txt", "\ufeffone\r\ntwo\r\nthree\r\n", "src/b.go", "old\n", "src/c.go", "old\n", "blob", "\x00\x01")
	u.git(newRepository + "; echo staged-line > src/b.go; git add src; echo unstaged-line > src/c.go")
	testkit.Write(t, u.home, ".env", "MY_API_KEY=hidden-value-123456\n")
	testkit.Write(t, u.work, ".env", "DB_PASSWORD=project-value-123456\n", "big", strings.Repeat("word ", 50_000))
	testkit.OK(t, os.Symlink(filepath.Join(u.home, ".env"), filepath.Join(u.work, "link")))
	r := u.pipe("@file:src/c.go", "-z", "see @file:a.txt:2-2, @folder:src @diff @staged @git:1 @file:link @file:blob @file:.env @file:gone")
	sent := u.lastRequest().Last().Text
	testkit.Contains(t, sent, "\ntwo\n</attachment>", "b.go\nc.go", "+unstaged-line", "+staged-line", "first-commit", "DB_PASSWORD=[secret:")
	testkit.Lacks(t, sent, "hidden-value", "project-value", `ref="@file:src/c.go"`)
	testkit.Contains(t, r.stderr, "@file:link was not attached: it is outside", "@file:blob was not attached: it is not text", "@file:gone was not attached")
	testkit.Contains(t, u.run("-z", "@file:big").stderr, "nothing was attached")
	testkit.Lacks(t, u.lastRequest().Last().Text, "word word")
}

func TestQuickCommandsSaveAndToolsets(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(text("Hello.")))
	u.configure("quick_commands:\n  greet: {type: exec, command: 'echo hi \"$1\"'}\n  bad: {type: exec, command: exit 3}\n  week: {type: alias, target: /insights 7}")
	testkit.Equal(t, u.ok("-z", "/greet $(id);x"), "hi $(id);x\n")
	testkit.Contains(t, u.fails(1, "-z", "/bad"), "exit status 3")
	testkit.Contains(t, u.ok("-z", "/help"), "/goal", "Your own", "/greet")
	testkit.Equal(t, len(u.server.Requests()), 0)

	u.ok("-z", "/tools disable terminal,file")
	u.ok("tools", "enable", "file")
	testkit.Contains(t, u.fails(2, "tools", "enable", "nope"), "choose from")
	u.ok("-z", "hi", "--pass-session-id")
	testkit.Contains(t, strings.Join(u.lastRequest().Tools, " ")+u.lastRequest().System, "read_file", u.latest())
	testkit.Lacks(t, strings.Join(u.lastRequest().Tools, " "), "terminal")
	testkit.Contains(t, u.ok("-z", "/week"), "Since", "custom/scripted")
	u.ok("-c", "-z", "/save chat.md")
	testkit.Contains(t, testkit.Read(u.work, "chat.md"), "Hello.")
	testkit.Contains(t, u.fails(1, "-c", "-z", "/save chat.md"), "exists")
	testkit.Contains(t, u.ok("__complete", "-r", ""), u.latest())
	testkit.Contains(t, u.ok("status"), "custom/scripted", "1 model call")
	testkit.Contains(t, u.ok("logs", "--session", u.latest()), "INFO  model replied")
	testkit.Equal(t, u.ok("logs", "--level", "error"), "")
}

func TestAWorktreeIsKeptOnlyIfItHasWork(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(text("Nothing to do."), shell("echo x > new.txt; git add -A; git commit -qm from-the-agent"), text("Done.")))
	testkit.Contains(t, u.fails(1, "-w", "-z", "hi"), "needs a git repository")
	u.git(newRepository)
	testkit.Contains(t, u.run("-w", "-z", "look").stderr, "is removed")
	testkit.Lacks(t, u.git("git branch"), "talaria/")
	testkit.Contains(t, u.run("-w", "-z", "work").stderr, "The work is in")
	testkit.Equal(t, u.git("git status --porcelain; git log --format=%s; cat .worktrees/*/new.txt"), "first-commit\nx\n")
	if sandbox.HasNamespaces() {
		testkit.Contains(t, u.git("git log --all --format=%s"), "from-the-agent")
	}
}
