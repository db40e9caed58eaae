package cli

import "github.com/spf13/cobra"

// Tree returns every command with its examples, for the references and the manual pages.
func Tree() *cobra.Command {
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	var fill func(*cobra.Command)
	fill = func(cmd *cobra.Command) {
		cmd.Example = examplesOf(cmd)
		for _, verb := range cmd.Commands() {
			fill(verb)
		}
	}
	fill(root)
	return root
}
