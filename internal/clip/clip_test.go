package clip

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/talaria/talaria/internal/testkit"
)

func TestClippedTextFitsAndTheWholeIsSaved(t *testing.T) {
	dir := t.TempDir()
	for _, piece := range []int{1, 7, 999, 100_000} {
		b, whole := New(1000, dir), "start"+strings.Repeat("日本語", 3000)+"end"
		for rest := whole; rest != ""; rest = rest[min(piece, len(rest)):] {
			_, _ = b.Write([]byte(rest[:min(piece, len(rest))]))
		}
		text := b.Finish()
		testkit.Equal(t, len(text) <= 1000 && utf8.ValidString(text), true)
		testkit.Contains(t, text, "start日本", "語end")
		_, rest, _ := strings.Cut(text, " is in ")
		path, _, _ := strings.Cut(rest, " ;")
		testkit.Equal(t, testkit.Read(path) == whole, true)
	}
	testkit.Equal(t, Text("short", 5, dir), "short")
}

func TestFailureToSaveIsAdmitted(t *testing.T) {
	file := testkit.Write(t, t.TempDir(), "file", "") + "/file"
	testkit.Contains(t, Text(strings.Repeat("x", 2000), 1000, file), "could not be saved")
}
