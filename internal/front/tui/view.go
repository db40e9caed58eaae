package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/spend"
	"github.com/talaria/talaria/internal/termtext"
)

// liveRows is the most that the live part may take. The rest is room for printing.
func (c *chat) liveRows() int { return max(c.height*3/4, 1) }

// View implements [tea.Model].
func (c *chat) View() tea.View {
	if c.leaving || c.suspended {
		return tea.NewView("")
	} else if c.pager != nil {
		return tea.View{Content: c.pager.view(c.width, c.height), AltScreen: true}
	}
	input, cursor := c.inputView()
	above := append(c.workView(), "")
	above = above[max(len(above)-max(c.liveRows()-len(input), 0), 0):]
	v := tea.NewView(strings.Join(append(above, input...), "\n"))
	if v.Cursor = cursor; cursor != nil {
		cursor.Y, cursor.Shape, cursor.Blink = cursor.Y+len(above), tea.CursorBlock, true // which is how it asks for the terminal's own
	}
	return v
}

func (c *chat) inputView() ([]string, *tea.Cursor) {
	if c.picker != nil {
		return c.picker.view(c.width, c.liveRows()-1), tea.NewCursor(2+cells(c.picker.query), 1)
	}
	c.editor.dir, c.editor.area.Placeholder = c.glance.Dir, "Ask anything. / for commands, @ for files"
	if c.prompt != nil {
		c.editor.area.Placeholder = ""
	} else if c.busy {
		c.editor.area.Placeholder = "Type to " + string(c.screen.Busy)
	}
	lines := strings.Split(c.editor.area.View(), "\n")
	switch {
	case len(c.editor.offers) > 0:
		lines = append(lines, menu(c.editor.offers, c.editor.chosen, c.width, c.liveRows()-len(lines)-1)...)
	case time.Since(c.interrupted) < secondPress:
		lines = append(lines, termtext.Faint.Of("  Ctrl+C again leaves"))
	case c.screen.StatusBar:
		lines = append(lines, c.statusBar())
	}
	return lines, c.editor.area.Cursor()
}

// workView is what the agent is doing, and what waits for it.
func (c *chat) workView() (lines []string) {
	if c.prompt != nil {
		return c.promptView()
	}
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	spinner := termtext.Magenta.Of(string(frames[time.Now().UnixMilli()/100%int64(len(frames))]))
	switch {
	case len(c.text) > c.settled:
		lines = append([]string{""}, c.unsettled()...)
	case len(c.reasoning) > 0 && c.screen.Reasoning:
		thought := c.thought(c.reasoning[max(len(c.reasoning)-2000, 0):])
		lines = append([]string{""}, thought[max(len(thought)-maxReasoningLines, 0):]...)
	case c.busy && len(c.running) > 0:
		if lines = c.liveCalls(spinner); !c.inCalls {
			lines = slices.Insert(lines, 0, "")
		}
	}
	if c.busy && len(c.running) == 0 || c.activity != "" {
		doing := cmp.Or(termtext.Line(c.activity), cond.Pick(len(c.text) > 0, "Writing", "Thinking"))
		if c.busy {
			doing += " · " + time.Since(c.began).Round(time.Second).String()
		}
		lines = append(lines, "", fit(spinner+" "+termtext.Faint.Of(doing+" · Esc stops"), c.width-1))
	}
	lines = append(lines, c.todoView()...)
	for i, say := range c.waiting {
		if i == 3 {
			return append(lines, termtext.Faint.Of(fmt.Sprintf("  and %d more", len(c.waiting)-i)))
		} else if c.busy {
			label := "queued: "
			if say.Mode == core.Steer {
				label = "steering: "
			}
			lines = append(lines, fit(termtext.Faint.Of("  ↳ "+label)+termtext.Line(fmt.Sprintf("%.500s", command.Typed(say.Text))), c.width-1))
		}
	}
	return lines
}

// todoView shows the list around its first open item, while it has one.
func (c *chat) todoView() (lines []string) {
	const most = 6
	list := c.glance.Todo
	open := slices.IndexFunc(list, func(t talaria.Todo) bool { return t.Status == "pending" || t.Status == "in_progress" })
	if open < 0 {
		return nil
	}
	from := max(min(open-1, len(list)-most), 0)
	for _, item := range list[from:min(from+most, len(list))] {
		mark := map[string]string{"pending": "○", "in_progress": "◐", "completed": "●", "cancelled": "×"}[item.Status]
		style := map[string]termtext.Style{"in_progress": termtext.Bold, "completed": termtext.Faint, "cancelled": termtext.Faint.And(termtext.Struck)}[item.Status]
		lines = append(lines, "  "+style.Of(fit(mark+" "+termtext.Line(item.Content), c.room())))
	}
	if more := len(list) - from - most; more > 0 {
		lines = append(lines, termtext.Faint.Of(fmt.Sprintf("    and %d more", more)))
	}
	return slices.Insert(lines, 0, "")
}

// statusBar shortens the gauge and then the model's name, rather than lose a figure.
func (c *chat) statusBar() string {
	g, faint, alarm := c.glance, termtext.Faint.Of, termtext.Red.And(termtext.Bold).Of
	if g.Window == 0 {
		return ""
	}
	share := min(100*g.Tokens/g.Window, 100)
	colour := termtext.Green
	for i, from := range []int{50, 80, 95} {
		if share >= from {
			colour = []termtext.Style{termtext.Yellow, termtext.Red, termtext.Red.And(termtext.Bold)}[i]
		}
	}
	gauge := func(size int) string {
		full := (share*size + 99) / 100
		return colour.Of(strings.Repeat("━", full)) + faint(strings.Repeat("─", size-full)+fmt.Sprint(" ", share, "%"))
	}
	parts := []string{faint(termtext.Line(g.Model)), gauge(10) + faint(fmt.Sprintf(" of %dk", g.Window/1000)), faint(spend.Dollars(g.Cost))}
	add := func(applies bool, part string) {
		if applies {
			parts = append(parts, part)
		}
	}
	add(g.Held, faint(g.Place))
	add(!g.Held, alarm(g.Place))
	add(g.Yolo, alarm("yolo"))
	add(g.Goal.State == core.GoalActive, termtext.Magenta.Of(fmt.Sprintf("goal %d/%d", g.Goal.Turns, g.Goal.Budget)))
	add(g.Background > 0, termtext.Cyan.Of(fmt.Sprint(g.Background, " running")))
	add(len(c.screen.Images) > 0, termtext.Cyan.Of(fmt.Sprint(len(c.screen.Images), " attached")))
	add(g.Profile != config.DefaultProfile || c.width >= 100, faint(g.Profile))
	line := func() string { return "  " + strings.Join(parts, faint(" · ")) }
	if cells(line()) >= c.width {
		name := termtext.Line(g.Model[strings.LastIndexByte(g.Model, '/')+1:])
		parts[0], parts[1] = "", gauge(4)
		parts[0] = faint(fit(name, max(c.width-1-cells(line()), 8)))
	}
	return fit(line(), c.width-1)
}
