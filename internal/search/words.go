package search

import (
	"cmp"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxWord is how many bytes of a word count. A SHA-256 in hex fits.
const maxWord = 64

// unspaced scripts have no spaces between words, or attach particles to them. Each
// character is a word, so a phrase of them finds any substring.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

// struck are letters whose mark Unicode does not take apart, or that people leave out.
var struck = map[rune]rune{'ł': 'l', 'ø': 'o', 'đ': 'd', 'ħ': 'h', 'ё': 'е'}

// words yields the offset of each word of a text, and the word in lower case and
// without accents. The slice is reused.
func words(text string) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		word, start := make([]byte, 0, maxWord+utf8.UTFMax), 0
		flush := func() bool {
			done := word
			word = word[:0]
			return len(done) == 0 || yield(start, done)
		}
		for at, r := range text {
			r, alone := fold(r)
			if (alone || r == ' ') && !flush() {
				return
			}
			if len(word) == 0 {
				start = at
			}
			switch {
			case r <= ' ' || len(word) >= maxWord:
			case r == 'ß':
				word = append(word, "ss"...)
			default:
				word = utf8.AppendRune(word, r)
			}
			if alone && !flush() {
				return
			}
		}
		flush()
	}
}

// fold returns a space for what parts words, and 0 for what is passed over.
func fold(r rune) (_ rune, alone bool) {
	switch {
	case r >= 'a' && r <= 'z', r >= '0' && r <= '9':
		return r, false
	case r >= 'A' && r <= 'Z':
		return r + 'a' - 'A', false
	case r < utf8.RuneSelf, r == utf8.RuneError:
		return ' ', false
	case r >= 0x300 && r < 0x370, r >= 0xFE00 && r <= 0xFE0F: // accents, and the selectors of emoji
		return 0, false
	case unicode.In(r, unicode.Latin, unicode.Greek), r >= 0xFF01 && r <= 0xFF9D: // and full-width forms
		if base, _ := utf8.DecodeRune(norm.NFKD.PropertiesString(string(r)).Decomposition()); base != utf8.RuneError && base != r {
			return fold(base)
		}
	}
	switch {
	case unicode.In(r, unspaced...), unicode.Is(unicode.So, r) && (r < 0x2500 || r > 0x259F): // emoji, but not boxes
		return r, true
	case unicode.In(r, unicode.L, unicode.N, unicode.M):
		r = unicode.ToLower(unicode.ToUpper(r))
		return cmp.Or(struck[r], r), false
	}
	return ' ', false
}

// spaced returns a text's words, with a space before and after each.
func spaced(text string) string {
	var b strings.Builder
	b.Grow(len(text) + 2)
	b.WriteByte(' ')
	for _, word := range words(text) {
		b.Write(word)
		b.WriteByte(' ')
	}
	return b.String()
}

// trigrams lists the runs of three characters in a word.
func trigrams(word string) (grams []string) {
	runes := []rune(word)
	for i := 0; i+3 <= len(runes); i++ {
		grams = append(grams, string(runes[i:i+3]))
	}
	return grams
}
