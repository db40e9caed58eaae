package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/talaria/talaria/internal/textfile"
)

// Mapping writes pairs of key and value as one line of YAML, without the empty ones.
func Mapping(pairs ...string) string {
	var fields []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			fields = append(fields, pair[0]+": "+inFlow(pair[1]))
		}
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

func inFlow(text string) string {
	if plainValue().MatchString(text) && spell(text) == text && !strings.Contains(text, ":") {
		return text
	}
	return strconv.Quote(text)
}

// render writes a node on one line, with its ${VAR}s as they were.
func render(n *node) string {
	var items []string
	for _, item := range n.items {
		if text := render(item); n.kind == mapping {
			items = append(items, inFlow(item.key)+": "+text)
		} else {
			items = append(items, text)
		}
	}
	switch n.kind {
	case list:
		return "[" + strings.Join(items, ", ") + "]"
	case mapping:
		return "{" + strings.Join(items, ", ") + "}"
	case scalar:
		if n.quoted {
			return strconv.Quote(n.text)
		}
		return inFlow(n.text)
	default:
		return "null"
	}
}

// trail returns the nodes from the root down a path, as far as they exist.
func (doc *Document) trail(path []string) ([]*node, error) {
	root, err := parseYAML(textfile.Clean([]byte(doc.text)))
	if err != nil {
		return nil, err
	}
	nodes := []*node{root}
	for _, key := range path {
		next := nodes[len(nodes)-1].child(key)
		if next == nil {
			break
		}
		nodes = append(nodes, next)
	}
	return nodes, nil
}

// Append adds an item, as [Mapping] writes one, to the end of a list.
func (doc *Document) Append(key, item string) error {
	path := strings.Split(key, ".")
	nodes, err := doc.trail(path)
	if err != nil {
		return err
	}
	if old := nodes[len(nodes)-1]; len(nodes) <= len(path) || old.kind == null {
		if doc.text, err = splice(doc.text, doc.newline, path, ""); err == nil {
			nodes, err = doc.trail(path)
		}
		if err != nil {
			return err
		}
	}
	old, e := nodes[len(nodes)-1], editor{slices.Collect(strings.Lines(doc.text)), doc.newline}
	items, indent := old.items, old.column+1
	if old.kind != list && old.kind != null {
		items = []*node{old}
	}
	whole := render(&node{kind: list, items: items})
	whole = strings.Replace(whole[:len(whole)-1]+", "+item+"]", "[, ", "[", 1)
	if old.kind != null && (old.flow || old.kind != list) {
		doc.text, err = splice(doc.text, doc.newline, path, whole)
		return err
	}
	if len(items) > 0 {
		indent = strings.IndexByte(e.lines[e.dashOf(items[0])-1], '-')
	}
	end := e.endOf(old)
	line := strings.Repeat(" ", max(indent, 0)) + "- " + item + doc.newline
	want, _ := parseYAML(whole)
	return doc.accept(endLine(strings.Join(e.lines[:end], ""), doc.newline)+line+strings.Join(e.lines[end:], ""), with(nodes[0], path, want), key)
}

// Delete removes a key, or a list's item by its index, if it is there.
func (doc *Document) Delete(key string) error {
	path := strings.Split(key, ".")
	nodes, err := doc.trail(path)
	if err != nil || len(nodes) <= len(path) {
		return err
	}
	parent, gone := nodes[len(nodes)-2], nodes[len(nodes)-1]
	rest := *parent
	rest.items = slices.DeleteFunc(slices.Clone(parent.items), func(item *node) bool { return item == gone })
	want := with(nodes[0], path[:len(path)-1], &rest)
	// What is in brackets, or is left empty, is written anew.
	if i := slices.IndexFunc(nodes[1:len(nodes)-1], func(n *node) bool { return n.flow || n == parent && len(rest.items) == 0 }); i >= 0 {
		changed := want
		for _, name := range path[:i+1] {
			changed = changed.child(name)
		}
		doc.text, err = splice(doc.text, doc.newline, path[:i+1], render(changed))
		return err
	}
	e := editor{slices.Collect(strings.Lines(doc.text)), doc.newline}
	from, to := gone.line, e.endOf(gone)
	if parent.kind == list {
		from = e.dashOf(gone)
		to = e.endOf(&node{line: from, column: strings.IndexByte(e.lines[from-1], '-') + 1})
	}
	if len(want.items) == 0 {
		want = &node{}
	}
	return doc.accept(strings.Join(slices.Delete(e.lines, from-1, to), ""), want, key)
}

// dashOf returns the line on which a list's item begins.
func (e editor) dashOf(item *node) int {
	line := max(min(item.line, len(e.lines)), 1)
	for line > 1 && !strings.HasPrefix(strings.TrimSpace(e.lines[line-1]), "-") {
		line--
	}
	return line
}

func (doc *Document) accept(edited string, want *node, key string) error {
	if after, err := parseYAML(textfile.Clean([]byte(edited))); err != nil || !same(after, want) {
		return fmt.Errorf("cannot change %s without disturbing the rest; edit the file by hand", key)
	}
	doc.text = edited
	return nil
}
