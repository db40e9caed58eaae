package skills

import (
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/journal"
	"github.com/talaria/talaria/internal/testkit"
)

func TestASkillPastALimitIsRefusedWithTheLimit(t *testing.T) {
	home := t.TempDir()
	testkit.Hollow(t, home, "vast/"+Main, MaxFile+1)
	testkit.Contains(t, In(home)[0].Problem, "limit of 1 MiB")
	_, err := rewritten(nil, manageArgs{Action: "write_file", FileContent: strings.Repeat("x", MaxFile+1)})
	testkit.Fails(t, err, "up to 1 MiB")

	l := Library{Journal: &journal.Journal{Home: home}}
	_, err = l.create(manageArgs{Name: strings.Repeat("x", 65)})
	testkit.Fails(t, err, "up to 64")
	testkit.Fails(t, l.Write(t.Context(), "a", strings.Repeat("é", 1025), "Steps."), "up to 1,024 characters")
}
