package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxDepth  = 64
	maxValues = 20_000 // with aliases expanded
)

type kind int

const (
	null kind = iota
	scalar
	list
	mapping
)

// node is a YAML value with its aliases resolved. A scalar keeps its spelling,
// so that `off` and `3.10` can be whatever the setting's type asks for.
type node struct {
	kind   kind
	text   string
	quoted bool
	flow   bool
	items  []*node // of a list or a mapping
	size   int

	key    string // in the mapping above
	line   int    // of the key, or else of the value
	column int
	merged bool // it came from <<
}

func (n *node) get(key string) *node {
	if i := slices.IndexFunc(n.items, func(item *node) bool { return item.key == key }); i >= 0 && n.kind == mapping {
		return n.items[i]
	}
	return nil
}

func parseYAML(text string) (root *node, err error) {
	tokens := lexer.Tokenize(text)
	if err := checkSize(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		// Not the library's own text, which quotes the source and so any secret in it.
		return nil, fmt.Errorf("line %d: %s; check that line for stray characters, a repeated key, its quotes and its indentation (plain spaces, not tabs)",
			syntax.GetToken().Position.Line, syntax.GetMessage())
	} else if err != nil {
		return nil, err
	}
	root = &node{}
	anchors := anchors{}
	for _, doc := range file.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); doc.Body == nil || directive {
			continue
		}
		if root.kind != null {
			return nil, fmt.Errorf("line %d: a second YAML document begins; remove the --- above it", lineOf(doc.Body))
		}
		if root, err = anchors.convert(doc.Body, 0); err != nil {
			return nil, err
		}
	}
	return root, nil
}

// checkSize refuses what the parser would take minutes over.
func checkSize(tokens token.Tokens) error {
	if len(tokens) > 3*maxValues {
		return fmt.Errorf("it has more than %d values", maxValues)
	}
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType:
			dashes = t.Position.Column / 8
		default:
		}
		if max(brackets, dashes) > maxDepth {
			return tooDeep(t.Position.Line)
		}
	}
	return nil
}

func tooDeep(line int) error {
	return fmt.Errorf("line %d: nested more than %d levels deep", line, maxDepth)
}

func lineOf(n ast.Node) int {
	if t := n.GetToken(); t != nil {
		return t.Position.Line
	}
	return 0
}

type anchors map[string]*node

func (a anchors) convert(source ast.Node, depth int) (*node, error) {
	if source == nil {
		return &node{size: 1}, nil
	}
	n := &node{line: lineOf(source), size: 1}
	if depth > maxDepth {
		return nil, tooDeep(n.line)
	}
	switch v := source.(type) {
	case *ast.NullNode:
	case *ast.TagNode:
		return a.convert(v.Value, depth+1)
	case *ast.AnchorNode:
		value, err := a.convert(v.Value, depth+1)
		a[v.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := v.Value.GetToken().Value
		if a[name] == nil {
			return nil, fmt.Errorf("line %d: no anchor has that name; put a value that starts with * in quotes", n.line)
		}
		*n = *a[name]
	case *ast.LiteralNode:
		n.kind, n.text, n.quoted = scalar, v.Value.Value, true
	case *ast.SequenceNode:
		n.kind, n.flow = list, v.IsFlowStyle
		for _, value := range v.Values {
			item, err := a.convert(value, depth+1)
			if err != nil {
				return nil, err
			}
			n.add(item)
		}
	case *ast.MappingNode:
		n.kind, n.flow = mapping, v.IsFlowStyle
		if err := a.fill(n, v.Values, depth+1); err != nil {
			return nil, err
		}
	case *ast.MappingValueNode:
		n.kind = mapping
		if err := a.fill(n, []*ast.MappingValueNode{v}, depth+1); err != nil {
			return nil, err
		}
	default:
		t := source.GetToken()
		n.kind, n.text = scalar, t.Value
		n.quoted = t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType
	}
	if n.size > maxValues {
		return nil, fmt.Errorf("line %d: more than %d values, with aliases counted", n.line, maxValues)
	}
	return n, nil
}

func (a anchors) fill(n *node, pairs []*ast.MappingValueNode, depth int) error {
	var inherited []*node
	for _, pair := range pairs {
		value, err := a.convert(pair.Value, depth)
		if err != nil {
			return err
		}
		switch key := pair.Key.GetToken(); {
		case !pair.Key.IsMergeKey():
			item := *value
			item.key, item.line, item.column = strings.TrimSpace(key.Value), key.Position.Line, key.Position.Column
			n.add(&item)
		case value.kind == list:
			inherited = append(inherited, value.items...)
		default:
			inherited = append(inherited, value)
		}
	}
	for _, from := range inherited {
		for _, item := range from.items {
			if from.kind == mapping && n.get(item.key) == nil {
				copied := *item
				copied.merged = true
				n.add(&copied)
			}
		}
	}
	return nil
}

func (n *node) add(item *node) {
	n.items = append(n.items, item)
	n.size += item.size
}
