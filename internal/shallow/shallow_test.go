package shallow

import (
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/talaria/talaria/internal/testkit"
)

func TestOnlyDeepNestingIsRefused(t *testing.T) {
	parse := func(text string) error {
		_, err := syntax.NewParser().Parse(Reader(text), "")
		return err
	}
	for _, around := range [][4]string{{"", "( ", " )"}, {"", "$(", ")"}, {"", "${a:-", "}"}, {"", "{ ", ";}"}, {"", "if a; then ", "; fi"}, {"((", "(", ")", "))"}} {
		nested := func(levels int) string {
			return around[0] + strings.Repeat(around[1], levels) + strings.Repeat("x", 2*checkEvery) + strings.Repeat(around[2], levels) + around[3]
		}
		testkit.OK(t, parse(nested(100)))
		testkit.Fails(t, parse(nested(100_000)), "nested too deeply")
	}
	testkit.OK(t, parse("cat <<E\n"+strings.Repeat("(", 100_000)+"\nE"))
	testkit.OK(t, parse(strings.Repeat("a | b && ", 5000)+"c"))
}
