package files

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/testkit"
)

func bench(t testing.TB, files ...string) *testkit.Bench {
	b := testkit.NewBench(t, Place{
		Files: func(context.Context, core.Invocation, string) backend.Files { return local.Files{} },
		Hidden: func(context.Context, core.Invocation) func(string, fs.FileInfo) bool {
			return func(string, fs.FileInfo) bool { return false }
		},
	}.Tools()...)
	testkit.Write(t, b.Dir, files...)
	return b
}

// D17
func TestPatchIsTolerantOfWhatItIsGivenAndExactAboutWhatItLeaves(t *testing.T) {
	for name, c := range map[string][4]string{
		"part of a line":   {"a = f(1) + 2\n", "f(1)", "g(1)", "a = g(1) + 2\n"},
		"deletion":         {"a\nb\nc", "b\n", "", "a\nc"},
		"CRLF":             {"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"},
		"mixed endings":    {"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "x\nb\nc\n", "x\r\nb\nc\r\nd\n"},
		"BOM":              {"\ufeffa\n", "a", "é", "\ufeffé\n"},
		"Latin-1":          {"caf\xe9 \x81\nth\xe9\n", "thé", "pâté", "caf\xe9 \x81\np\xe2t\xe9\n"},
		"UTF-16":           {"\xff\xfea\x00\r\x00\n\x00", "a", "b\nc", "\xff\xfeb\x00\r\x00\n\x00c\x00\r\x00\n\x00"},
		"stray byte":       {"é \xff\nx\n", "x", "ü", "é \xff\nü\n"},
		"trailing space":   {"a  \nb\t\nc  \n", "a\nb\nc", "a\nx\nc", "a  \nx\nc  \n"},
		"spaces for tabs":  {"\tif a {\n\t\tb()\n\t}\n", "    if a {\n        b()\n    }", "    if a {\n        if c {\n            b()\n        }\n    }", "\tif a {\n\t\tif c {\n\t\t\tb()\n\t\t}\n\t}\n"},
		"lost indentation": {"    if a:\n        b\n", "if a:\n    b", "if z:\n    b\nelse:\n    c", "    if z:\n        b\n    else:\n        c\n"},
		"narrower steps":   {"if a:\n    b\n", "if a:\n  b", "if a:\n  if c:\n    b", "if a:\n    if c:\n        b\n"},
		"from first word":  {"  a  = 1\n  b = 2\n", "a = 1\n  b = 2", "a = 3\n  b = 2\n  c = 4", "  a = 3\n  b = 2\n  c = 4\n"},
		"punctuation":      {"say(“hi”) — ok\nx\n", "say(\"hi\") - ok\nx", "say(\"hi\") - ok\ny", "say(“hi”) — ok\ny\n"},
		"exact match wins": {"a  b\na b\n", "a b", "c", "a  b\nc\n"},
	} {
		t.Run(name, func(t *testing.T) {
			b := bench(t, "f", c[0])
			b.Call("patch", "path", "f", "old_string", c[1], "new_string", c[2])
			testkit.Equal(t, testkit.Read(b.Dir, "f"), c[3])
		})
	}
}

// D17
func TestEditsKeepLinksModesAndEncodings(t *testing.T) {
	b := bench(t, "real", "caf\xe9\r\n", "linked", "one\n")
	path := func(name string) string { return filepath.Join(b.Dir, name) }
	if err := os.Symlink("real", path("soft")); err != nil {
		t.Skip("needs symbolic links:", err)
	}
	testkit.OK(t, os.Link(path("linked"), path("hard")))
	testkit.OK(t, os.Chmod(path("real"), 0o660))
	before, _ := os.Stat(path("real"))

	b.Call("patch", "path", "soft", "old_string", "caf", "new_string", "th")
	b.Call("write_file", "path", "soft", "content", "é\nb\n")
	b.Call("patch", "path", "hard", "old_string", "one", "new_string", "two")
	testkit.Contains(t, b.Fail("patch", "path", "soft", "old_string", "b", "new_string", "日"), "Latin-1")

	target, _ := os.Readlink(path("soft"))
	after, _ := os.Stat(path("real"))
	testkit.Equal(t, []string{target, testkit.Read(path("real")), testkit.Read(path("linked"))}, []string{"real", "\xe9\r\nb\r\n", "two\n"})
	testkit.Equal(t, after.Mode(), before.Mode())
}

func TestPatchErrorsSayWhatToDo(t *testing.T) {
	const text = "func a() {\n\treturn 1\n}\nfunc b() {\n\treturn 1\n}\nxfoobar\n"
	b := bench(t, "main.go", text)
	testkit.Contains(t, b.Fail("patch", "path", "main.go", "old_string", "return 1", "new_string", ""), "lines 2, 5", "replace_all")
	testkit.Contains(t, b.Fail("patch", "path", "main.go", "old_string", "func b() {\n\treturn 2", "new_string", ""), "4|func b() {\n5|\treturn 1")
	testkit.Contains(t, b.Fail("patch", "path", "main.go", "old_string", " foo ", "new_string", ""), "not in the file")
	testkit.Contains(t, b.Fail("patch", "path", "main.go", "old_string", "xfoo"), "new_string is missing")
	testkit.Contains(t, b.Fail("patch", "path", "Main.py", "old_string", "a", "new_string", "b"), "its folder has main.go")
	testkit.Equal(t, testkit.Read(b.Dir, "main.go"), text)

	out, err := b.Try("patch", "path", "main.go", "old_string", "return 1", "new_string", "return 2", "replace_all", true)
	testkit.OK(t, err)
	testkit.Equal(t, out.Text, "Changed main.go (+2 -2 lines)")
	testkit.Contains(t, out.Detail, "-\treturn 1\n+\treturn 2\n")
}

const manyFiles = `*** Begin Patch
*** Update File: a.py
@@ def two():
-    return 0
+    return 2

 def three():
@@
-last
+end
*** End of File
*** Add File: new/b.txt
+one
+
*** Delete File: gone
*** Update File: old
*** Move to: new/moved
@@
 keep
+more
*** End Patch`

func TestMultiFilePatchChangesAllOrNothing(t *testing.T) {
	const source = "def one():\r\n    return 0\r\n\r\ndef three():\r\ndef two():\r\n    return 0\r\n\r\ndef three():\r\nlast"
	b := bench(t, "a.py", source, "gone", "x", "old", "other\n")
	testkit.Contains(t, b.Fail("patch", "mode", "patch", "patch", manyFiles), "nothing was changed", "old: hunk 1")
	testkit.Contains(t, b.Fail("patch", "patch", strings.TrimSuffix(manyFiles, "*** End Patch")), "may be cut off")
	testkit.Contains(t, b.Fail("patch", "patch", "*** Update File: a.py\n-    return 0\n+x"), "fits at lines 2, 6")
	testkit.Contains(t, b.Fail("patch", "patch", "*** Add File: gone\n+x"), "already exists")
	testkit.Contains(t, b.Fail("patch", "patch", "*** Update File: gone\n-x\n+y\n*** Add File: d\n+x\n*** Add File: d/under-a-file\n+x"), "undone")
	testkit.Equal(t, testkit.Read(b.Dir, "a.py")+testkit.Read(b.Dir, "gone")+testkit.Read(b.Dir, "new/b.txt")+testkit.Read(b.Dir, "d"), source+"x")

	testkit.Write(t, b.Dir, "old", "keep\n")
	b.Call("patch", "mode", "patch", "patch", manyFiles)
	testkit.Equal(t, testkit.Read(b.Dir, "a.py"), "def one():\r\n    return 0\r\n\r\ndef three():\r\ndef two():\r\n    return 2\r\n\r\ndef three():\r\nend")
	testkit.Equal(t, testkit.Read(b.Dir, "new/b.txt")+testkit.Read(b.Dir, "new/moved"), "one\n\nkeep\nmore\n")
	testkit.Equal(t, b.Call("search_files", "target", "files", "pattern", "*"), "a.py\nnew/b.txt\nnew/moved")
}

func FuzzReplace(f *testing.F) {
	f.Add("\tif a {\r\n\t\tb “x” \r\n", "  if a {\n    b \"x\"", "  if c {\n")
	f.Fuzz(func(t *testing.T, text, old, replacement string) {
		for _, m := range find(text, old, false) {
			testkit.Equal(t, m.rewrite(text, old, old), text[m.from:m.to])
			if got := m.rewrite(text, old, replacement); m.tolerance == lineEndings && !strings.Contains(text+old+replacement, "\r") {
				testkit.Equal(t, got, replacement)
			}
		}
	})
}

func FuzzPatchFormat(f *testing.F) {
	f.Add(manyFiles, "def two():\n    return 0\n\ndef three():\nlast")
	f.Add("*** Update File: a\n-first\n+new", "first\nlast\r")
	f.Fuzz(func(t *testing.T, patch, text string) {
		ops, _ := parsePatch(patch)
		for _, op := range ops {
			for i := range op.hunks {
				if len(op.hunks[i].old) > 0 {
					op.hunks[i].new = op.hunks[i].old
				} else {
					op.hunks[i].new = nil
				}
			}
			if got, err := applyHunks(text, op.hunks); err == nil {
				testkit.Equal(t, got, text)
			}
		}
	})
}
