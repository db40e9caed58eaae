package reference

import (
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/front/cli"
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

func (d *description) subcommands() {
	page, root := &d.commands, cli.Tree()
	page.begin("Commands", "`--help` after any command gives examples, and `-p PROFILE` goes with all. See also [Command line](../cli.md) and [The chat](../chat.md).")
	page.table("talaria, talaria chat", "Flag", "Effect")
	root.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if name, usage := Flag(flag); !flag.Hidden {
			page.row(code(name), usage)
		}
	})
	page.table("Subcommands", "Command", "Effect", "Flags")
	for cmd := range Commands(root) {
		d.recordCommand(cmd)
		if cmd == root || cmd.Name() == "chat" {
			continue
		}
		var flags, plain []string
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if name, usage := Flag(flag); usage == "print JSON" {
				plain = append(plain, code(name))
			} else if !flag.Hidden {
				flags = append(flags, code(name)+" "+usage)
			}
		})
		use := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "talaria ")
		page.row(code(use)+also(cmd.Aliases), cmd.Short, strings.Join(append(flags, plain...), "<br>"))
	}
}

func (d *description) recordCommand(cmd *cobra.Command) {
	name := "command " + cmd.CommandPath()
	for n := range len(strings.Fields(cmd.Use)) {
		if cmd.ValidateArgs(make([]string, n)) == nil {
			d.fact("%s takes %d arguments", name, n)
		}
	}
	for _, alias := range cmd.Aliases {
		d.fact("%s alias %s", name, alias)
	}
	record := func(flag *pflag.Flag) {
		if cmd.HasParent() && flag == cmd.Root().PersistentFlags().Lookup(flag.Name) {
			return
		}
		if d.fact("%s --%s %s", name, flag.Name, flag.Value.Type()); flag.Shorthand != "" {
			d.fact("%s -%s --%s", name, flag.Shorthand, flag.Name)
		}
	}
	cmd.LocalFlags().VisitAll(record)
	cmd.InheritedFlags().VisitAll(record)
}

func (d *description) slashCommands() {
	d.commands.table("Slash commands", "Command", "Effect", "Where")
	for _, cmd := range command.All() {
		var names []string
		for _, name := range cmd.Names {
			d.fact("slash /%s", name)
			names = append(names, "/"+name)
		}
		d.commands.row(code(strings.TrimSpace(names[0]+" "+cmd.Args))+also(names[1:]), cmd.Help, cmd.Where())
	}
}
