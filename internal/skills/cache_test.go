package skills

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/journal"
	"github.com/talaria/talaria/internal/testkit"
)

func TestCachedSkillsAreAsReadAndFollowEditsAndRemovals(t *testing.T) {
	home := t.TempDir()
	l := Library{Journal: &journal.Journal{Home: home}}
	write := func(n int, description string, age time.Duration) {
		name := fmt.Sprintf("skills/area/s%d/SKILL.md", n)
		testkit.Write(t, home, name, "---\ndescription: "+description+"\nrequired_environment_variables: [KEY]\nmetadata: {hermes: {tags: [a], requires_tools: [b]}}\n---\nSteps.")
		testkit.OK(t, os.Chtimes(filepath.Join(home, name), time.Time{}, time.Now().Add(-age)))
	}
	for n := range worthCaching {
		write(n, "old", time.Hour)
	}
	read := l.All()
	testkit.Contains(t, testkit.Read(home, "cache/skills.json"), "old")
	testkit.Equal(t, reflect.DeepEqual(l.All(), read), true)

	write(1, "new", time.Minute)
	testkit.OK(t, os.RemoveAll(filepath.Join(home, "skills/area/s2")))
	edited, err := l.Find("s1")
	testkit.OK(t, err)
	testkit.Equal(t, edited.Description+" "+edited.Category, "new area")
	testkit.Equal(t, len(l.All()), len(read)-1)
	testkit.Lacks(t, testkit.Read(home, "cache/skills.json"), `s2"`)
}
