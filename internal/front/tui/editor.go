package tui

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"mvdan.cc/sh/v3/shell"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/termtext"
	"github.com/talaria/talaria/internal/textfile"
)

// A paste beyond these stands in the editor as a label, which keeps typing quick.
const (
	maxPastedLines = 10
	maxPastedBytes = 1500
)

type editor struct {
	ctx   context.Context
	agent Agent
	area  textarea.Model
	// pastes are pairs of a label and the text that it stands for.
	pastes []string

	past   []string
	loaded bool
	// back is how far into the past the editor has gone, and draft what it held before.
	back  int
	draft string

	completion
	outside bool // another program has the terminal
}

func newEditor(ctx context.Context, agent Agent) editor {
	area := textarea.New()
	area.ShowLineNumbers, area.DynamicHeight, area.MinHeight, area.MaxWidth, area.MaxContentHeight = false, true, 1, 0, 10_000
	area.KeyMap.InsertNewline = key.NewBinding(key.WithKeys("alt+enter", "shift+enter", "ctrl+j"))
	area.SetStyles(textarea.Styles{Focused: textarea.StyleState{Placeholder: lipgloss.NewStyle().Faint(true), Selection: lipgloss.NewStyle().Reverse(true)}})
	area.SetVirtualCursor(false)
	area.SetPromptFunc(2, func(line textarea.PromptInfo) string {
		return cond.Pick(line.LineNumber == 0, promptMark(), "  ")
	})
	area.Focus()
	return editor{ctx: ctx, agent: agent, area: area}
}

func (e *editor) resize(width, height int) {
	e.area.MaxHeight = max(height/3, 1)
	e.area.SetWidth(max(width-1, 4))
}

func (e *editor) empty() bool { return e.area.Value() == "" }

func (e *editor) set(text string) {
	e.area.SetValue(text)
	e.area, _ = e.area.Update(nil) // scrolls to the cursor
	e.offers = nil
}

func (e *editor) key(msg tea.KeyPressMsg) {
	line := e.area.LineInfo()
	switch name := msg.String(); {
	case (name == "up" || name == "ctrl+p") && e.area.Line() == 0 && line.RowOffset == 0:
		e.travel(1)
	case (name == "down" || name == "ctrl+n") && e.area.Line() == e.area.LineCount()-1 && line.RowOffset == line.Height-1:
		e.travel(-1)
	default:
		e.area, _ = e.area.Update(msg)
		e.offer()
	}
}

// fold returns text as it should stand in the editor, which cannot hold a tab.
func (e *editor) fold(text string) string {
	text = termtext.Safe(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
	lines := strings.Count(strings.TrimRight(text, "\n"), "\n") + 1
	if lines <= maxPastedLines && len(text) <= maxPastedBytes && !strings.Contains(text, "\t") {
		return text
	}
	label := fmt.Sprintf("[Pasted #%d: %d lines]", len(e.pastes)/2+1, lines)
	if lines == 1 {
		label = fmt.Sprintf("[Pasted #%d: %d bytes]", len(e.pastes)/2+1, len(text))
	}
	e.pastes = append(e.pastes, label, text)
	return label
}

func (e *editor) paste(text string) {
	e.area, _ = e.area.Update(tea.PasteMsg{Content: e.fold(text)})
	e.offers = nil
}

func (e *editor) text() string { return strings.NewReplacer(e.pastes...).Replace(e.area.Value()) }

// take empties the editor. After a backslash it begins a new line instead.
func (e *editor) take() (draft, text string) {
	draft, text = e.area.Value(), e.text()
	if open, continued := strings.CutSuffix(draft, `\`); continued {
		e.set(open + "\n")
		return "", ""
	}
	e.shelve()
	return draft, strings.TrimSpace(text)
}

// shelve moves the draft to the history.
func (e *editor) shelve() {
	if text := strings.TrimSpace(e.text()); text != "" {
		e.past = append(e.past, text)
	}
	e.back = 0
	e.set("")
}

// history is read from the sessions when it is first wanted, so deleting one takes its lines away too.
func (e *editor) history() []string {
	if !e.loaded {
		stored := slices.DeleteFunc(e.agent.Prompts(e.ctx), func(text string) bool { return slices.Contains(e.past, text) })
		e.past, e.loaded = append(stored, e.past...), true
	}
	e.past = slices.Compact(e.past)
	return e.past
}

func (e *editor) travel(steps int) {
	past := e.history()
	if e.back == 0 {
		e.draft = e.area.Value()
	}
	if e.back = min(max(e.back+steps, 0), len(past)); e.back == 0 {
		e.set(e.draft)
	} else {
		e.recall(past[len(past)-e.back])
	}
}

func (e *editor) recall(text string) { e.set(e.fold(text)) }

// compose hands the draft to the user's own editor.
func (e *editor) compose(fail func(error)) tea.Cmd {
	f, err := os.CreateTemp("", "talaria-*.md")
	if err == nil {
		_, err = f.WriteString(e.text())
		err = cmp.Or(err, f.Close())
	}
	if err != nil {
		fail(err)
		return nil
	}
	e.outside = true
	return tea.ExecProcess(EditCommand(e.ctx, f.Name()), func(err error) tea.Msg {
		defer os.Remove(f.Name())
		data, failure := textfile.Read(f.Name(), engine.MaxTextBytes)
		return act(func() tea.Cmd {
			if e.outside = false; cmp.Or(err, failure) != nil {
				fail(fmt.Errorf("the draft is unchanged, as the editor failed (%w); check $EDITOR", cmp.Or(err, failure)))
			} else {
				e.recall(strings.TrimRight(textfile.Clean(data), "\n"))
			}
			return nil
		})
	})
}

// EditCommand opens a file in $VISUAL or $EDITOR, which may have arguments of its own.
func EditCommand(ctx context.Context, path string) *exec.Cmd {
	chosen := cmp.Or(strings.TrimSpace(os.Getenv("VISUAL")), strings.TrimSpace(os.Getenv("EDITOR")))
	if runtime.GOOS == "windows" {
		words, _ := shell.Fields(filepath.ToSlash(chosen), nil) // its path may be in quotes
		if len(words) == 0 {
			words = []string{"notepad"}
		}
		return exec.CommandContext(ctx, words[0], append(words[1:], path)...)
	}
	return exec.CommandContext(ctx, "sh", "-c", cmp.Or(chosen, "vi")+` "$1"`, "sh", path)
}
