package main

import (
	"testing"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/front/cli"
	"github.com/talaria/talaria/internal/testkit"
)

func TestPagesHoldVerbsFlagsAndExamples(t *testing.T) {
	dir, root := t.TempDir(), cli.Tree()
	root.AddCommand(&cobra.Command{Use: "odd", Short: ".so \\fB'é'\n.br"})
	testkit.OK(t, write(dir, root))
	testkit.Contains(t, testkit.Read(dir, "talaria.1"), `.BR talaria\-api (1)`, `.B \-r, \-\-resume ID`, `talaria \-z \(dqfix`)
	testkit.Contains(t, testkit.Read(dir, "talaria-api.1"), ".B talaria api keys create NAME", `.B \-\-scope`, `talaria api keys revoke open\-webui`)
	testkit.Contains(t, testkit.Read(dir, "talaria-odd.1"), `\&.so \efB\(aq\[u00E9]\(aq .br`)
}
