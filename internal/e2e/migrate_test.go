//go:build unix

package e2e

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/hermes"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/sqlite"
	"github.com/talaria/talaria/internal/testkit"
)

const hermesSessions = `PRAGMA journal_mode = WAL;
CREATE TABLE sessions (id TEXT PRIMARY KEY, source TEXT, model TEXT, parent_session_id TEXT, started_at REAL, ended_at REAL, end_reason TEXT, title TEXT, input_tokens INT, added_later TEXT);
CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id TEXT, role TEXT, content TEXT, tool_call_id TEXT, tool_calls TEXT, timestamp REAL, reasoning TEXT, reasoning_details TEXT);
INSERT INTO sessions (id, source, model, parent_session_id, started_at, ended_at, end_reason, title, input_tokens) VALUES
	('first', 'cli', 'm', NULL, 100, 200, 'compression', 'Oven', 1000), ('helper', 'cli', 'm', 'first', 150, 160, NULL, NULL, 0),
	('second', 'cli', 'm', 'first', 200, 300, 'compression', 'Oven #2', 0), ('third', 'cli', 'm', 'second', 300, NULL, NULL, 'Oven #3', 0),
	('empty', 'telegram', NULL, 'pruned', 400, NULL, NULL, NULL, NULL), ('../odd', 'cli', 'm', NULL, 500, NULL, NULL, NULL, 0), ('messy', 'cli', 'm', NULL, 600, NULL, NULL, NULL, 0);
INSERT INTO messages (session_id, role, content, tool_call_id, tool_calls, timestamp, reasoning, reasoning_details) VALUES
	('first', 'user', 'the kestrel renovation', NULL, NULL, 101, NULL, NULL),
	('first', 'assistant', 'Yes.', NULL, NULL, 102, 'A thought.', '[{"type":"thinking","signature":"theirs"}]'),
	('helper', 'assistant', 'It begins with a reply.', NULL, NULL, 151, NULL, NULL),
	('second', 'user', 'unanswered', NULL, NULL, 201, NULL, NULL),
	('third', 'user', char(0) || 'json:[{"type":"text","text":"the tip, 面包展览会"},{"type":"image_url","image_url":{"url":"https://example.org/a.png"}}]', NULL, NULL, 301, NULL, NULL),
	('../odd', 'user', 'odd', NULL, NULL, 501, NULL, NULL),
	('messy', 'session_meta', NULL, NULL, NULL, 601, NULL, NULL), ('messy', 'user', 'one', NULL, NULL, 601, NULL, NULL), ('messy', 'user', NULL, NULL, NULL, 601, NULL, NULL),
	('messy', 'assistant', NULL, NULL, '[{"name":"bare","arguments":"{"},{"name":"web.search","arguments":"{}"}]', 602, NULL, NULL),
	('messy', 'tool', 'first result', 'x', NULL, 603, NULL, NULL), ('messy', 'tool', 'second result', NULL, NULL, 603, NULL, NULL),
	('messy', 'tool', 'an orphan', 'gone', NULL, 603, NULL, NULL),
	('messy', 'assistant', '', NULL, '[{"id":"a","function":{"name":"terminal","arguments":"{\"command\":\"echo > repeated\"}"}},{"id":"a","function":{"name":"terminal","arguments":"{}"}}]', 604, NULL, NULL);`

// hermesHome is a messy home of a Hermes that is still running.
func hermesHome(u *user) (string, *sql.DB) {
	home := testkit.Write(u.t, filepath.Join(filepath.Dir(u.home), ".hermes"),
		"config.yaml", "\uFEFFmodel:\r\n  default: theirs # mine\r\ntimezone: Europe/Berlin\r\nagent:\r\n  max_turns: lots\r\n  api_max_retries: 0\r\nmemory: {provider: mem0}\r\n",
		".env", "TOKEN='a b'\r\nSHARED=theirs\r\n", "mem0.json", `{"user_id": "marta"}`, "SOUL.md", "You are Wren.\r\n",
		"auth.json", `{"providers": {"nous": {}}, "credential_pool": {"groq": [{"auth_type": "api_key", "source": "manual", "access_token": "gsk-a-long-enough-key"}]}}`,
		"memories/MEMORY.md", "One.\r\n§\r\nTwo.", "memories/user.md", "Marta.", "skills/food/bake/SKILL.md", skillText("bake", "Steps."), "skills/food/bake/references/a.md", "More.",
		"skills/.usage.json", `{"bake": {"created_by": "agent"}}`, "scripts/a.sh", "true", "plugins/p/plugin.yaml", "",
		"cron/jobs.json", "{\"jobs\": [{\"id\": \"j\", \"prompt\": \"a raw\ttab\", \"origin\": {\"chat_id\": 1234567890123456789}}]}",
		"pairing/telegram-approved.json", `{"1001": {"user_name": "m"}}`, "profiles/bare/.keep", "", "profiles/work/memories/MEMORY.md", "At work.")
	db := sqlite.Open(filepath.Join(home, "state.db"))
	u.t.Cleanup(func() { testkit.OK(u.t, db.Close()) })
	_, err := db.ExecContext(u.t.Context(), hermesSessions)
	testkit.OK(u.t, err)
	return home, db
}

// snapshot has another process read the files, which keeps this one's locks.
func snapshot(t *testing.T, dir string) string {
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `find "$0" | sort; find "$0" -type f -exec cksum {} + | sort`, dir).Output()
	testkit.OK(t, err)
	return string(out)
}

func migrated(u *user, args ...string) map[string][3]int {
	counts := map[string][3]int{}
	for _, r := range parsed[[]hermes.Row](u, append([]string{"hermes", "migrate", "--yes"}, args...)...) {
		counts[r.Profile+" "+r.What] = [3]int{r.Came, r.There, r.Left}
	}
	return counts
}

func TestMessyHermesHomeMigratesAndEverySessionResumes(t *testing.T) {
	eachFormat(t, func(t *testing.T, format string) {
		u := newUser(t, format, echo)
		source, db := hermesHome(u)
		testkit.Write(t, u.home, ".env", "SHARED=ours\n", "memories/MEMORY.md", "Ours.\n§\nOne.")
		before, ours := snapshot(t, source), snapshot(t, u.home)
		planned := migrated(u, "--dry-run")
		testkit.Equal(t, snapshot(t, u.home), ours)
		testkit.Contains(t, u.fails(2, "hermes", "migrate"), "--yes")

		counts := migrated(u)
		testkit.Equal(t, counts, planned)
		testkit.Equal(t, counts, map[string][3]int{
			"default settings": {3, 0, 2}, "default variables": {2, 0, 1}, "default stored keys": {1, 0, 1}, "default soul": {1, 0, 0},
			"default memory entries": {1, 1, 0}, "default user entries": {1, 0, 0}, "default skills": {1, 0, 0}, "default scripts": {1, 0, 0},
			"default cron jobs": {1, 0, 0}, "default pairings": {1, 0, 0}, "default sessions": {7, 0, 0}, "default messages": {13, 0, 1},
			"default other": {0, 0, 1}, "default profiles": {2, 0, 0}, "work memory entries": {1, 0, 0},
		})
		for what, again := range migrated(u) {
			testkit.Equal(t, fmt.Sprint(what, again[0]), fmt.Sprint(what, 0))
		}
		testkit.Equal(t, snapshot(t, source), before)
		testkit.Equal(t, testkit.Read(u.home, ".env"), "SHARED=ours\nTOKEN='a b'\nMEM0_USER_ID=\"marta\"\n")
		testkit.Contains(t, testkit.Read(u.home, "cron/jobs.json"), `a raw\ttab`, "1234567890123456789")
		testkit.Contains(t, u.ok("skills", "list")+u.ok("profile", "list")+u.ok("sessions", "show", "first", "--json"), " agent ", "bare", "A thought.", `"next":"second"`)
		testkit.Contains(t, u.ok("sessions", "search", "orphan OR 面包"), "messy", "third")

		_, err := db.ExecContext(t.Context(), "INSERT INTO messages (session_id, role, content, timestamp) VALUES ('third', 'assistant', 'Said later.', 302)")
		testkit.OK(t, err)
		testkit.Equal(t, migrated(u)["default sessions"], [3]int{1, 6, 0})
		u.ok("-r", "first", "-z", "go on")
		testkit.Contains(t, said(u.lastRequest()), "the tip", "Said later.")
		testkit.Contains(t, u.lastRequest().System, "You are Wren.", "Two.", "- bake:", u.work)
		u.ok("-r", "first", "--at", "3", "-z", "from the start")
		testkit.Lacks(t, string(u.lastRequest().Body), "theirs")
		for _, s := range parsed[[]talaria.Session](u, "sessions", "list") {
			testkit.Equal(t, u.ok("-r", s.ID, "-z", "resumed"), "echo resumed\n")
			if s.ID == "messy" {
				testkit.Contains(t, strings.Join(u.lastRequest().Results(), "|"), "first result|second result|Interrupted")
			}
		}
		testkit.Equal(t, testkit.Read(u.work, "repeated"), "")
		testkit.Equal(t, migrated(u)["default sessions"], [3]int{0, 7, 0})
	})
}

func TestMigrationOverwritesOnlyWhenAskedAndKeepsOurs(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	source, _ := hermesHome(u)
	testkit.Write(t, u.home, "SOUL.md", "Our soul.", "skills/bake/SKILL.md", skillText("bake", "Our steps."))
	testkit.Contains(t, u.ok("hermes", "migrate", "-y"), "--overwrite replaces it): SOUL.md", "skills/bake", "agent.max_turns must be", "auth add nous", "stays in Hermes: plugins")
	testkit.Equal(t, testkit.Read(u.home, "SOUL.md"), "Our soul.")
	testkit.Contains(t, u.ok("skills", "list"), " user ")
	u.ok("hermes", "migrate", "-y", "--overwrite")
	testkit.Contains(t, testkit.Read(u.home, "SOUL.md")+testkit.Read(u.home, "skills/bake/references/a.md")+testkit.Read(u.home, "config.yaml"), "Wren", "More.", "theirs")
	testkit.Equal(t, holding(t, filepath.Join(u.home, "backups"), "our s"), []string{"SOUL.md", "SKILL.md"})

	testkit.Write(t, source, "profiles/work/state.db", "not a database")
	r := u.run("hermes", "migrate", "-y")
	testkit.Contains(t, fmt.Sprint(r.code, r.stdout), "1PROFILE", "work, sessions: file is not a database")
	testkit.Contains(t, u.fails(1, "hermes", "migrate", "-y", "--source", u.work), "not a Hermes home")
	testkit.Contains(t, u.fails(1, "hermes", "migrate", "-y", "--source", u.home), "overlap")

	u.pipe(`{"id": "exported", "source": "cli", "messages": [{"role": "user", "content": [{"type": "text", "text": "from an export"}]}]}`, "sessions", "import", "-")
	testkit.Contains(t, u.ok("sessions", "show", "exported"), "user: from an export")
}

func TestWhatHermesAddsToAResumedSessionComesAsABranch(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	_, db := hermesHome(u)
	migrated(u)
	u.ok("-r", "third", "-z", "said here")
	for _, word := range []string{"quince", "medlar"} { // older than what was said here
		_, err := db.ExecContext(t.Context(), "INSERT INTO messages (session_id, role, content, timestamp) VALUES ('third', 'user', $1, 302)", word)
		testkit.OK(t, err)
		planned := migrated(u, "--dry-run")
		testkit.Equal(t, migrated(u), planned)
		testkit.Equal(t, planned["default messages"][0], 1)
		testkit.Contains(t, u.ok("sessions", "search", word), "third_")
	}
	testkit.Equal(t, migrated(u)["default sessions"], [3]int{0, 7, 0})
	testkit.Equal(t, u.scalar("SELECT count(*) FROM sessions WHERE parent = 'third'"), "1")
	testkit.Contains(t, u.ok("sessions", "show", "third"), "said here")
}

func TestSecondMigrationBringsWhatIsNewAndNothingThatWasRemoved(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	source, _ := hermesHome(u)
	testkit.Write(t, source, "memories/user.md", "- tea\n- Oslo")
	config := testkit.Read(u.home, "config.yaml")
	migrated(u)
	u.ok("sessions", "delete", "messy", "--yes")
	u.ok("profile", "delete", "work", "--yes")
	for name := range strings.FieldsSeq("skills/food scripts cron platforms auth.json SOUL.md .env") {
		testkit.OK(t, os.RemoveAll(filepath.Join(u.home, name)))
	}
	testkit.Write(t, u.home, "config.yaml", config, "memories/MEMORY.md", "Two, corrected.", "memories/USER.md", "- tea")
	for what, again := range migrated(u) {
		testkit.Equal(t, fmt.Sprint(what, again[0]), fmt.Sprint(what, 0))
	}
	testkit.Equal(t, testkit.Read(u.home, "config.yaml")+testkit.Read(u.home, ".env"), config)

	testkit.Write(t, source, "memories/MEMORY.md", "One.\n§\nTwo.\n§\nThree.", "memories/user.md", "- tea\n- Oslo\n- cats\n§\nVisits:\n- Oslo", ".env", "TOKEN='a b'\nNEW=1",
		"config.yaml", "agent: {api_max_retries: 0, max_turns: 7}")
	testkit.Contains(t, u.ok("hermes", "migrate", "-y"), "not brought again", "messy", "skills/food/bake", "agent.api_max_retries")
	testkit.Equal(t, testkit.Read(u.home, "memories/MEMORY.md")+testkit.Read(u.home, "memories/USER.md")+testkit.Read(u.home, ".env"),
		"Two, corrected.\n§\nThree.\n- tea\n§\n- cats\n§\nVisits:\n- Oslo\nNEW=1\n")
	testkit.Contains(t, testkit.Read(u.home, "config.yaml"), "max_turns: 7")
	testkit.Lacks(t, testkit.Read(u.home, "config.yaml")+testkit.Read(u.home, "migrated.json"), "api_max_retries: 0", "Oslo", "a b")

	testkit.Write(t, u.home, "migrated.json", `{"version": 99}`)
	testkit.Contains(t, u.run("hermes", "migrate", "-y").stdout, "update Talaria")
	testkit.OK(t, os.Remove(filepath.Join(u.home, "migrated.json")))
	testkit.Equal(t, migrated(u)["default skills"], [3]int{1, 0, 0})
}

func TestMigrationNamesAllThatItLeavesAndKeepsKeysPrivate(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	source, _ := hermesHome(u)
	testkit.Write(t, source, ".env", "A=1\nsecret junk\nB=\"open\nC=3\n", "notes.txt", "Mine.", "config.yaml", "display: {personality: kawaii}\nmemory: {provider: mem0}")
	for _, link := range []string{"skills/gone", "skills/food/bake/gone"} {
		testkit.OK(t, os.Symlink("nowhere", filepath.Join(source, link)))
	}
	env := filepath.Join(testkit.Write(t, u.home, ".env", ""), ".env")
	testkit.OK(t, os.Chmod(env, 0o644))
	r := u.run("hermes", "migrate", "-y")
	testkit.Contains(t, r.stdout, source+"/.env, line 2", source+"/.env, line 3", "notes.txt", "nowhere: skills/food/bake/gone, skills/gone", `no personality "kawaii"`, "model: messy")
	testkit.Lacks(t, r.stdout+r.stderr, "junk", "default: settings")
	testkit.Equal(t, testkit.Read(env), "A=1\nC=3\nMEM0_USER_ID=\"marta\"\n")
	info, err := os.Stat(env)
	testkit.OK(t, err)
	testkit.Equal(t, info.Mode().Perm(), 0o600)

	testkit.Write(t, source, "config.yaml", "a: [")
	testkit.Contains(t, u.run("hermes", "migrate", "-y").stdout, source+"/config.yaml: ")
}

func TestJobThatChangedInHermesIsAConflictAndOneThatOnlyRanIsNot(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	source := filepath.Join(filepath.Dir(u.home), ".hermes")
	job := func(fields string, args ...string) [3]int {
		testkit.Write(t, source, "SOUL.md", "Wren.", "cron/jobs.json", `[{"id": "j", `+fields+`}]`)
		return migrated(u, args...)["default cron jobs"]
	}
	job(`"prompt": "old", "repeat": {"completed": 0}`)
	testkit.Equal(t, job(`"prompt": "old", "repeat": {"completed": 1}, "last_status": "ok"`), [3]int{0, 1, 0})
	testkit.Equal(t, job(`"prompt": "new"`), [3]int{0, 0, 1})
	testkit.Equal(t, job(`"prompt": "new"`, "--overwrite"), [3]int{1, 0, 0})
	testkit.Contains(t, testkit.Read(u.home, "cron/jobs.json"), `"new"`)
}
