package web

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

const maxNodes = 500_000

// parseHTML builds a tree of bounded size. The parser itself refuses more than 512 levels.
func parseHTML(source string) (*html.Node, error) {
	if tooManyNodes(source) {
		return nil, fmt.Errorf("the page has too many elements to read: over %d", maxNodes)
	}
	doc, err := html.ParseWithOptions(strings.NewReader(source), html.ParseOptionEnableScripting(false))
	if err != nil {
		return nil, fmt.Errorf("the page cannot be parsed: %w", err)
	}
	return doc, nil
}

// tooManyNodes estimates a tree before it is built. HTML reopens unclosed formatting
// elements in each later block, so a small page can make a vast tree.
func tooManyNodes(source string) bool {
	z := html.NewTokenizer(strings.NewReader(source))
	open, unclosed, nodes := map[string]int{}, 0, 0
	for kind := z.Next(); kind != html.ErrorToken && nodes <= maxNodes; kind = z.Next() {
		name, _ := z.TagName()
		switch tag := string(name); {
		case kind == html.TextToken || kind == html.CommentToken:
			nodes++
		case !among(tag, "b big code em font i nobr s small strike strong tt u"):
			if kind != html.EndTagToken {
				nodes += 1 + unclosed
			}
		case kind != html.EndTagToken:
			open[tag]++
			unclosed++
			nodes++
		case open[tag] > 0:
			open[tag]--
			unclosed--
		}
	}
	return nodes > maxNodes
}

// among reports whether word is one of words, which are separated by spaces.
func among(word, words string) bool {
	for w := range strings.FieldsSeq(words) {
		if w == word {
			return true
		}
	}
	return false
}

func is(n *html.Node, tags string) bool { return n.Type == html.ElementNode && among(n.Data, tags) }

func hasClass(n *html.Node, class string) bool { return among(class, attr(n, "class")) }

func hasAttr(n *html.Node, key string) bool {
	return slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == key })
}

func attr(n *html.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

// first returns the first element below n that is one of the tags, or nil.
func first(n *html.Node, tags string) *html.Node {
	for d := range n.Descendants() {
		if is(d, tags) && d.Namespace == "" {
			return d
		}
	}
	return nil
}

func textOf(n *html.Node) string {
	var text strings.Builder
	for d := range n.Descendants() {
		if d.Type == html.TextNode {
			text.WriteString(d.Data)
		}
	}
	return text.String()
}
