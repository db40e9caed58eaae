package talaria_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

const module = "github.com/talaria/talaria"

// rings lists the packages from the centre out. A package may import those of an
// inner ring, and those below its own entry.
var rings = []string{
	"core internal/paths internal/termtext internal/sqlite internal/scan internal/guard internal/secrets internal/fuzzy internal/keyed internal/resident internal/codepage internal/shallow internal/cond",
	"internal/session internal/postgres internal/textfile internal/clip internal/spend internal/search internal/markdown",
	"internal/engine internal/config internal/logs internal/images internal/prompt internal/testkit internal/summary internal/ignore internal/sandbox internal/service internal/schedule internal/update",
	"internal/store internal/pgtest",
	"internal/queue internal/backend internal/channel internal/risk internal/checkpoint",
	"internal/policy internal/llm internal/tools internal/archive internal/journal internal/refs internal/clipboard internal/worktree",
	"internal/auth internal/catalog internal/memory internal/skills internal/post internal/pairing internal/mcp internal/hooks internal/agents",
	"internal/provider internal/cron internal/board internal/plugins",
	"internal/settings",
	"internal/profile internal/hermes",
	".",
	"internal/command",
	"internal/front",
	"cmd addons bench examples internal/e2e internal/reference",
}

// only narrows that further for the packages that must stay pure.
var only = map[string]string{
	"core":             "",
	"internal/session": "core",
	"internal/engine":  "core internal/session internal/clip internal/paths",
}

func ringOf(t *testing.T, pkg string) (ring int, entry string) {
	for ring, entries := range rings {
		for entry := range strings.FieldsSeq(entries) {
			if pkg == entry || strings.HasPrefix(pkg, entry+"/") {
				return ring, entry
			}
		}
	}
	t.Fatalf("give %s a place in rings", pkg)
	return 0, ""
}

func TestImportsPointInward(t *testing.T) {
	testkit.OK(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		testkit.OK(t, err)
		pkg := filepath.ToSlash(filepath.Dir(path))
		ring, entry := ringOf(t, pkg)
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			rest, ours := strings.CutPrefix(imported, module)
			host, _, _ := strings.Cut(imported, "/")
			target := filepath.ToSlash(filepath.Clean("./" + rest))
			if allowed, pure := only[pkg]; pure && strings.Contains(host, ".") && !strings.Contains(" "+allowed+" ", " "+target+" ") {
				t.Errorf("%s imports %s, and may import only the standard library and [%s]", path, imported, allowed)
			}
			if !ours {
				continue
			}
			if targetRing, targetEntry := ringOf(t, target); targetRing >= ring && targetEntry != entry {
				t.Errorf("%s imports %s, which is not further in", path, target)
			}
		}
		return nil
	}))
}
