package markdown

import (
	"fmt"
	"html"
	"net/url"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"

	"github.com/talaria/talaria/internal/cond"
)

// HTML lays a text out for mail, Matrix and the web. HTML in it stays text, and an image becomes a
// link, so that showing it runs nothing and fetches nothing.
func HTML(source string) string { return HTMLWith(source, codeBlock) }

// HTMLWith is [HTML] with another layout for blocks of code, which must escape them.
func HTMLWith(source string, code func(text, language string) string) string {
	d := parse(source)
	return page{d, code}.children(d.root)
}

type page struct {
	document
	code func(text, language string) string
}

func tag(name, inner string) string { return "<" + name + ">" + inner + "</" + name + ">" }

func (p page) children(parent ast.Node) string {
	var b strings.Builder
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		b.WriteString(p.node(n))
	}
	return b.String()
}

func lines(text string) string { return strings.ReplaceAll(html.EscapeString(text), "\n", "<br>") }

func (p page) node(n ast.Node) string {
	if _, bare := n.(*ast.AutoLink); bare {
		address, _ := p.leaf(n)
		return anchor(lines(address), address)
	} else if value, ok := p.leaf(n); ok {
		return lines(value)
	}
	switch n := n.(type) {
	case *ast.Heading:
		return tag(fmt.Sprint("h", n.Level), p.children(n))
	case *ast.FencedCodeBlock:
		return p.code(p.raw(n), string(n.Language(p.source)))
	case *ast.CodeBlock:
		return p.code(p.raw(n), "")
	case *ast.HTMLBlock:
		return tag("p", lines(p.raw(n)))
	case *ast.ThematicBreak:
		return "<hr>"
	case *ast.Blockquote:
		return tag("blockquote", p.children(n))
	case *ast.List:
		if n.IsOrdered() {
			return fmt.Sprintf(`<ol start="%d">%s</ol>`, n.Start, p.children(n))
		}
		return tag("ul", p.children(n))
	case *ast.ListItem:
		return tag("li", p.children(n))
	case *ast.Paragraph:
		if grid, ok := p.table(n); ok {
			return grid.html()
		}
		return tag("p", p.children(n))
	case *ast.CodeSpan:
		return tag("code", html.EscapeString(p.plain(n)))
	case *ast.Emphasis:
		return tag(map[int]string{1: "em", 2: "strong", struck: "del"}[n.Level], p.children(n))
	case *ast.Link, *ast.Image:
		return anchor(lines(p.plain(n)), destination(n))
	}
	return p.children(n)
}

func codeBlock(text, language string) string {
	class := ""
	if language != "" {
		class = ` class="language-` + html.EscapeString(language) + `"`
	}
	return "<pre><code" + class + ">" + html.EscapeString(text) + "</code></pre>"
}

func anchor(label, address string) string {
	escaped := html.EscapeString(address)
	if label == "" {
		label = escaped
	}
	if u, err := url.Parse(address); err == nil && slices.Contains([]string{"http", "https", "mailto"}, u.Scheme) {
		return `<a href="` + escaped + `">` + label + "</a>"
	} else if label == escaped {
		return label
	}
	return label + " (" + escaped + ")"
}

func (t table) html() string {
	inline := func(source string) string {
		d := phrase(source)
		if d.root.FirstChild() == nil {
			return ""
		}
		return page{document: d}.children(d.root.FirstChild())
	}
	var b strings.Builder
	if t.lead != "" {
		b.WriteString(tag("p", inline(t.lead)))
	}
	b.WriteString("<table>")
	for i, row := range t.rows {
		b.WriteString("<tr>")
		for column, text := range row {
			cell := "td"
			if i == 0 {
				cell = "th"
			}
			b.WriteString("<" + cell + cond.If(t.right[column], ` align="right"`) + ">" + inline(text) + "</" + cell + ">")
		}
		b.WriteString("</tr>")
	}
	return b.String() + "</table>"
}
