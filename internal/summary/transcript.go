package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/clip"
)

// Transcript writes messages as numbered text, each part cut to about the given bytes.
func Transcript(messages []core.Message, each int) string {
	return strings.Join(lines(messages, func(text string) string { return clip.Ends(text, each) }), "\n\n")
}

// Digest adds a line for each message to an earlier digest. To stay within budget
// it drops the oldest lines, and what the user said last of all.
func Digest(earlier string, messages []core.Message, budget int) string {
	const heading = "Since then, in short (older lines may be missing):"
	all := brief(messages, 140)
	if earlier != "" {
		all = append(strings.Split(earlier, "\n")[1:], all...)
	}
	keep := make([]bool, len(all))
	take := func(room int, wanted func(line string) bool) {
		for i := len(all) - 1; i >= 0 && len(all[i]) < room; i-- {
			if !keep[i] && wanted(all[i]) {
				keep[i], room, budget = true, room-len(all[i])-1, budget-len(all[i])-1
			}
		}
	}
	take(budget/2, func(line string) bool { _, rest, _ := strings.Cut(line, " "); return strings.HasPrefix(rest, "user: ") })
	take(budget, func(string) bool { return true })
	kept := []string{heading}
	for i, line := range all {
		if keep[i] {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}

func lines(messages []core.Message, shorten func(string) string) (all []string) {
	for _, m := range messages {
		text := m.Text()
		if slices.ContainsFunc(m.Parts, func(p core.Part) bool { return p.Image != nil }) {
			text += " [image]"
		}
		if text != "" {
			all = append(all, fmt.Sprintf("#%d %s: %s", m.Seq, m.Role, shorten(text)))
		}
		for _, call := range m.Calls() {
			all = append(all, fmt.Sprintf("#%d call: %s", m.Seq, shorten(call.Name+" "+call.Args)))
		}
		for _, r := range m.Results {
			all = append(all, fmt.Sprintf("#%d result (%s): %s", r.Seq, r.Status, shorten(r.Text)))
		}
	}
	return all
}

// Messages returns what was said in some entries, each result as a message of its own.
func Messages(entries []core.Entry) (messages []core.Message) {
	for _, e := range entries {
		switch body := e.Body.(type) {
		case core.Message:
			body.Seq = e.Seq
			messages = append(messages, body)
		case core.Result:
			body.Seq = e.Seq
			messages = append(messages, core.Message{Role: core.RoleTool, Seq: e.Seq, Results: []core.Result{body}})
		}
	}
	return messages
}

// Brief writes entries as a line each, of up to width characters and a label.
func Brief(entries []core.Entry, width int) []string { return brief(Messages(entries), width) }

func brief(messages []core.Message, width int) []string {
	return lines(messages, func(text string) string {
		line := []rune(strings.Join(strings.Fields(text[:min(len(text), 8*width)]), " "))
		if len(line) > width || len(text) > 8*width {
			line = append(line[:min(len(line), width)], '…')
		}
		return string(line)
	})
}

// Excerpt writes a search's hit between the messages around it.
func Excerpt(around []core.Entry, hit int64, snippet string) (excerpt []string) {
	for i, e := range around {
		lines, mark := Brief(around[i:i+1], 160), "  "
		if e.Seq == hit && lines != nil {
			label, _, _ := strings.Cut(lines[0], ": ")
			lines, mark = []string{label + ": " + snippet}, "> "
		}
		for _, line := range lines {
			excerpt = append(excerpt, mark+line)
		}
	}
	return excerpt
}

// ForReview writes messages with most of what the user said, and little of what tools printed.
func ForReview(messages []core.Message) string {
	var parts []string
	for i, m := range messages {
		parts = append(parts, Transcript(messages[i:i+1], map[core.Role]int{core.RoleUser: 3000, core.RoleAssistant: 1000, core.RoleTool: 400}[m.Role]))
	}
	return strings.Join(parts, "\n\n")
}
