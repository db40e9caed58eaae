package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/risk"
)

// The grants that only spare a question. The first is followed by a rule's name.
const (
	GrantRule     = "rule:"
	GrantCommands = "commands"
)

func (p Policy) commands(proposal core.Proposal) (concerns []concern) {
	e := proposal.Effects
	if len(e.Commands) == 0 {
		return nil
	}
	judge, err := p.Rules()
	if err != nil {
		return []concern{{decision: core.Deny, reason: err.Error()}}
	}
	setting := p.Setting()
	for _, command := range e.Commands {
		for _, f := range judge.Command(command, proposal.Dir) {
			c := concern{decision: f.Decision, reason: f.Reason, grant: GrantRule + f.Rule}
			switch {
			case f.Decision == core.Deny:
				c.reason = "no command may " + f.Reason
			case e.Typed && f.Rule == risk.Unreadable:
				continue
			case setting == Isolated:
				c.excuse = "in a container"
			case slices.ContainsFunc(p.Allowlist, func(entry string) bool { return lists(entry, f) }):
				c.excuse = "in command_allowlist"
			}
			concerns = append(concerns, c)
		}
	}
	if setting == Bare && !e.Concurrent {
		concerns = append(concerns, concern{reason: "run a command on a system that has no sandbox", grant: GrantCommands})
	}
	return concerns
}

// lists reports whether an entry of the allowlist is a finding's rule, or the first words of its command.
func lists(entry string, f risk.Finding) bool {
	words := strings.Fields(entry)
	return strings.EqualFold(strings.Join(words, " "), f.Rule) || len(words) > 0 && len(f.Words) >= len(words) &&
		slices.EqualFunc(words, f.Words[:len(words)], func(pattern, word string) bool {
			matches, _ := path.Match(pattern, word) // a malformed pattern is only a word
			return pattern == word || pattern == "*" || matches && !strings.Contains(word, "…")
		})
}
