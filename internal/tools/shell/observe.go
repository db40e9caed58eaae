package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/talaria/talaria/internal/shallow"
)

var (
	observers    = strings.Fields("[ basename cat cut df diff dirname du echo false grep head id ls nl pwd realpath seq sleep stat tail test tr true uname wc which whoami")
	gitObservers = strings.Fields("blame diff grep log ls-files rev-parse show status")
)

// onlyObserves reports whether a command plainly changes nothing, and so can run
// beside others like it. It trusts the programs' names.
func onlyObserves(command string) bool {
	file, err := syntax.NewParser().Parse(shallow.Reader(command), "")
	if err != nil {
		return false
	}
	observes := true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.CallExpr:
			observes = observes && len(n.Args) > 0 && len(n.Assigns) == 0 && (slices.Contains(observers, n.Args[0].Lit()) ||
				n.Args[0].Lit() == "git" && len(n.Args) > 1 && slices.Contains(gitObservers, n.Args[1].Lit()) && !strings.Contains(command, "--o") && !strings.Contains(command, " -O"))
		case *syntax.Redirect:
			target := n.Word.Lit()
			observes = observes && (n.Op == syntax.RdrIn || target == "/dev/null" || n.Op == syntax.DplOut && (target == "1" || target == "2"))
		case *syntax.DeclClause, *syntax.FuncDecl, *syntax.LetClause:
			observes = false
		}
		return observes
	})
	return observes
}
