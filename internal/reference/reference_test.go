package reference

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/talaria/talaria/internal/testkit"
)

func TestPromisesAreKeptAndReferencesAreCurrent(t *testing.T) {
	d, err := describe(t.Context(), "../..")
	testkit.OK(t, err)
	stale, err := d.stale("../..")
	testkit.OK(t, err)
	for _, name := range slices.Sorted(maps.Keys(stale)) {
		t.Errorf("%s is out of date; run: %s", name, updateCommand)
	}
}

const library = `package talaria
type Model interface{ Generate(prompt string) error }
type Options struct{ Home string }
func (o Options) Open(done func(id int)) {}
const Limit = 5
`

// release describes a small one, with some of its text replaced.
func release(t *testing.T, old, changed string) *description {
	d, edit := &description{}, strings.NewReplacer(old, changed)
	testkit.OK(t, d.goAPI(newSource(testkit.Write(t, t.TempDir(), "talaria.go", edit.Replace(library))), module))
	var request jsonschema.Schema
	testkit.OK(t, request.UnmarshalJSON([]byte(edit.Replace(`{"properties": {"input": {"type": "string"}, "tag": {}}, "required": ["input"]}`))))
	d.recordSchema("route /runs POST request", &request, true)
	return d
}

func TestABreakFailsAndCannotBeRecorded(t *testing.T) {
	for _, c := range []struct{ old, changed, complaint string }{
		{"const Limit = 5", "", "gone: go talaria.Limit const"},
		{"Home string", "Home int", "gone: go talaria.Options.Home field string"},
		{"Home string", "Home string; More []int", "gone: go talaria.Options comparable"},
		{"id int", "id int64", "gone: go talaria.Options.Open method func(func(int))"},
		{"o Options", "o *Options", "gone: go talaria.Options.Open method"},
		{"error }", "error; Close() }", "new: go talaria.Model requires Close"},
		{`"tag"`, `"label"`, "gone: route /runs POST request.tag any"},
		{`["input"]`, `["input", "tag"]`, "new: route /runs POST request requires tag"},

		{"id int", "number int", ""},
		{`["input"]`, `[]`, ""},
		{`"tag": {}`, `"tag": {}, "more": {"required": ["name"]}`, ""},
		{"const Limit = 5", "const Limit = 5\ntype Gate interface{ Judge() }", ""},
	} {
		root := testkit.Write(t, t.TempDir(), recordFile, "")
		testkit.OK(t, release(t, "", "").write(root))
		before := testkit.Read(root, recordFile)
		err := release(t, c.old, c.changed).write(root)
		if after := testkit.Read(root, recordFile); c.complaint == "" {
			testkit.OK(t, err)
			testkit.Contains(t, after, strings.SplitAfter(before, "\n")...)
		} else {
			testkit.Fails(t, err, c.complaint)
			testkit.Equal(t, after, before)
		}
	}
}

func TestAChangedPageAndAnUnrecordedFactAreStale(t *testing.T) {
	root, d := testkit.Write(t, t.TempDir(), recordFile, ""), release(t, "", "")
	testkit.OK(t, d.write(root))
	d.tools.row("new")
	d.fact("tool new object")
	stale, err := d.stale(root)
	testkit.OK(t, err)
	testkit.Equal(t, slices.Sorted(maps.Keys(stale)), []string{"docs/reference/tools.md", recordFile})
}
