//go:build unix

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

func TestHomeMovesToPostgreSQLAndItsCommandsFollow(t *testing.T) {
	t.Parallel()
	const password = "not-checked-here"
	u, url := newUser(t, llmtest.Chat, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "noted"} }), database(t)
	both := func(args ...string) string {
		r := u.run(args...)
		testkit.Lacks(t, r.stdout+r.stderr, password)
		return r.stdout + r.stderr
	}
	u.ok("config", "set", "database.url", "")
	u.ok("chat", "-q", "the kestrel flies")
	u.ok("profile", "create", "work", "--clone")
	testkit.Contains(t, both("db", "migrate-to", "postgres://me:"+password+"@[::"), "not the address of a database")
	testkit.Contains(t, both("db", "migrate-to", url), "sessions              1", "Moved to PostgreSQL", "talaria -p work db migrate-to URL")
	testkit.Contains(t, both("db", "migrate-to", url, "--json"), `{"table":"sessions","rows":1}`, `"profiles_left":["work"]`)
	testkit.Contains(t, both("db", "migrate-to", database(t)), "another database.url")
	testkit.Contains(t, testkit.Read(u.home, "config.yaml"), "${TALARIA_DATABASE_URL}")

	u.ok("chat", "-c", "-q", "is it "+password+"?")
	testkit.Contains(t, said(u.lastRequest()), "the kestrel flies", "[secret:")
	testkit.Lacks(t, said(u.lastRequest()), password)
	testkit.Contains(t, both("config", "show"), "database.url: ****")
	testkit.Contains(t, both("doctor"), "✓ Database    PostgreSQL at")
	testkit.Contains(t, both("status"), "Database  PostgreSQL at")
	testkit.Contains(t, both("sessions", "repair"), "is on PostgreSQL")
	testkit.Contains(t, both("backup", "-o", filepath.Join(u.work, "b.zip")), "Saved", "pg_dump")

	testkit.Contains(t, both("profile", "create", "team", "--clone"), "_team), which has no sessions")
	u.ok("-p", "team", "chat", "-q", "hello")
	testkit.Contains(t, both("profile", "rename", "team", "crew"), "nothing was renamed")
	testkit.Contains(t, both("profile", "export", "team"), "Wrote", "pg_dump")
	testkit.Contains(t, both("profile", "delete", "team", "-y"), "PostgreSQL stays")
	testkit.Contains(t, both("profile", "create", "team", "--clone"), "has sessions already")
}
