package files

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/talaria/talaria/internal/textfile"
)

// rewrite returns the text that takes a match's place. A line that old and new
// share keeps the file's own bytes, however the model spelled it. A new line
// gets the file's line ending and, after a loose match, its indentation.
func (m match) rewrite(text, old, replacement string) string {
	old, replacement = textfile.WithNewline(old, "\n"), textfile.WithNewline(replacement, "\n")
	have := strings.SplitAfter(text[m.from:m.to], "\n")
	line, _, complete := strings.Cut(text[m.from:], "\n")
	newline := textfile.Newline(line + "\n")
	if !complete {
		newline = textfile.Newline(text)
	}
	var indent indents
	if m.tolerance == allSpace {
		indent = learnIndents(strings.Split(old, "\n"), have, startsLine(text, m.from))
	}

	var b strings.Builder
	done, at := 0, 0 // lines and bytes of old that are behind us
	skip := func(to int) (lines []string) {
		n := min(len(slices.Collect(strings.Lines(old[at:to]))), len(have)-done)
		lines, done, at = have[done:done+n], done+n, to
		return lines
	}
	for _, edit := range udiff.Lines(old, replacement) {
		b.WriteString(strings.Join(skip(edit.Start), ""))
		skip(edit.End)
		for line := range strings.Lines(edit.New) {
			switch {
			case b.Len() > 0 || m.tolerance < allSpace:
				line = indent.apply(line)
			case startsLine(text, m.from) && indentOf(old) == "":
				line = indentOf(have[0]) + line // the model began at the first word
			case startsLine(text, m.from):
				line = indent.apply(line)
			}
			b.WriteString(textfile.WithNewline(line, newline))
		}
	}
	return b.String() + strings.Join(have[done:], "")
}

// indents translates the model's indentation into the file's, from the pairs
// that the matched lines show. They are sorted by the model's depth.
type indents []indentPair

type indentPair struct{ model, file string }

func learnIndents(old, have []string, firstCounts bool) indents {
	var in indents
	for i, line := range slices.Backward(old[:min(len(old), len(have))]) {
		model := indentOf(line)
		known := slices.ContainsFunc(in, func(p indentPair) bool { return p.model == model })
		if strings.TrimSpace(line) != "" && !known && (i > 0 || firstCounts) {
			in = append(in, indentPair{model, indentOf(have[i])})
		}
	}
	slices.SortFunc(in, func(a, b indentPair) int { return cmp.Compare(width(a.model), width(b.model)) })
	return in
}

func (in indents) apply(line string) string {
	if len(in) == 0 || strings.TrimSpace(line) == "" {
		return line
	}
	model, nearest := indentOf(line), in[0]
	for _, pair := range in {
		if pair.model == model {
			return pair.file + line[len(model):]
		} else if width(pair.model) <= width(model) {
			nearest = pair
		}
	}
	// A depth that the match did not show: keep the proportions of those it did.
	first, last := in[0], in[len(in)-1]
	tabs := strings.Contains(last.file, "\t") || last.file == "" && strings.Contains(model, "\t")
	fileStep, modelStep := width(last.file)-width(first.file), width(last.model)-width(first.model)
	if fileStep <= 0 || modelStep <= 0 {
		fileStep, modelStep = 1, 1
	}
	depth := max(width(nearest.file)+(width(model)-width(nearest.model))*fileStep/modelStep, 0)
	if tabs {
		return strings.Repeat("\t", (depth+tabWidth-1)/tabWidth) + line[len(model):]
	}
	return strings.Repeat(" ", depth) + line[len(model):]
}

const tabWidth = 4

func width(indent string) int { return len(indent) + (tabWidth-1)*strings.Count(indent, "\t") }
