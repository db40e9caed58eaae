// Package risk judges a shell command without running it. It follows the parsed command
// through wrappers, substitutions, pipes and inline scripts, and holds what would really
// run against rules. It reads no file, so it guards against mistakes and is not a sandbox.
package risk

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/talaria/talaria/core"
)

// Rule names a kind of action and gives a verdict on it. It applies if any one of
// Commands, Writes, Wipes and Code matches. docs/approvals-rules.md describes the patterns.
type Rule struct {
	// Name is a short label. Standing grants refer to it.
	Name string `yaml:"name"`
	// Verdict is "ask" if empty. "allow" overrides the rules that ask, but none that denies.
	Verdict string `yaml:"verdict" oneof:"ask deny allow"`
	// Reason completes "The agent wants to ...".
	Reason string `yaml:"reason"`

	// Commands are patterns for a program and its arguments.
	Commands []string `yaml:"commands"`
	// Writes are patterns for a path that is written, moved or removed.
	Writes []string `yaml:"writes"`
	// Wipes are patterns for a folder that is removed with all that is in it.
	Wipes []string `yaml:"wipes"`
	// Code is a regular expression for one statement of SQL or for a whole inline script,
	// as Language says. Case is ignored, and strings and comments are left out.
	Code     string `yaml:"code"`
	Language string `yaml:"language" oneof:"sql script"`
	// Unless is a regular expression for code that is spared though Code matches it.
	Unless string `yaml:"unless"`

	// Examples are commands that the rule must match, and Counterexamples ones that it must not.
	Examples        []string `yaml:"examples"`
	Counterexamples []string `yaml:"counterexamples"`
}

// Finding is a reason not to run a command unasked.
type Finding struct {
	// Rule is the rule's name.
	Rule string
	// Decision is core.AskFirst or core.Deny.
	Decision core.Decision
	// Reason completes "The agent wants to ...".
	Reason string
	// Words is the unwrapped command, the program's base name first, with "…" for what only
	// running would tell. It is nil if the program is unknown, or if a redirection is at fault.
	Words []string
}

// Judge holds the rules. It is safe for concurrent use.
type Judge struct {
	own      []Rule
	compiled sync.Map // from a regular expression's text to its *regexp.Regexp
}

// New returns a judge with the built-in rules and the user's own, whose examples it checks.
func New(own []Rule) (*Judge, error) {
	j := &Judge{own: slices.Clone(own)}
	for i := range j.own {
		if err := j.check(&j.own[i]); err != nil {
			return nil, fmt.Errorf("approval rule %d (%q): %w", i+1, own[i].Name, err)
		}
	}
	return j, nil
}

// Command judges text as it would run in dir, which may be "". The strictest findings come
// first, and nil means allow.
func (j *Judge) Command(text, dir string) []Finding {
	findings := walk(j, j.tables(), text, dir).findings
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(b.Decision, a.Decision) })
	return findings
}

func (j *Judge) check(r *Rule) error {
	switch {
	case r.Name == "":
		return errors.New("it needs a name")
	case !slices.Contains([]string{"", "ask", "deny", "allow"}, r.Verdict):
		return errors.New("verdict must be ask, deny or allow")
	case r.Code != "" && r.Language != langSQL && r.Language != langScript:
		return errors.New("code needs a language, sql or script")
	case len(r.Examples) == 0:
		return errors.New("it needs at least one command under examples")
	}
	for _, expression := range []string{r.Code, r.Unless} {
		if _, err := regexp.Compile(expression); err != nil {
			return err
		}
	}
	alone := [][]Rule{{*r}}
	for i, example := range slices.Concat(r.Examples, r.Counterexamples) {
		switch matched := walk(j, alone, example, "").matched[r.Name]; {
		case !matched && i < len(r.Examples):
			return fmt.Errorf("it does not match its example %q", example)
		case matched && i >= len(r.Examples):
			return fmt.Errorf("it matches its counterexample %q", example)
		}
	}
	return nil
}

// regexp compiles an expression when it is first needed.
func (j *Judge) regexp(expression string) *regexp.Regexp {
	re, ok := j.compiled.Load(expression)
	if !ok {
		re, _ = j.compiled.LoadOrStore(expression, regexp.MustCompile("(?is)"+expression))
	}
	return re.(*regexp.Regexp)
}

// apply reports the rules that match one action. An exception lifts those that ask.
func (w *walker) apply(matches func(*Rule) bool) {
	var found []*Rule
	excepted := w.excepted
	for _, rules := range w.rules {
		for i := range rules {
			if r := &rules[i]; matches(r) {
				w.matched[r.Name] = true
				found = append(found, r)
				excepted = excepted || r.Verdict == "allow"
			}
		}
	}
	for _, r := range found {
		if r.Verdict == "deny" {
			w.report(r, core.Deny)
		} else if !excepted {
			w.report(r, core.AskFirst)
		}
	}
}

// raise applies a built-in rule that is about the shape of a command and so has no pattern.
func (w *walker) raise(name string) {
	w.apply(func(r *Rule) bool { return r.Name == name && r.Verdict != "allow" })
}

func (w *walker) report(r *Rule, decision core.Decision) {
	key := fmt.Sprintf("%d %q %q", decision, r.Name, w.words)
	if w.spend(len(key)); w.reported[key] {
		return
	}
	w.reported[key] = true
	f := Finding{Rule: r.Name, Decision: decision, Reason: cmp.Or(r.Reason, "do what the rule “"+r.Name+"” covers")}
	for _, word := range w.words {
		f.Words = append(f.Words, strings.Map(ellipsis, word))
	}
	w.findings = append(w.findings, f)
}

func (j *Judge) tables() [][]Rule {
	return [][]Rule{j.own, shellRules, fileRules, gitRules, systemRules, serviceRules}
}

// Has reports whether there is a rule of that name.
func (j *Judge) Has(name string) bool {
	return slices.ContainsFunc(slices.Concat(j.tables()...), func(r Rule) bool { return r.Name == name })
}
