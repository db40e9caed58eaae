package markdown

import (
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// The parser is quadratic in both of these. Past them, marks stay as they were written.
const (
	maxNesting   = 100 // of quotes and lists
	maxParagraph = 16 << 10
)

func boundedBlocks() []util.PrioritizedValue {
	all := parser.DefaultBlockParsers()
	for i, p := range all {
		if p.Value == parser.NewListParser() || p.Value == parser.NewBlockquoteParser() {
			all[i].Value = boundedBlock{p.Value.(parser.BlockParser)}
		}
	}
	return all
}

type boundedBlock struct{ parser.BlockParser }

func (b boundedBlock) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		if n.Kind() == ast.KindListItem || n.Kind() == ast.KindBlockquote {
			depth++
		}
	}
	if depth >= maxNesting {
		return nil, parser.NoChildren
	}
	return b.BlockParser.Open(parent, reader, pc)
}

func boundedInlines() []util.PrioritizedValue {
	all := append(parser.DefaultInlineParsers(), util.Prioritized(tildes{}, 500))
	for i, p := range all {
		all[i].Value = boundedInline{p.Value.(parser.InlineParser)}
	}
	return all
}

type boundedInline struct{ parser.InlineParser }

func (b boundedInline) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	if lines := parent.Lines(); lines.At(lines.Len()-1).Stop-lines.At(0).Start > maxParagraph {
		return nil
	}
	return b.InlineParser.Parse(parent, block, pc)
}

func (b boundedInline) CloseBlock(parent ast.Node, block text.Reader, pc parser.Context) {
	if closer, ok := b.InlineParser.(parser.CloseBlocker); ok {
		closer.CloseBlock(parent, block, pc)
	}
}
