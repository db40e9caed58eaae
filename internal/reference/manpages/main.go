// Manpages writes talaria.1, and a page for each top-level command, into a folder.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/talaria/talaria/internal/front/cli"
	"github.com/talaria/talaria/internal/reference"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("write it as: go run ./internal/reference/manpages DIR")
	}
	os.Clearenv() // a flag's default may come from a variable
	if err := write(os.Args[1], cli.Tree()); err != nil {
		log.Fatal(err)
	}
}

func write(dir string, root *cobra.Command) error {
	err := os.MkdirAll(dir, 0o755)
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, title(cmd)+".1"), []byte(manual(cmd)), 0o644))
	}
	return err
}

func title(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func manual(cmd *cobra.Command) string {
	var p page
	p.add(".TH %s 1 \"\" Talaria \"Talaria Manual\"\n.nh\n.ad l", strings.ToUpper(title(cmd)))
	p.add(".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n.B %s", title(cmd), cmd.Short, cmd.UseLine())
	if cmd.HasSubCommands() {
		p.add(".br\n.B %s COMMAND", cmd.CommandPath())
	}
	if cmd.HasAvailableLocalFlags() {
		p.add(".SH OPTIONS")
		p.flags(cmd)
	}
	if cmd.HasSubCommands() {
		p.add(".SH COMMANDS")
	}
	if cmd.HasParent() {
		p.verbs(cmd)
		p.add(".SH SEE ALSO\n.BR talaria (1)")
		return p.String()
	}
	for _, verb := range cmd.Commands() {
		p.add(".TP\n.BR %s (1)\n%s", title(verb), verb.Short)
	}
	p.add(".SH FILES\n.TP\n.B %s\nThe settings, keys and sessions, unless TALARIA_HOME names another folder.", "~/.talaria")
	p.examples(strings.Split(cmd.Example, "\n"))
	return p.String()
}

type page struct{ strings.Builder }

// add writes lines of roff, in which the texts stand for themselves.
func (p *page) add(roff string, texts ...string) {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\n", " ")
	var args []any
	for _, text := range texts {
		var b strings.Builder
		if strings.HasPrefix(text, ".") { // which would begin a request
			b.WriteString(`\&`)
		}
		for _, r := range escape.Replace(text) {
			if r < 128 {
				b.WriteRune(r)
			} else {
				fmt.Fprintf(&b, `\[u%04X]`, r)
			}
		}
		args = append(args, b.String())
	}
	fmt.Fprintf(p, roff+"\n", args...)
}

func (p *page) flags(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if name, usage := reference.Flag(flag); !flag.Hidden {
			p.add(".TP\n.B %s\n%s", name, usage)
		}
	})
}

// verbs writes all that is below a command, and then the examples of them all.
func (p *page) verbs(top *cobra.Command) {
	var examples []string
	for cmd := range reference.Commands(top) {
		for line := range strings.SplitSeq(cmd.Example, "\n") {
			if !slices.Contains(examples, line) {
				examples = append(examples, line)
			}
		}
		if cmd == top {
			continue
		}
		p.add(".TP\n.B %s\n%s", cmd.Parent().CommandPath()+" "+cmd.Use, cmd.Short)
		if len(cmd.Aliases) > 0 {
			p.add("(also: %s)", strings.Join(cmd.Aliases, ", "))
		}
		if cmd.HasAvailableLocalFlags() {
			p.add(".RS")
			p.flags(cmd)
			p.add(".RE")
		}
	}
	p.examples(examples)
}

func (p *page) examples(lines []string) {
	p.add(".SH EXAMPLES\n.nf")
	for _, line := range lines {
		if line != "" {
			p.add("%s", strings.TrimSpace(line))
		}
	}
	p.add(".fi")
}
