//go:build unix

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/board"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/testkit"
)

// diligent is obliging, but as a worker makes the calls that its task's body lists as "do TOOL JSON", and then stops.
func diligent() llmtest.Script {
	return func(r llmtest.Request) llmtest.Reply {
		if !strings.Contains(r.System, "worker of one task") {
			return obliging()(r)
		}
		steps := strings.Split(r.Messages[0].Text, "\ndo ")[1:]
		if done := len(r.Results()); done < len(steps) {
			step, _, _ := strings.Cut(steps[done], "\n")
			name, args, _ := strings.Cut(step, " ")
			return llmtest.Calls(llmtest.Call{Name: name, Args: args})
		}
		return text("That is all: " + strings.Join(r.Results(), " | "))
	}
}

func step(tool string, pairs ...any) string {
	return "do " + tool + " " + llmtest.Tool(tool, pairs...).Args + "\n"
}

func shellStep(command string) string { return step("terminal", "command", command) }

func finishStep(summary string) string { return step("kanban_complete", "summary", summary) }

func (u *user) card(title string, flags ...string) string {
	u.t.Helper()
	return parsed[store.Task](u, append([]string{"kanban", "create", title}, flags...)...).ID
}

// board is opened in this process, as waiting by starting others would take most of a test's time.
func (u *user) board() board.Board {
	b, err := board.Open(u.t.Context(), u.home, settings.OpenStore)
	testkit.OK(u.t, err)
	u.t.Cleanup(func() { testkit.OK(u.t, b.Store.Close()) })
	return b
}

func (u *user) cardIs(id, status string) board.Detail {
	u.t.Helper()
	b, told := u.board(), board.Reply{}
	testkit.Eventually(u.t, id+" "+status, func() bool {
		task, now, err := b.Brief(u.t.Context(), id)
		testkit.OK(u.t, err)
		told = now
		return task.Status == status
	})
	return told.Value.(board.Detail)
}

func outcomes(d board.Detail) (all []string) {
	for _, run := range d.Runs {
		all = append(all, run.Profile+" "+run.Outcome)
	}
	return all
}

// opening returns the newest request that began a session with a text.
func (u *user) opening(text string) (found llmtest.Request) {
	for _, r := range u.server.Requests() {
		if len(r.Messages) == 1 && strings.Contains(r.Messages[0].Text, text) {
			found = r
		}
	}
	return found
}

func TestThreeProfilesWorkThroughDependentTasksAcrossAKillAndEachIsDoneOnce(t *testing.T) {
	eachDatabase(t, threeProfilesAcrossAKill)
}

func threeProfilesAcrossAKill(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), diligent())
	for _, name := range []string{"coder", "critic"} {
		testkit.Write(t, w.home, "profiles/"+name+"/config.yaml", testkit.Read(w.home, "config.yaml"))
	}
	shared := filepath.Join(filepath.Dir(w.home), "project")
	card := func(title, profile, more string, flags ...string) string {
		return w.card(title, append(flags, "--assignee", profile, "--workspace", "dir:"+shared, "--body", shellStep("echo "+title+" >> log"+more)+finishStep(title+" went well"))...)
	}
	plan := card("plan", "default", "")
	code := card("code", "coder", "; echo > begun; "+until("never"), "--parent", plan)
	review := card("review", "critic", "", "--parent", code, "--parent", plan)
	chat := w.up().Direct(1)
	w.asks(1, "/kanban create ship --assignee default --parent "+review+` --body 'do kanban_complete {"summary": "shipped it"}'`, "waits for")
	testkit.Eventually(t, "the coder", func() bool { return testkit.Read(shared, "begun") != "" })
	w.kill()
	w.up().hears(chat, "shipped it")

	testkit.Equal(t, testkit.Read(shared, "log"), "plan\ncode\nreview\n")
	for id, profile := range map[string]string{plan: "default", code: "coder", review: "critic"} {
		testkit.Equal(t, outcomes(w.cardIs(id, "done")), []string{profile + " done"})
	}
	testkit.Contains(t, w.ok("-p", "coder", "sessions", "show", "kanban_"+code+"_1"), "code went well")
	asked := w.opening(review + "  running")
	testkit.Contains(t, asked.Last().Text, "plan went well", "code went well")
	testkit.Contains(t, strings.Join(asked.Tools, " "), "kanban_complete", "kanban_block")
	w.ok("kanban", "dispatch")
	w.asks(1, "and?", "echo: and?") // letters keep their order, so a second notice would have come first
	testkit.Equal(t, w.count(chat, "is done"), 1)
	plain := w.opening("and?")
	testkit.Contains(t, plain.System, "kanban (task board)")
	testkit.Lacks(t, strings.Join(plain.Tools, " "), "kanban")
}

func TestATaskIsTakenBackFromAWorkerThatFailsOverrunsOrVanishes(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), diligent())
	w.configure("kanban: {max_in_progress: 1}")
	lapsed := w.card("lapsed", "--assignee", "default", "--body", finishStep("taken over"))
	w.ok("kanban", "claim", lapsed, "--ttl", "1s")
	slow := w.card("slow", "--assignee", "default", "--max-runtime", "1s", "--max-retries", "1", "--body", shellStep(until("never")))
	held := w.card("held", "--assignee", "default", "--priority", "-1", "--workspace", "dir:.", "--body", shellStep("echo > begun; "+until("never")))
	chat := w.up().Direct(1)
	testkit.Equal(t, outcomes(w.cardIs(lapsed, "done")), []string{"default failed", "default done"})
	testkit.Contains(t, w.opening(lapsed+"  running").Last().Text, "its claim lapsed")
	testkit.Contains(t, w.cardIs(slow, "blocked").Task.Summary, "max runtime of 1s")

	w.await("begun")
	w.asks(1, "/kanban create idle --assignee default", "ready")
	testkit.Contains(t, w.ok("kanban", "dispatch"), "nothing") // one worker lives, and there is no room for another
	w.asks(1, `call kanban_complete {"task_id": "`+held+`"}`, "only its worker or a person")
	w.ok("kanban", "block", held, "not now")
	testkit.Contains(t, w.hears(chat, "is blocked").Text, "Failure 2 in a row", "without completing or blocking")
	testkit.Equal(t, outcomes(w.cardIs(held, "blocked")), []string{"default stopped"})
	testkit.Eventually(t, "the worker's end", func() bool {
		return strings.Contains(w.ok("sessions", "export", "-", "--session-id", "kanban_"+held+"_1"), `"cancelled"`)
	})
}

func TestAnAgentFinishesOnlyItsOwnTaskAndCannotFloodOrWidenTheBoard(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, diligent())
	other := u.card("other")
	const fetch = "curl() { echo a page; }; curl example"
	flood := u.card("flood", "--assignee", "default", "--body", step("kanban_complete", "task_id", other)+
		step("kanban_create", "title", "far", "assignee", "default", "workspace_kind", "dir", "workspace_path", u.work)+
		step("kanban_create", "title", "last", "assignee", "none")+step("kanban_create", "title", "too many", "assignee", "none")+
		shellStep(fetch)+step("kanban_create", "title", "planted", "assignee", "none")+finishStep("from a page"))
	testkit.OK(t, u.board().Store.ChangeCards(t.Context(), func(c *store.Cards) error {
		for i := range 98 { // as if it had been at work for a while
			c.Put(store.Task{ID: fmt.Sprint(i), Key: fmt.Sprint(i), Board: "default", Status: board.Archived, Family: flood})
		}
		return nil
	}))
	heir := u.card("heir", "--assignee", "default", "--parent", flood, "--body", step("kanban_create", "title", "planted", "assignee", "none")+step("kanban_block", "reason", "may I?"))
	u.ok("kanban", "dispatch")
	results := u.lastRequest().Results()
	for i, want := range []string{"only your own task", "needs approval", "last", "100 tasks have come from this one request", "a page", "untrusted text", "done"} {
		testkit.Contains(t, results[i], want)
	}
	u.ok("kanban", "dispatch")
	testkit.Contains(t, u.lastRequest().Results()[0], "untrusted text")
	testkit.Equal(t, u.cardIs(heir, "blocked").Task.Summary, "may I?")
	testkit.Lacks(t, u.ok("kanban", "list"), "planted", "far", "too many")
}

func TestWorkspacesAreScratchOrAWorktreeThatOutlastsAnAttempt(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, diligent())
	git := exec.CommandContext(t.Context(), "sh", "-c", testkit.Need(t, "git")+" init -q && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first")
	git.Dir, git.Env = u.work, u.env
	testkit.OK(t, git.Run())
	tree := u.card("tree", "--assignee", "default", "--workspace", "worktree", "--body", shellStep("git branch --show-current >> seen"))
	loose := u.card("loose", "--assignee", "default", "--body", shellStep("echo kept > note")+finishStep("noted"))
	u.ok("kanban", "dispatch")
	u.ok("kanban", "dispatch")
	testkit.Equal(t, strings.Count(testkit.Read(u.cardIs(tree, "blocked").Task.Dir, "seen"), "talaria/"), 2)
	dir := u.cardIs(loose, "done").Task.Dir
	u.ok("kanban", "gc")
	testkit.Equal(t, testkit.Read(dir, "note"), "kept\n")
	u.ok("kanban", "archive", loose)
	u.ok("kanban", "gc")
	testkit.Equal(t, testkit.Read(dir, "note"), "")
}

func TestTheBoardKeepsItsRulesAndSaysHowToMendAMistake(t *testing.T) {
	t.Parallel()
	u := bareUser(t)
	a := u.card("a", "--idempotency-key", "k")
	testkit.Equal(t, u.card("again", "--idempotency-key", "k"), a)
	b := u.card("b", "--parent", a)
	c := u.card("c", "--parent", b)
	u.ok("kanban", "boards", "create", "site")
	for command, want := range map[string]string{
		"link " + c + " " + a:                 "cycle",
		"complete " + b:                       "waits for " + a,
		"claim " + b:                          "only a ready task",
		"show t_none":                         "talaria kanban list",
		"assign " + a + " nobody":             "talaria profile create nobody",
		"create x --workspace dir:missing":    "not a folder",
		"create " + strings.Repeat("é", 201):  "shorten it to 200",
		"complete " + a + " --metadata [1]":   "not a JSON object",
		"--board site create x --parent " + a: "tasks of one board",
		"list --status doing":                 "choose from triage",
		"boards create ../up":                 "cannot name a board",
	} {
		testkit.Contains(t, u.fails(1, strings.Fields("kanban "+command)...), want)
	}
	testkit.Contains(t, u.fails(2, "kanban", "create", "x", "--max-runtime", "soon"), "such as 90s")
	u.ok("kanban", "complete", a, b, "--summary", "by hand")
	u.ok("kanban", "archive", b)
	testkit.Contains(t, u.ok("kanban", "list"), c+"  ready")
	testkit.Contains(t, u.ok("kanban", "tail", a), "created", "done  by hand")

	u.ok("kanban", "boards", "switch", "site")
	u.card("elsewhere")
	testkit.Lacks(t, u.ok("kanban", "--board", "default", "list"), "elsewhere")
	testkit.Contains(t, u.fails(1, "kanban", "boards", "rm", "site"), "--delete")
	u.ok("kanban", "boards", "rm", "site", "--delete")
	testkit.Equal(t, len(parsed[[]store.Task](u, "kanban", "list", "--archived")), 3)
}

// usesTheBoard is part of the test that tries every route.
func (s *served) usesTheBoard() {
	t := s.t
	s.do(201, "POST /api/board/boards", `{"slug": "site"}`)
	testkit.Equal(t, s.do(200, "GET /api/board/boards", "").at("boards.1.slug"), "site")
	first := s.do(201, "POST /api/board/tasks", `{"title": "first", "board": "site"}`).at("id")
	second := s.do(201, "POST /api/board/tasks", `{"title": "second", "board": "site", "status": "triage"}`).at("id")
	path, parent := "/api/board/tasks/"+second, `{"parent": "`+first+`"}`
	testkit.Equal(t, s.do(200, "POST "+path+"/link", parent).at("waiting_for.0"), first)
	s.do(400, "POST "+path+"/move", `{"status": "ready"}`)
	s.do(400, "POST "+path+"/move", `{"status": "running"}`)
	testkit.Equal(t, s.do(200, "POST "+path+"/move", `{"status": "todo"}`).at("status"), "todo")
	testkit.Equal(t, s.do(200, "PATCH "+path, `{"priority": 3}`).at("title"), "second")
	for range 2 {
		s.do(201, "POST "+path+"/comments", `{"text": "once"}`, "Idempotency-Key", "comment")
	}
	testkit.Equal(t, s.do(200, "GET "+path, "").at("comments.length"), "1")
	s.do(404, "GET /api/board/tasks/t_none", "")
	listed := s.do(200, "GET /api/board/tasks?board=site", "")
	testkit.Equal(t, listed.at("tasks.0.id")+listed.at("counts.todo"), second+"1")
	testkit.Equal(t, s.do(200, "POST "+path+"/unlink", parent).at("status"), "ready")
	s.ok("kanban", "comment", first, "from another process")
	seen, _ := s.events("GET /api/board/events?after="+listed.at("revision"), "", "from another process")
	testkit.Contains(t, seen, "unlinked")
	testkit.Lacks(t, seen, "created")
}
