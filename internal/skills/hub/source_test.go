package hub

import (
	"path/filepath"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestIdentifiers(t *testing.T) {
	for id, want := range map[string]source{
		"o/r/a/b":            {"github", "o/r", "", "a/b"},
		"skills-sh/o/r/name": {"github", "o/r", "", "name"},
		"https://github.com/o/r/blob/v1/a/SKILL.md": {"github", "o/r", "v1", "a"},
		"https://github.com/o/r.git":                {"github", "o/r", "", ""},
		"git@example.org:o/r.git#a":                 {"git", "git@example.org:o/r.git", "", "a"},
		"https://example.org/o/r":                   {"git", "https://example.org/o/r", "", ""},
		"https://example.org/":                      {"well-known", "https://example.org/", "", ""},
		"https://example.org/a.zip?v=1":             {"url", "https://example.org/a.zip?v=1", "", ""},
	} {
		got, _ := parseSource(id)
		testkit.Equal(t, got, want)
	}
}

// No identifier or download leads to a file outside the skill's folder.
func FuzzDownload(f *testing.F) {
	f.Add("o/r#a", []byte("PK\x05\x06\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, id string, data []byte) {
		s, _ := parseSource(id)
		c := &collector{files: tree{}}
		_ = c.artifact(data, ".")
		for _, e := range c.files.entries(s) {
			testkit.Equal(t, filepath.IsLocal(e.dir), true)
		}
	})
}
