//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

func TestNothingOfOneProfileReachesAnother(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obedient)
	u.ok("profile", "create", "work", "--clone")
	homes := map[string]string{"default": u.home, "work": filepath.Join(u.home, "profiles/work")}
	for name, home := range homes {
		mark := name + "mark"
		testkit.Write(t, home, "soul.md", mark+" soul", ".env", "TOKEN="+mark)
		u.ok("-p", name, "-z", order("memory", "action", "add", "content", mark+" fact")+order("skill_manage", "action", "create", "name", mark, "content", skillText(mark, "Steps.")))
	}
	for own, other := range map[string]string{"default": "work", "work": "default"} {
		testkit.Contains(t, u.prompt("-p", own), own+"mark soul", own+"mark fact", "- "+own+"mark:")
		seen := u.lastRequest().System + u.ok("-p", own, "sessions", "search", "mark") + u.ok("-p", own, "memory", "log")
		u.ok("-p", own, "--yolo", "-z", order("session_search", "query", "mark")+order("memory", "action", "search", "content", "fact")+order("skills_list")+
			order("read_file", "path", homes[other]+"/memories/MEMORY.md")+order("read_file", "path", homes[other]+"/.env")+
			order("search_files", "pattern", "mark", "path", filepath.Dir(u.home))+order("terminal", "command", "env"))
		seen += strings.Join(u.lastRequest().Results(), "\n")
		testkit.Contains(t, seen, "is Talaria's own", "TALARIA_PROFILE="+own)
		testkit.Lacks(t, seen, other+"mark")
	}
}

func TestProfilesAreClonedMovedAndRemoved(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obedient)
	testkit.Write(t, u.home, ".env", "TOKEN=secret\nMEM0_USER_ID=me\n", "skills/a/SKILL.md", "Steps.")
	u.ok("-z", order("memory", "action", "add", "content", "A fact."))
	u.ok("profile", "create", "light", "--clone")
	u.ok("profile", "create", "Full", "--clone-all")
	testkit.Equal(t, testkit.Read(u.home, "profiles/light/.env")+testkit.Read(u.home, "profiles/light/memories/MEMORY.md"), "TOKEN=secret\nMEM0_USER_ID=\n")
	u.ok("profile", "use", "full")
	u.ok("profile", "rename", "full", "whole")
	testkit.Contains(t, u.ok("profile"), "* whole", "  light")
	testkit.Contains(t, u.ok("profile", "show"), "profiles/whole", "1 of its own")

	u.ok("profile", "export", "whole")
	testkit.Contains(t, u.fails(2, "profile", "delete", "whole"), "--yes")
	u.ok("profile", "delete", "whole", "-y")
	testkit.Contains(t, u.ok("profile"), "* default")
	u.ok("profile", "import", "whole.tar.gz", "--name", "back")
	testkit.Contains(t, u.prompt("-p", "back"), "A fact.")
	testkit.Contains(t, u.ok("-p", "back", "sessions", "stats"), "2 sessions")
	testkit.Equal(t, testkit.Read(u.home, "profiles/back/.env"), "")

	for want, args := range map[string][]string{
		"no profile": {"-p", "missing", "-z", "hi"}, "cannot name": {"profile", "create", "../x"}, "already": {"profile", "rename", "light", "back"},
		"cannot be renamed or deleted": {"profile", "delete", "default", "-y"},
	} {
		testkit.Contains(t, u.fails(1, args...), want)
	}
}

func TestExportWarnsOfAKeyInTheSettings(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	testkit.Equal(t, u.run("profile", "export", "default", "-o", "clean.zip").stderr, "")
	u.configure("  api_key: sk-inline\ncustom_providers:\n  - {name: a, api_key: sk-listed}\n  - {name: b, api_key: '${KEY}'}")
	warning := u.run("profile", "export", "default").stderr
	testkit.Contains(t, warning, "model.api_key", "custom_providers.0.api_key")
	testkit.Lacks(t, warning, "sk-", "custom_providers.1")
}
