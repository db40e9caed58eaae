//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

func TestAMemoryASkillAndAJobMadeOnOneNodeAreUsedOnAnother(t *testing.T) {
	t.Parallel()
	laptop := newUser(t, llmtest.Chat, obedient).onPostgres("") // it runs no gateway
	server := laptop.nodes(1)[0]
	laptop.ok("-z", order("memory", "action", "add", "target", "user", "content", "Prefers tabs.")+
		order("skill_manage", "action", "create", "name", "deploy", "content", skillText("deploy", "Ship it by boat.")))
	view := server.begin(order("skill_view", "name", "deploy") + order("memory", "action", "add", "target", "user", "content", "Lives in Oslo."))
	server.reaches(view, "completed")
	testkit.Contains(t, laptop.lastRequest().System+said(laptop.lastRequest()), "Prefers tabs.", "Ship it by boat.")
	testkit.Contains(t, laptop.prompt(), "Prefers tabs.", "Lives in Oslo.")

	testkit.Write(t, server.home, "skills/by-hand/SKILL.md", skillText("by-hand", "Typed."))
	testkit.Eventually(t, "the edit by hand", func() bool { return strings.Contains(laptop.ok("skills", "list"), "by-hand") })

	testkit.Write(t, laptop.home, "scripts/where.sh", `echo "ran on $HOME"`)
	laptop.ok("cron", "create", "1s", "--name", "where", "--script", "where.sh", "--no-agent")
	testkit.Eventually(t, "the job's run", func() bool {
		outputs, _ := filepath.Glob(server.home + "/cron/output/*/*.md")
		return outputs != nil
	})
	server.signal(syscall.SIGTERM)
	server.daemon.wait()
	laptop.ok("cron", "create", "1h", "go on", "--name", "next", "--context-from", "where")
	laptop.ok("cron", "run", "next")
	testkit.Contains(t, said(laptop.lastRequest()), "ran on "+strings.TrimSuffix(server.home, "/.talaria"))
}

func TestASavedOutputIsReadOnAnotherNode(t *testing.T) {
	t.Parallel()
	first := newUser(t, llmtest.Chat, obliging()).onPostgres("")
	first.ok("-z", "run seq 100000")
	saved, _ := filepath.Glob(first.home + "/scratch/*/output-*")
	testkit.Equal(t, len(saved), 1)
	second := first.node()
	there := strings.Replace(saved[0], first.home, second.home, 1)
	second.ok("-r", first.latest(), "-z", "hello")
	testkit.Contains(t, second.ok("-r", first.latest(), "-z", "call "+order("read_file", "path", there, "offset", 54321, "limit", 2)), "54322")
}

func TestAFileIsSentByAnotherNodeThanTheOneThatSealedIt(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	w.onPostgres("").nodes(1)
	testkit.Write(t, w.work, "report.txt", "figures")
	w.ok("send", "--to", "telegram:"+w.Direct(1).Chat, "MEDIA:"+w.work+"/report.txt")
	testkit.Equal(t, string(w.hears(w.Direct(1), "report.txt").File.Data), "figures")
}
