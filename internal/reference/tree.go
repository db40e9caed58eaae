// Package reference describes Talaria from its own code: the pages of docs/reference, and the
// record of what later releases must keep. None of it is in the binary.
package reference

import (
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Commands yields a command and all that are below it.
func Commands(cmd *cobra.Command) iter.Seq[*cobra.Command] {
	all := []*cobra.Command{cmd}
	for _, verb := range cmd.Commands() {
		all = slices.AppendSeq(all, Commands(verb))
	}
	return slices.Values(all)
}

// Flag returns how a flag is written, as "-r, --resume ID", and what it does.
func Flag(flag *pflag.Flag) (name, usage string) {
	value, usage := pflag.UnquoteUsage(flag)
	if name = strings.TrimSpace("--" + flag.Name + " " + value); flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		usage += " (default " + strings.Trim(flag.DefValue, "[]") + ")"
	}
	return name, usage
}
