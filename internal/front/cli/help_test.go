package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/shell"

	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/testkit"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if examplesOf(cmd) == "" && !cmd.Hidden {
			t.Errorf("examples.txt has no line for %q", cmd.CommandPath())
		}
		for _, verb := range cmd.Commands() {
			visit(verb)
		}
	}
	visit(rootCommand())
}

func TestEveryExampleParses(t *testing.T) {
	t.Setenv(config.ProfileVariable, "") // -p sets it
	for line := range strings.Lines(examples) {
		_, call, found := strings.Cut(line, "talaria")
		call, _, _ = strings.Cut(call, "  #")
		call, _, _ = strings.Cut(call, " > ")
		if !found || strings.HasPrefix(call, " completion") {
			continue
		}
		words, err := shell.Fields(call, os.Getenv)
		testkit.OK(t, err)
		cmd, rest, _ := rootCommand().Find(words)
		if err = cmd.ParseFlags(rest); err == nil {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil || cmd.HasSubCommands() && len(cmd.Flags().Args()) > 0 {
			t.Errorf("%s: %v", strings.TrimSpace(line), err)
		}
	}
}

func TestAMistypedVerbIsRefused(t *testing.T) {
	t.Setenv("TALARIA_HOME", t.TempDir())
	for _, cmd := range Tree().Commands() {
		if cmd.HasSubCommands() && Main([]string{cmd.Name(), "no-such-verb"}) != exitUsage {
			t.Errorf("%q took a verb that it does not have", cmd.CommandPath())
		}
	}
}
