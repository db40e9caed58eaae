package search

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// term is words that must follow each other.
type term struct {
	words  []string
	prefix bool // the last may go on
	quoted bool
	not    bool
}

// parse reads any text as alternatives, each of which needs all its terms. It knows
// "a phrase", prefix*, OR, AND and NOT; all other punctuation only parts words.
func parse(text string) (alternatives [][]term) {
	var terms []term
	not := false
	end := func() {
		if slices.ContainsFunc(terms, func(t term) bool { return !t.not }) {
			alternatives = append(alternatives, terms)
		}
		terms = nil
	}
	for text = strings.TrimSpace(strings.NewReplacer("“", `"`, "”", `"`).Replace(text)); text != ""; {
		raw, rest, quoted := nextField(text)
		t := term{words: strings.Fields(spaced(raw)), quoted: quoted, not: not, prefix: strings.HasSuffix(raw, "*") || quoted && strings.HasPrefix(rest, "*")}
		text = strings.TrimSpace(rest)
		switch operator := !quoted && terms != nil; {
		case operator && raw == "OR":
			end()
		case operator && raw == "AND":
		case operator && raw == "NOT":
			not = true
		case len(t.words) > 0:
			terms, not = append(terms, t), false
		}
	}
	end()
	return alternatives
}

func nextField(text string) (field, rest string, quoted bool) {
	if inside, opens := strings.CutPrefix(text, `"`); opens {
		if field, rest, closes := strings.Cut(inside, `"`); closes {
			return field, rest, true
		}
	}
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], text[i:], false
	}
	return text, "", false
}

// open says at which ends a term may run into a longer word. A phrase may not, nor
// may one or two letters, which would be found everywhere.
func (t term) open(loosely bool) (before, after bool) {
	loosely = loosely && !t.not && !t.quoted && len([]rune(strings.Join(t.words, " "))) >= 3
	return loosely, loosely || t.prefix
}

// pattern is what the term looks like in a [spaced] text.
func (t term) pattern(loosely bool) string {
	pattern := strings.Join(t.words, " ")
	before, after := t.open(loosely)
	if !before {
		pattern = " " + pattern
	}
	if !after {
		pattern += " "
	}
	return pattern
}

// opens is open for one of its words. A character that is a word by itself runs into none.
func (t term) opens(i int, loosely bool) (before, after bool) {
	before, after = t.open(loosely)
	first, _ := utf8.DecodeRuneInString(t.words[i])
	_, alone := fold(first)
	return before && i == 0 && !alone, after && i == len(t.words)-1 && !alone
}

// whole returns those of its words that must be found as they are.
func (t term) whole(loosely bool) (words []string) {
	for i, word := range t.words {
		if before, after := t.opens(i, loosely); !before && !after {
			words = append(words, word)
		}
	}
	return words
}
