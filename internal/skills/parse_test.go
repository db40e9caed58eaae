package skills

import (
	"cmp"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/scan"
	"github.com/talaria/talaria/internal/testkit"
)

func TestLooseFrontMatterLoads(t *testing.T) {
	for text, want := range map[string][3]string{
		"---\nname: a\ndescription: Use when: it [fails] #1\n---\nBody":                            {"a", "Use when: it [fails] #1", "Body"},
		"\uFEFF\r\n--- \r\nName : My Skill\r\ndescription: >-\r\n  Two\r\n  lines.\r\n---\r\nBody": {"my-skill", "Two lines.", "Body"},
		"---\nname: \"a\" # why\ndescription: \"Say \"hi\" twice\"\n---\nBody\n---\nMore":          {"a", `Say "hi" twice`, "Body\n---\nMore"},
		"---\n  name: ../a\n  description: One\n    and two\n  metadata: {{\n---\nBody":            {"a", "One and two", "Body"},
		"# Title\n\nFirst line.": {"folder", "First line.", "# Title\n\nFirst line."},
		"":                       {"folder", "", ""},
	} {
		m, body := Parse([]byte(text), "Folder")
		testkit.Equal(t, [3]string{m.Name, m.Description, body}, want)
	}
}

func TestColourCodesAndControlCharactersStayOutOfNameAndDescription(t *testing.T) {
	for _, text := range []string{
		"---\n\x1b[1mname\x1b[0m: \x1b[31mred\x1b[0m\ndescription: \x1b[32mPaint it.\x1b[0m\n---\nBody",
		"---\nname: r\x00ed\ndescription: Paint\x00 it.\n---\nBody",
		"---\nname: \"\\e[31mred\"\n---\n\x1b[1mPaint it.\x00",
		"\x1b[36m---\x1b[0m\nname: red\ndescription: Paint it.\n\x1b[36m---\x1b[0m\nBody",
		"\x00---\nname: red\ndescription: Paint it.\n---\nBody",
	} {
		m, _ := Parse([]byte(text), "folder")
		testkit.Equal(t, m.Name+": "+m.Description, "red: Paint it.")
	}
}

func TestBundledSkillsAreValidAndClean(t *testing.T) {
	folders, err := bundled.ReadDir("bundled")
	testkit.OK(t, err)
	testkit.Equal(t, len(folders), 8)
	for _, folder := range folders {
		data, err := bundled.ReadFile("bundled/" + folder.Name() + "/" + Main)
		testkit.OK(t, cmp.Or(err, checkMain(folder.Name(), string(data), true)))
		testkit.Equal(t, scan.Text(folder.Name(), string(data)), nil)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("---\nname: a\ndescription: |\n  b\nplatforms: [linux]\nmetadata:\n  hermes: {tags: [x]}\n---\nBody"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, _ := Parse(data, ""); !filepath.IsLocal(m.Name) || filepath.Base(m.Name) != m.Name || strings.Contains(m.Description, "\n") {
			t.Errorf("the name is %q and the description %q", m.Name, m.Description)
		}
	})
}
