package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/talaria/talaria/internal/textfile"
)

var plainValue = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w/~.][\w/.:@+=~ -]*$`) })

// spell writes a value as YAML on one line.
func spell(value string) string {
	n, err := parseYAML(value)
	oneLine := err == nil && !strings.ContainsAny(value, "\r\n")
	if oneLine && (n.flow || n.kind == scalar && n.text == value && plainValue().MatchString(value)) {
		return value
	}
	return strconv.Quote(value)
}

// splice sets the value at path by changing only the text that holds it. A YAML
// encoder would reformat the whole file. The result is parsed again, and is
// refused unless it differs from the original in just that value.
func splice(text, newline string, path []string, written string) (string, error) {
	root, err := parseYAML(textfile.Clean([]byte(text)))
	if err != nil {
		return "", err
	}
	value, err := parseYAML(written)
	if err != nil {
		return "", err
	}
	e := editor{slices.Collect(strings.Lines(text)), newline}
	doc := Document{text, newline}
	err = doc.accept(e.set(root, path, written), with(root, path, value), strings.Join(path, "."))
	return doc.text, err
}

type editor struct {
	lines   []string
	newline string
}

func (e editor) set(root *node, path []string, written string) string {
	n, bracketed := root, false
	for len(path) > 0 {
		next := n.child(path[0])
		if next == nil || next.merged {
			break
		}
		n, path, bracketed = next, path[1:], n.flow
	}
	switch {
	case len(path) > 0 && n.kind == mapping && len(n.items) > 0 && n.flow:
		first := n.items[0]
		before, after := e.cut(first.line, first.column)
		return before + path[0] + ": " + inBraces(path[1:], written) + ", " + after
	case len(path) > 0 && n == root:
		if root.flow {
			e.lines = slices.DeleteFunc(e.lines, func(line string) bool { return strings.TrimSpace(line) == "{}" })
		}
		indent := 0
		if len(n.items) > 0 {
			indent = n.items[0].column - 1
		}
		return endLine(strings.Join(e.lines, ""), e.newline) + e.block(path, written, indent)
	case len(path) > 0 && n.kind == mapping && len(n.items) > 0:
		last := n.items[len(n.items)-1]
		if i := slices.IndexFunc(n.items, func(item *node) bool { return item.merged }); i > 0 {
			last = n.items[i-1]
		}
		end := e.endOf(last)
		return endLine(strings.Join(e.lines[:end], ""), e.newline) + e.block(path, written, last.column-1) + strings.Join(e.lines[end:], "")
	}
	return e.replace(n, path, written, bracketed)
}

var (
	keyText   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^("[^"]*"|'[^']*'|.*?)[ \t]*:([ \t]+|\r?\n|$)`) })
	lineValue = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^("(\\.|[^"\\])*"|'(''|[^'])*'|[^#\s](\S|[ \t]+[^#\s])*)?`)
	})
	flowValue = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^("(\\.|[^"\\])*"|'(''|[^'])*'|\[[^\]]*\]|[^,}\s]([ \t]*[^,}\s])*)?`)
	})
)

// replace swaps the value of the key n, keeping a comment on the key's line.
func (e editor) replace(n *node, below []string, written string, bracketed bool) string {
	before, after := e.cut(n.line, n.column)
	key := keyText().FindStringSubmatch(after)
	if key == nil {
		return ""
	}
	head := strings.TrimRight(key[0], " \t\r\n")
	before += head
	rest := strings.TrimLeft(after[len(head):], " \t")
	if bracketed {
		return before + " " + inBraces(below, written) + rest[len(flowValue().FindString(rest)):]
	}
	remark, _, _ := strings.Cut(rest[len(lineValue().FindString(rest)):], "\n")
	if remark = strings.TrimRight(remark, "\r"); strings.HasPrefix(remark, "#") {
		remark = " " + remark
	}
	following := strings.Join(e.lines[e.endOf(n):], "")
	if len(below) > 0 {
		return before + remark + e.newline + e.block(below, written, n.column+1) + following
	}
	return before + strings.TrimRight(" "+written, " ") + remark + e.newline + following
}

// cut splits the text at a position, whose column counts characters from 1.
func (e editor) cut(line, column int) (before, after string) {
	if line < 1 || line > len(e.lines) || column < 1 {
		return "", ""
	}
	runes := []rune(e.lines[line-1])
	column = min(column-1, len(runes))
	return strings.Join(e.lines[:line-1], "") + string(runes[:column]), string(runes[column:]) + strings.Join(e.lines[line:], "")
}

// endOf returns the last line of a key's value.
func (e editor) endOf(n *node) int {
	end := min(n.line, len(e.lines))
	for i := end; i < len(e.lines); i++ {
		content := strings.TrimSpace(e.lines[i])
		if content == "" || content[0] == '#' {
			continue
		}
		indent := strings.Index(e.lines[i], content)
		if indent < n.column-1 || indent == n.column-1 && (n.kind != list || !strings.HasPrefix(content+" ", "- ")) {
			break
		}
		end = i + 1
	}
	return end
}

func (e editor) block(path []string, written string, indent int) string {
	line := strings.Repeat(" ", max(indent, 0)) + path[0] + ":"
	if len(path) == 1 {
		return strings.TrimRight(line+" "+written, " ") + e.newline
	}
	return line + e.newline + e.block(path[1:], written, indent+2)
}

func inBraces(path []string, written string) string {
	if len(path) == 0 {
		return written
	}
	return "{" + path[0] + ": " + inBraces(path[1:], written) + "}"
}

// child finds a mapping's key or a list's index.
func (n *node) child(key string) *node {
	if i, err := strconv.Atoi(key); err == nil && n.kind == list && i >= 0 && i < len(n.items) {
		return n.items[i]
	}
	return n.get(key)
}

// with returns the tree as it should be after the edit, or nil if the edit
// would throw away a value that stands in the way.
func with(n *node, path []string, value *node) *node {
	if len(path) == 0 {
		changed := *value
		changed.key = n.key
		return &changed
	}
	changed := *n
	changed.items = slices.Clone(n.items)
	child := n.child(path[0])
	if child == nil {
		if n.kind == scalar || n.kind == list {
			return nil
		}
		child = &node{key: path[0]}
		changed.kind, changed.items = mapping, append(changed.items, child)
	}
	changed.items[slices.Index(changed.items, child)] = with(child, path[1:], value)
	if slices.Contains(changed.items, nil) {
		return nil
	}
	return &changed
}

func same(a, b *node) bool {
	if a == nil || b == nil || a.kind != b.kind || a.text != b.text || len(a.items) != len(b.items) {
		return false
	}
	for i, item := range a.items {
		other := b.items[i]
		if a.kind == mapping {
			other = b.get(item.key)
		}
		if !same(item, other) {
			return false
		}
	}
	return true
}
