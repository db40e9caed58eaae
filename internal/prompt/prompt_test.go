package prompt

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func build(t *testing.T, home, dir string) string {
	system, err := Build(Layers{
		Home: home, Dir: dir, Source: "cli", Model: "openai/gpt-5", Tools: []string{"todo"}, FileLimit: 1000, Memory: "MEMORY", Skills: "SKILLS",
	}, func(text string) { t.Error(text) })
	testkit.OK(t, err)
	return system.String()
}

func TestLayersComeInOrder(t *testing.T) {
	rest := build(t, testkit.Write(t, t.TempDir(), "SOUL.md", "SOUL"), testkit.Write(t, t.TempDir(), "AGENTS.md", "PROJECT"))
	testkit.Equal(t, rest[:6], "SOUL\n\n")
	for _, layer := range []string{"# How to work", "apply_patch", "user's terminal", "SKILLS", "MEMORY", "PROJECT", "Workspace:"} {
		testkit.Contains(t, rest, layer)
		_, rest, _ = strings.Cut(rest, layer)
	}
}

func TestSoulIsSeededAndNeverOverwritten(t *testing.T) {
	home := t.TempDir()
	testkit.Contains(t, build(t, home, t.TempDir()), "You are Talaria")
	testkit.Contains(t, testkit.Read(home, "SOUL.md"), "You are Talaria")
	testkit.Write(t, home, "SOUL.md", "\ufeff \r\n")
	testkit.Contains(t, build(t, home, t.TempDir()), "You are Talaria")
	testkit.Equal(t, testkit.Read(home, "SOUL.md"), "\ufeff \r\n")
}

func TestOnlyTheBestKindOfProjectFileIsLoaded(t *testing.T) {
	names := []string{".hermes.md", "HERMES.md", "AGENTS.md", "CLAUDE.md", ".cursorrules"}
	dir := testkit.Write(t, t.TempDir(), ".cursor/rules/a.mdc", "from mdc")
	for _, name := range names {
		testkit.Write(t, dir, name, "from "+name)
	}
	for i, name := range names {
		system := build(t, t.TempDir(), dir)
		testkit.Contains(t, system, "from "+name)
		testkit.Equal(t, strings.Count(system, "\nfrom "), 1+i/4)
		testkit.OK(t, os.Remove(filepath.Join(dir, name)))
	}
}

func TestProjectFilesReachUpToTheRepositoryAndNoFurther(t *testing.T) {
	outer := testkit.Write(t, t.TempDir(), "AGENTS.md", "outside", "repo/.git/HEAD", "",
		"repo/AGENTS.md", "head"+strings.Repeat("é", 5000)+"tail", "repo/sub/AGENTS.md", "inner", "repo/sub/node_modules/x/AGENTS.md", "foreign")
	system := build(t, t.TempDir(), filepath.Join(outer, "repo", "sub"))
	testkit.Contains(t, system, "headé", "Shortened", "étail\n\n## AGENTS.md\ninner")
	testkit.Lacks(t, system, "outside")

	files, _ := Nested(filepath.Join(outer, "repo"), filepath.Join(outer, "repo/sub/node_modules/x/y.js"), func(string) bool { return false }, nil)
	testkit.Equal(t, files, []string{filepath.Join(outer, "repo/sub/AGENTS.md")})
}

func TestLinkCannotPullAnOutsideFileIntoThePrompt(t *testing.T) {
	outer := testkit.Write(t, t.TempDir(), "private", "hunter2", "repo/CLAUDE.md", "ours")
	if err := os.Symlink("../private", filepath.Join(outer, "repo/AGENTS.md")); err != nil {
		t.Skip("needs symbolic links:", err)
	}
	system := build(t, t.TempDir(), filepath.Join(outer, "repo"))
	testkit.Contains(t, system, "ours")
	testkit.Lacks(t, system, "hunter2")
}

func TestLongInstructionsKeepTheirEndsAndVastOnesAreNotRead(t *testing.T) {
	long := "head" + strings.Repeat("é", nestedLimit) + "tail"
	dir := testkit.Write(t, t.TempDir(), "SOUL.md", long, "long/AGENTS.md", long)
	testkit.Contains(t, build(t, dir, dir), "headé", "Shortened", "étail")
	nested := func(folder string) string {
		_, notes := Nested(dir, filepath.Join(dir, folder), func(string) bool { return false }, nil)
		return strings.Join(notes, "")
	}
	testkit.Contains(t, nested("long"), "headé", "Shortened", "étail")

	vast := filepath.Dir(testkit.Hollow(t, dir, "vast/AGENTS.md", maxFileBytes+1))
	testkit.Equal(t, nested("vast"), "")
	_, err := Build(Layers{Home: dir, Dir: vast, FileLimit: 1000}, nil)
	testkit.Fails(t, err, "AGENTS.md", "limit of 8 MiB")
}
