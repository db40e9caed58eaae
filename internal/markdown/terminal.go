package markdown

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark/ast"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/termtext"
)

// Terminal lays a text out in lines of at most width cells. No control character of the source gets through.
func Terminal(source string, width int) []string {
	d := parse(termtext.Safe(source))
	return terminal{d}.blocks(d.root, max(width, 4), true)
}

type terminal struct{ document }

func (t terminal) blocks(parent ast.Node, width int, spaced bool) (lines []string) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if spaced && lines != nil {
			lines = append(lines, "")
		}
		lines = append(lines, t.block(n, width)...)
	}
	return lines
}

func (t terminal) block(n ast.Node, width int) []string {
	switch n := n.(type) {
	case *ast.Heading:
		style := termtext.Bold
		if n.Level <= 2 {
			style = style.And(termtext.Magenta)
		}
		return termtext.Wrap(t.inline(n, style), width)
	case *ast.FencedCodeBlock:
		return t.nested(width, "  ", "  ", func(width int) []string { return Code(t.raw(n), string(n.Language(t.source)), width) })
	case *ast.CodeBlock:
		return t.nested(width, "  ", "  ", func(width int) []string { return Code(t.raw(n), "", width) })
	case *ast.HTMLBlock:
		return termtext.Wrap(t.raw(n), width)
	case *ast.Blockquote:
		bar := termtext.Faint.Of("│ ")
		return t.nested(width, bar, bar, func(width int) []string { return t.blocks(n, width, true) })
	case *ast.List:
		return t.list(n, width)
	case *ast.ThematicBreak:
		return []string{termtext.Faint.Of(strings.Repeat("─", min(width, 40)))}
	}
	if grid, ok := t.table(n); ok {
		return grid.lay(width)
	}
	return termtext.Wrap(t.inline(n, ""), width)
}

// nested indents what lay returns, while there is room to.
func (terminal) nested(width int, first, rest string, lay func(width int) []string) []string {
	if room := width - ansi.StringWidth(first); room >= 4 {
		return termtext.Indent(lay(room), first, rest)
	}
	return lay(width)
}

func (t terminal) list(n *ast.List, width int) (lines []string) {
	number := n.Start
	for item := n.FirstChild(); item != nil; item = item.NextSibling() {
		mark := "• "
		if n.IsOrdered() {
			mark, number = fmt.Sprint(number, ". "), number+1
		}
		if !n.IsTight && lines != nil {
			lines = append(lines, "")
		}
		lines = append(lines, t.nested(width, termtext.Faint.Of(mark), strings.Repeat(" ", ansi.StringWidth(mark)), func(width int) []string {
			return t.blocks(item, width, !n.IsTight)
		})...)
	}
	return lines
}

// lay narrows the widest columns until they fit, and wraps their cells.
func (t table) lay(width int) (lines []string) {
	const gap, narrowest = 2, 4
	styled := func(source string, style termtext.Style) string {
		d := phrase(source)
		return terminal{d}.inline(d.root, style)
	}
	if t.lead != "" {
		lines = termtext.Wrap(styled(t.lead, ""), width)
	}
	rows, widths := t.rows, make([]int, len(t.right))
	for r, cells := range rows {
		for i := range cells {
			cells[i] = styled(cells[i], cond.If(r == 0, termtext.Bold))
			widths[i] = min(max(widths[i], ansi.StringWidth(cells[i])), width)
		}
	}
	total := gap * (len(widths) - 1)
	for _, w := range widths {
		total += w
	}
	for ; total > width && slices.Max(widths) > narrowest; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for i, cells := range rows {
		if total > width {
			lines = append(lines, termtext.Wrap(strings.Join(cells, " | "), width)...)
		} else if lines = append(lines, tableRow(cells, widths, t.right)...); i == 0 {
			lines = append(lines, termtext.Faint.Of(strings.Repeat("─", total)))
		}
	}
	return lines
}

func tableRow(cells []string, widths []int, right []bool) (lines []string) {
	at := 0
	for i, cell := range cells {
		for j, part := range termtext.Wrap(cell, max(widths[i], 1)) {
			if j == len(lines) {
				lines = append(lines, "")
			}
			start := at
			if right[i] {
				start += widths[i] - ansi.StringWidth(part)
			}
			lines[j] += strings.Repeat(" ", max(start-ansi.StringWidth(lines[j]), 0)) + part
		}
		at += widths[i] + 2
	}
	return lines
}

func (t terminal) inline(parent ast.Node, style termtext.Style) string {
	var b strings.Builder
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if value, ok := t.leaf(n); ok {
			b.WriteString(style.Of(termtext.Safe(value))) // an entity can spell a control character
			continue
		}
		switch n := n.(type) {
		case *ast.CodeSpan:
			b.WriteString(t.inline(n, style.And(termtext.Cyan)))
		case *ast.Emphasis:
			b.WriteString(t.inline(n, style.And(map[int]termtext.Style{1: termtext.Italic, 2: termtext.Bold, struck: termtext.Struck}[n.Level])))
		case *ast.Link, *ast.Image:
			// The address is always shown, so that a label cannot disguise it.
			if b.WriteString(t.inline(n, style.And(termtext.Underline))); t.plain(n) != destination(n) {
				b.WriteString(termtext.Faint.Of(" (" + destination(n) + ")"))
			}
		default:
			b.WriteString(t.inline(n, style))
		}
	}
	return b.String()
}
