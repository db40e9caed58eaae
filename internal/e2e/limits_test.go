//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

func letters(n int) string { return strings.Repeat("x", n) }

// numbered fills a format with each number below n.
func numbered(n int, format string) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf(format, i))
	}
	return all
}

func TestACallPastALimitIsRefusedWithTheLimit(t *testing.T) {
	t.Parallel()
	var todos []fields
	for _, id := range numbered(201, "%d") {
		todos = append(todos, fields{"id": id, "content": "a", "status": "pending"})
	}
	const skill = "---\nname: big\ndescription: Big.\n---\n"
	var calls []llmtest.Call
	var limits []string
	for limit, call := range map[string]llmtest.Call{
		"at most 20 watch_patterns":    llmtest.Tool("terminal", "command", "true", "background", true, "watch_patterns", numbered(21, "p%d")),
		"at most 200 items":            llmtest.Tool("todo", "todos", todos),
		"at most 1000 files and hunks": llmtest.Tool("patch", "mode", "patch", "patch", "*** Begin Patch\n"+strings.Join(numbered(1001, "*** Delete File: f%d\n"), "")+"*** End Patch"),
		"limit of 32 MiB":              llmtest.Tool("patch", "path", "large.txt", "old_string", "a", "new_string", "b"),
		"limit of 50 MiB":              llmtest.Tool("read_file", "path", "large.png"),
		"from 1 to 5 urls":             llmtest.Tool("web_extract", "urls", numbered(6, "not-a-url-%d")),
		"up to 20 tasks":               llmtest.Tool("delegate_task", "tasks", slices.Repeat([]fields{{"goal": "a"}}, 21)),
		"task is over 200000 bytes":    llmtest.Tool("delegate_task", "agent", "other", "goal", letters(200_001)),
		"up to 100000 bytes":           llmtest.Tool("skill_manage", "action", "create", "name", "big", "content", skill+letters(100_000)),
		"prompt is over 100000 bytes":  llmtest.Tool("cronjob", "action", "create", "schedule", "every 1h", "prompt", letters(100_001)),
	} {
		calls, limits = append(calls, call), append(limits, limit)
	}
	u := newUser(t, llmtest.Chat, inOrder(llmtest.Calls(calls...), text("Done.")))
	u.configure("compression: {enabled: false}\nagents: {other: {command: 'false'}}")
	testkit.Hollow(t, u.work, "large.txt", 32<<20+1)
	testkit.Write(t, u.work, "large.png", "\x89PNG\r\n\x1a\n")
	testkit.OK(t, os.Truncate(filepath.Join(u.work, "large.png"), 50<<20+1))
	r := u.run("-z", "@git:11 "+strings.Join(numbered(50, "@file:f%d"), " "))
	testkit.Contains(t, r.stderr, "commits from 1 to 10", "@file:f49 and any after it were not attached: a message takes 50 references")
	results := u.lastRequest().Results()
	testkit.Equal(t, len(results), len(limits))
	for i, result := range results {
		testkit.Contains(t, result, limits[i])
	}
}

func TestACommandPastALimitIsRefusedWithTheLimit(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obliging())
	testkit.Write(t, u.work, "plugin/plugin.yaml", "name: large\n", "prompts", `{"prompt": "a", "cwd": "`+letters(1025)+`"}`)
	testkit.Hollow(t, u.work, "plugin/data", 200<<20+1)
	testkit.Hollow(t, u.work, "large", 50<<20+1)
	const batch = "batch --dataset_file prompts --run_name "
	for _, c := range []struct{ command, input, limit string }{
		{"-z hi" + strings.Repeat(" --image large", 21), "", "at most 20 images"},
		{"-z hi --image large", "", "limit of 50 MiB"},
		{"auth add openrouter", letters(16<<10 + 1), "16 KiB"},
		{"secrets set A_KEY", letters(64<<10 + 1), "64 KiB"},
		{"plugins install ./plugin", "", "200 MiB"},
		{"send hi --to " + strings.Repeat("local,", 50) + "local", "", "at most 50 chats"},
		{batch + letters(101), "", "up to 100 bytes"},
		{batch + "a --batch_size 100001", "", "from 1 to 100000"},
		{batch + "a --num_workers 257", "", "from 1 to 256"},
		{batch + "a", "", "up to 1024 bytes"},
		{"config set delegation.max_spawn_depth 6", "", "from 1 to 5"},
	} {
		r := u.pipe(c.input, strings.Fields(c.command)...)
		testkit.Contains(t, r.stderr, c.limit)
		testkit.Equal(t, r.code != 0, true)
	}
	testkit.Write(t, u.home, "cron/jobs.json", `{"jobs": [`+strings.Repeat("{},", 10_000)+"{}]}")
	testkit.Contains(t, u.fails(1, "cron", "list"), "over 10000 jobs")
	testkit.Hollow(t, u.home, "cron/jobs.json", 32<<20+1)
	testkit.Contains(t, u.fails(1, "cron", "list"), "limit of 32 MiB")
	testkit.Equal(t, len(u.server.Requests()), 0)
}

func TestARequestPastALimitIsRefusedWithTheLimit(t *testing.T) {
	s := newServed(t, obliging())
	const complete = "POST /v1/chat/completions"
	picture := `{"type": "image_url", "image_url": "https://pictures.invalid/a"}`
	s.kill() // or it would read the settings again in the middle of a request
	s.configure("fallback_providers: [" + strings.Join(numbered(20, "{provider: custom, model: m%d, base_url: '"+s.server.URL+"'}"), ",") + "]")
	s.up()
	for _, c := range []struct {
		route, body, limit string
		headers            []string
	}{
		{complete, chat(slices.Repeat([]string{"a"}, 5001)...), "at most 5000 messages", nil},
		{complete, chat(letters(4<<20 + 1)), "limit of 4 MiB", nil},
		{complete, `{"messages": [{"role": "user", "content": [` + strings.Repeat(picture+",", 20) + picture + `]}]}`, "at most 20 images", nil},
		{complete, `{"messages": ` + strings.Repeat("[", 10_001), "depth", nil},
		{complete, chat("a"), "at most 256 characters", []string{"Idempotency-Key", letters(257)}},
		{complete, chat("a"), "256 characters in a session's id or key", []string{"X-Hermes-Session-Key", letters(257)}},
		{"PUT /api/soul", knowledgeEdit(letters(1<<20+1), s.do(200, "GET /api/soul", "").at("version")), "1 MiB", nil},
		{"POST /api/mcp", `{"name": "a", "target": "` + letters(32<<10+1) + `"}`, "32 KiB", nil},
		{"POST /api/hub/search", `{"query": "` + letters(2001) + `"}`, "2000 bytes", nil},
		{"POST /api/hub/inspect", `{"id": "` + letters(2001) + `"}`, "2000 bytes", nil},
		{"PUT /api/settings/model", `{"model": "` + letters(301) + `"}`, "300 characters", nil},
		{"PUT /api/settings/server", `{"url": "` + s.server.URL + "/" + letters(2000) + `"}`, "up to 2000", nil},
		{"POST /api/settings/fallbacks", `{"model": "custom:more"}`, "20 fallbacks", nil},
	} {
		testkit.Contains(t, s.do(400, c.route, c.body, c.headers...).at("error.message"), c.limit)
	}
	testkit.Contains(t, s.do(413, "POST /api/chat/files?name=a", letters(50<<20+1)).at("error.message"), "50 MiB")
	s.do(431, "GET /v1/models", "", "X-Filler", letters(80<<10))
	testkit.Equal(t, len(s.server.Requests()), 0)
}

func TestAnEditorPastALimitIsToldTheLimit(t *testing.T) {
	e := editorUser(t).openEditor(nil)
	testkit.Contains(t, e.open("new", slices.Repeat([]fields{{"name": "a", "command": "false", "args": []string{}, "env": []string{}}}, 51)...), "up to 50 MCP servers")
	e.open("new")
	testkit.Contains(t, e.prompt("a", slices.Repeat([]fields{{"type": "text", "text": "b"}}, 200)...), "up to 200 parts")
	const pixel = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
	testkit.Contains(t, e.prompt("a", slices.Repeat([]fields{{"type": "image", "mimeType": "image/gif", "data": pixel}}, 21)...), "up to 20 images")
}

func TestAFilePastItsLimitIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		file, command string
		limit         int64
	}{
		{".talaria/.env", "config set A_KEY a", 1},
		{".talaria/webhook_subscriptions.json", "webhook subscribe a", 4},
		{".talaria/platforms/pairing/telegram-approved.json", "pairing revoke telegram 1", 16},
		{"hermes/memories/MEMORY.md", "hermes migrate --yes --source ../hermes", 32},
	} {
		u := newUser(t, llmtest.Chat, obliging())
		file := testkit.Hollow(t, filepath.Dir(u.home), c.file, c.limit<<20+1)
		r := u.run(strings.Fields(c.command)...)
		testkit.Contains(t, r.stdout+r.stderr, filepath.Base(file), fmt.Sprintf("limit of %d MiB", c.limit))
		info, err := os.Stat(file)
		testkit.OK(t, err)
		testkit.Equal(t, []any{r.code != 0, info.Size()}, []any{true, c.limit<<20 + 1})
	}
}

func TestAChangeThatWouldTakeAFilePastItsLimitIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, text, command string }{
		{".env", "#" + letters(1<<20-5) + "\n", "config set A_KEY a"},
		{"webhook_subscriptions.json", `{"b": {"prompt": "` + letters(4<<20-40) + `"}}`, "webhook subscribe a"},
	} {
		u := newUser(t, llmtest.Chat, obliging())
		testkit.Write(t, u.home, c.file, c.text)
		testkit.Contains(t, u.run(strings.Fields(c.command)...).stderr, c.file+" would grow past the limit")
		testkit.Equal(t, testkit.Read(u.home, c.file) == c.text, true)
	}
}

func TestALongNameIsRefusedWithTheLimit(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obliging())
	for _, command := range []string{"profile create", "webhook subscribe", "api keys create"} {
		r := u.run(append(strings.Fields(command), letters(65))...)
		testkit.Contains(t, r.stderr, "up to 64")
		testkit.Equal(t, r.code != 0, true)
	}
}

func TestAJobGetsTheEndsOfLongOutputs(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(text("Done.")))
	testkit.Write(t, u.home, "scripts/count.sh", "seq 100000 110000")
	u.jobs(overdue("count", `"script": "count.sh", "no_agent": true`), overdue("sum", `"script": "count.sh", "prompt": "Sum up.", "context_from": ["count"]`))
	u.ok("cron", "run", "count")
	u.ok("cron", "run", "sum")
	own, other, _ := strings.Cut(u.lastRequest().Last().Text, "<last-output")
	testkit.Contains(t, own, "100000\n", "102000\n", "110000\n")
	testkit.Lacks(t, own, "105000\n")
	testkit.Contains(t, other, "100000\n", "110000\n")
	testkit.Lacks(t, other, "101000\n")
}
