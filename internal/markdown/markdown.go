// Package markdown parses what models write, once, and lays it out for each place that shows it.
package markdown

import (
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

var shared = sync.OnceValue(func() parser.Parser { return newParser(boundedBlocks()...) })

func newParser(blocks ...util.PrioritizedValue) parser.Parser {
	return parser.NewParser(parser.WithBlockParsers(blocks...), parser.WithInlineParsers(boundedInlines()...))
}

// document is a parsed text.
type document struct {
	source []byte
	root   ast.Node
}

func parse(source string) document {
	d := document{source: []byte(source)}
	d.root = shared().Parse(text.NewReader(d.source))
	return d
}

// raw is the text of a code block or of HTML, which stays text.
func (d document) raw(n ast.Node) string {
	body := string(n.Lines().Value(d.source))
	if html, ok := n.(*ast.HTMLBlock); ok && html.HasClosure() {
		body += string(html.ClosureLine.Value(d.source))
	}
	return strings.TrimRight(body, "\n")
}

// leaf returns the text of an inline node that has no markup inside it.
func (d document) leaf(n ast.Node) (string, bool) {
	switch n := n.(type) {
	case *ast.Text:
		value := n.Value(d.source)
		if !n.IsRaw() {
			value = util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(value)))
		}
		if n.SoftLineBreak() || n.HardLineBreak() {
			return string(value) + "\n", true
		}
		return string(value), true
	case *ast.String:
		return string(n.Value), true
	case *ast.RawHTML:
		return string(n.Segments.Value(d.source)), true
	case *ast.AutoLink:
		return string(n.Label(d.source)), true
	}
	return "", false
}

// plain is the text of a node's children, with no markup.
func (d document) plain(n ast.Node) string {
	var b strings.Builder
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		if value, ok := d.leaf(child); ok {
			b.WriteString(value)
		} else {
			b.WriteString(d.plain(child))
		}
	}
	return b.String()
}

func destination(n ast.Node) string {
	if link, ok := n.(*ast.Link); ok {
		return string(link.Destination)
	}
	return string(n.(*ast.Image).Destination)
}

// Settled returns how many bytes of a text that is still growing are whole blocks, which
// nothing that follows can change.
func Settled(source string) (n int) {
	var f fence
	blank, at := false, 0
	for line := range strings.Lines(source) {
		if f.marks == "" && blank && strings.TrimLeft(line, " \t\r\n") == line {
			n = at
		}
		f.see(line)
		blank, at = strings.TrimSpace(line) == "", at+len(line)
	}
	return n
}

// fence is the code block that is open after some lines, if any.
type fence struct{ marks, opening string }

func (f *fence) see(line string) {
	line = strings.TrimSpace(line)
	marks := line[:len(line)-len(strings.TrimLeft(line, "`~"))]
	if f.marks == "" && len(marks) >= 3 && !strings.Contains(line[len(marks):], "`") {
		*f = fence{marks, line}
	} else if marks == line && strings.HasPrefix(marks, f.marks) {
		*f = fence{}
	}
}

// Escape makes Markdown that reads as a text does.
func Escape(text string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "`", "\\`", "[", `\[`, "~", `\~`, "\n#", "\n\\#", "\n>", "\n\\>").Replace(text)
}
