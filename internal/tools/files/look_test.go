package files

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestReadPagesThroughLinesAndLongLines(t *testing.T) {
	b := bench(t, "f", "\ufeffone\r\ntwo\r\nthree", "long", strings.Repeat("é", 1500)+"end\n", "many", strings.Repeat("0123456789\n", 1000),
		"empty", "", "blob", "\x00\x01", "latin", "caf\xe9")
	testkit.Equal(t, b.Call("read_file", "path", "f"), "1|one\n2|two\n3|three")
	testkit.Equal(t, b.Call("read_file", "path", "f", "offset", 2, "limit", 1), "2|two\n[Lines 2-2 of 3. Go on with offset=3.]")
	testkit.Equal(t, b.Call("read_file", "path", "latin"), "1|café")
	testkit.Contains(t, b.Call("read_file", "path", "empty"), "empty")
	testkit.Contains(t, b.Call("read_file", "path", "long"), "é [1003 more bytes: read_file offset=1 column=2001]")
	testkit.Equal(t, b.Call("read_file", "path", "long", "column", 2999), "1|éend")
	testkit.Contains(t, b.Fail("read_file", "path", "f", "offset", 9), "only 3 lines")
	testkit.Contains(t, b.Fail("read_file", "path", "blob"), "binary")
	testkit.Contains(t, b.Fail("read_file", "path", "."), "search_files")

	b.Budget = 1000
	page := b.Call("read_file", "path", "many")
	testkit.Equal(t, len(page) <= 1000, true)
	testkit.Contains(t, page, "of 1000. Go on")
}

func TestSearch(t *testing.T) {
	b := bench(t, "a.go", "one\r\nhit 1\r\ntwo\r\nthree\r\nhit 2\r\n", "src/b.ts", "hit 3\n", "src/blob", "hit\x00", ".git/config", "hit",
		".gitignore", "build/\n", "build/c.go", "hit 4\n")
	search := func(pairs ...any) string {
		return b.Call("search_files", append([]any{"pattern", `hit \d$`}, pairs...)...)
	}
	testkit.Equal(t, search(), "a.go:2:hit 1\na.go:5:hit 2\nsrc/b.ts:1:hit 3")
	testkit.Equal(t, search("file_glob", "*.go", "context", 1), "a.go-1-one\na.go:2:hit 1\na.go-3-two\na.go-4-three\na.go:5:hit 2")
	testkit.Equal(t, search("offset", 1, "limit", 1), "a.go:5:hit 2\n[There are more. Go on with offset=2, or narrow the search.]")
	testkit.Equal(t, search("output_mode", "count"), "a.go:2\nsrc/b.ts:1")
	testkit.Equal(t, search("output_mode", "files_only", "path", "build"), "build/c.go")
	testkit.Equal(t, search("target", "files", "pattern", "src/*.{ts,tsx}"), "src/b.ts")
	testkit.Equal(t, search("target", "files", "pattern", "blo"), "src/blob")
	testkit.Equal(t, search("pattern", "absent"), "No matches.")
	testkit.Contains(t, b.Fail("search_files", "pattern", "f("), "escape")
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	git := testkit.Need(t, "git")
	b := bench(t,
		".gitignore", "\ufeff*.log\r\n!keep.log\r\n/root-only\r\nbuild/\r\ndocs/**/*.tmp\r\nall/**\r\n!all/but\r\n\\#hash\r\n# comment\r\n{a,b}\r\n"+
			"trailing   \r\nsub/one/*.x\r\n**/deep/file\r\n[0-9].n\r\n[!a].m\r\nclosed/\r\n!closed/inner\r\n",
		"sub/.gitignore", "!*.log\n/local\n")
	for name := range strings.FieldsSeq(`x.log keep.log sub/x.log root-only sub/root-only build/x sub/build docs/a.tmp docs/b/c/a.tmp all/x all/but
		#hash {a,b} a trailing sub/one/a.x sub/one/two/a.x deep/file sub/deep/file 1.n a.n a.m b.m closed/inner local sub/local sub/one/local excluded`) {
		testkit.Write(t, b.Dir, name, "")
	}
	run := func(dir string, args ...string) []string {
		cmd := exec.CommandContext(t.Context(), git, args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + b.Scratch, "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		testkit.OK(t, err)
		return strings.Fields(string(out))
	}
	run(b.Dir, "init", "-q")
	testkit.Write(t, b.Dir, ".git/info/exclude", "excluded\n")
	for _, b.Dir = range []string{b.Dir, b.Dir + "/sub"} {
		ours := strings.Fields(b.Call("search_files", "target", "files", "pattern", "*"))
		slices.Sort(ours)
		testkit.Equal(t, ours, run(b.Dir, "ls-files", "--others", "--exclude-standard"))
	}
}
