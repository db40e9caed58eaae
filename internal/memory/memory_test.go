package memory

import (
	"slices"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestListWrittenByHandChangesALineAtATime(t *testing.T) {
	entries := split("# Me\n- likes tea\n- lives in Oslo\n")
	_, after, err := compose("user", entries, arguments{Action: "replace", OldText: "Oslo", Drop: []string{"tea"}}, "lives in Bergen")
	testkit.OK(t, err)
	testkit.Equal(t, after, []string{"# Me\n- lives in Bergen"})
	_, _, err = compose("user", entries, arguments{Action: "remove", OldText: "li"}, "")
	testkit.Fails(t, err, "several lines")
}

func TestRemovedBulletTakesItsSubBulletsAlong(t *testing.T) {
	_, after, err := compose("user", split("- pets\n  - a cat\n    called Mo\n- tea\n  - green"), arguments{Action: "remove", OldText: "pets"}, "")
	testkit.OK(t, err)
	testkit.Equal(t, after, []string{"- tea\n  - green"})
}

func TestEditRefusesToRemoveAnEntryThatWasReworded(t *testing.T) {
	for undo, swap := range map[bool]Swap{true: {New: "Likes tea."}, false: {Old: "Likes tea."}} {
		_, err := (&Edit{Swaps: []Swap{swap}}).on([]string{"Likes green tea."}, undo)
		testkit.Fails(t, err, "has changed since")
	}
}

func TestUndoKeepsAnEntryThatAReplacementRepeated(t *testing.T) {
	edit, after, err := compose("user", []string{"a", "b"}, arguments{Action: "replace", OldText: "a"}, "b")
	testkit.OK(t, err)
	undone, err := edit.on(after, true)
	testkit.OK(t, err)
	testkit.Equal(t, undone, []string{"a", "b"})
}

// An edit does what its call said, and undoing it brings back every entry.
func FuzzEdit(f *testing.F) {
	f.Add("a one\r\n § \r\n- b\n- c\n§\nd", "c", "new")
	f.Fuzz(func(t *testing.T, file, part, content string) {
		before := split(file)
		content = strings.Join(split(content), "\n")
		edit, after, err := compose("user", before, arguments{Action: "replace", OldText: part}, content)
		if err != nil || len(after) < len(before) && content != "" || len(slices.Compact(slices.Sorted(slices.Values(before)))) < len(before) {
			return // refused, or with an entry twice
		}
		applied, err := edit.on(before, false)
		testkit.OK(t, err)
		testkit.Equal(t, applied, after)
		if undone, _ := edit.on(after, true); len(after) == len(before) && !slices.Equal(undone, before) {
			t.Errorf("%q is undone to %q", before, undone)
		}
	})
}
