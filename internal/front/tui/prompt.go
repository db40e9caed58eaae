package tui

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/scan"
	"github.com/talaria/talaria/internal/termtext"
)

// A key that comes sooner than armAfter after a prompt was meant for the editor, and one
// that another follows within settleAfter is the start of a sentence.
const (
	armAfter    = 400 * time.Millisecond
	settleAfter = 600 * time.Millisecond
)

// prompt is a question that one key answers. The key goes to the editor like any other, and
// counts if it stays alone there. An answer that lasts also takes Enter.
type prompt struct {
	ask     *core.Ask // nil for the offer to finish a turn
	options []option
	hint    string
	shown   time.Time
	presses int
}

type option struct {
	keys, label string
	choose      func()
	lasts       bool
}

func questionMark() string { return termtext.Magenta.And(termtext.Bold).Of("?") }

func (c *chat) reply(r core.Reply) func() {
	return func() { c.prompt = nil; c.submit(r, nil) }
}

// ask puts the question itself in the scrollback, whole, however long it is.
func (c *chat) ask(ask core.Ask) {
	c.gap()
	mark := questionMark()
	p := &prompt{ask: &ask, shown: time.Now(), hint: "or type an answer"}
	if c.prompt, c.picker = p, nil; !ask.Approval {
		c.marked(mark, termtext.Bold, ask.Text)
		for i, choice := range ask.Choices {
			if slices.ContainsFunc(ask.Choices, func(choice string) bool { return cells(choice) > 24 }) {
				c.marked(" ", "", fmt.Sprintf("%d. %s", i+1, choice))
			}
			p.options = append(p.options, option{fmt.Sprint(i + 1), fit(termtext.Line(choice), 24), c.reply(core.Reply{Ask: ask.ID, Text: choice}), false})
		}
		if p.options == nil {
			p.hint = "type an answer"
		}
		return
	}
	reason, script, _ := strings.Cut(termtext.Spell(scan.Reveal(ask.Text)), ", with: ")
	if c.marked(mark, termtext.Bold, "The agent wants to "+reason); script != "" {
		c.print(termtext.Indent(termtext.Break(termtext.Tabs(script), c.room()-2), "  $ ", "    ")...)
	}
	if ask.Detail != "" {
		c.diff(scan.Reveal(ask.Detail), math.MaxInt)
	}
	allow := func(scope core.Scope) func() { return c.reply(core.Reply{Ask: ask.ID, Approved: true, Scope: scope}) }
	p.options, p.hint = []option{{"yo", "once", allow(core.Once), false}}, "or type what to do instead"
	if len(ask.Grants) > 0 {
		c.marked(" ", termtext.Faint, "[s] and [a] also allow others of the kind: "+termtext.Line(strings.Join(ask.Grants, ", ")))
		p.options = append(p.options, option{"s", "this session", allow(core.ForSession), true}, option{"a", "always", allow(core.Always), true})
	}
	p.options = append(p.options, option{"nd", "deny", c.reply(core.Reply{Ask: ask.ID}), false})
}

func (c *chat) offerToFinish() {
	c.gap()
	c.marked(questionMark(), termtext.Bold, "This session was interrupted. Finish its work?")
	c.prompt = &prompt{shown: time.Now(), hint: "or type a new message", options: []option{
		{"y", "finish", func() { c.prompt = nil; c.drive() }, false},
		{"n", "drop it", func() { c.prompt = nil; c.submit(core.Cancel{}, func() tea.Cmd { c.drive(); return nil }) }, false},
	}}
}

func (c *chat) armed() bool { return c.prompt != nil && time.Since(c.prompt.shown) > armAfter }

// keyed returns the option that a draft is the key of.
func (p *prompt) keyed(draft string) *option {
	for i := 0; p != nil && i < len(p.options) && len(draft) == 1; i++ {
		if strings.Contains(p.options[i].keys, strings.ToLower(draft)) {
			return &p.options[i]
		}
	}
	return nil
}

// settle answers with the key that has just been pressed, unless another follows.
func (c *chat) settle() tea.Cmd {
	p := c.prompt
	if p == nil {
		return nil
	}
	p.presses++
	presses, o := p.presses, p.keyed(c.editor.area.Value())
	if o == nil || o.lasts || !c.armed() {
		return nil
	}
	return after(settleAfter, func() tea.Cmd {
		if c.prompt == p && p.presses == presses && p.keyed(c.editor.area.Value()) == o {
			c.editor.set("")
			o.choose()
		}
		return nil
	})
}

// answerInWords takes what was typed under a question. Words never approve.
func (c *chat) answerInWords(text string) bool {
	if c.prompt == nil || strings.HasPrefix(text, "/") {
		return false
	}
	if o := c.prompt.keyed(text); o != nil {
		o.choose()
		return true
	} else if c.prompt.ask == nil {
		c.prompt = nil
		return false
	}
	c.reply(core.Reply{Ask: c.prompt.ask.ID, Text: text})()
	return true
}

func (c *chat) promptView() []string {
	p := c.prompt
	var parts []string
	for _, o := range p.options {
		if c.armed() {
			parts = append(parts, termtext.Bold.And(termtext.Magenta).Of("["+o.keys[:1]+"]")+"\u00a0"+strings.ReplaceAll(o.label, " ", "\u00a0"))
		}
	}
	hint := p.hint
	if o := p.keyed(c.editor.area.Value()); o != nil {
		hint = "Enter chooses: " + o.label
	} else if !c.editor.empty() && p.ask != nil {
		hint = cond.Pick(p.ask.Approval, "Enter refuses, with this note; Ctrl+U clears it", "Enter sends this answer")
	} else if !c.armed() {
		hint = ""
	}
	if p.ask != nil {
		hint = strings.TrimPrefix(fmt.Sprintf("%s · %v left", hint, max(time.Until(p.ask.Expires), 0).Round(time.Second)), " · ")
	}
	lines := termtext.Wrap(strings.Join(append(parts, termtext.Faint.Of(hint)), "  "), c.room())
	for i := range lines {
		lines[i] = "  " + strings.ReplaceAll(lines[i], "\u00a0", " ")
	}
	return lines
}
