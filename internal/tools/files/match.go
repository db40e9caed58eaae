package files

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// tolerance is how much of a difference a match may overlook.
type tolerance int

const (
	lineEndings tolerance = iota
	trailingSpace
	allSpace // also indentation, runs of spaces and typographic punctuation
)

const blanks = " \t\u00a0"

// match is a place in a file's text, with as many lines as what was looked for.
type match struct {
	from, to  int
	tolerance tolerance
}

// find returns the places of old in text, at the least tolerance that gives any.
// Overlapping places count, since they too make an edit ambiguous.
func find(text, old string, wholeLines bool) []match {
	for t := lineEndings; t <= allSpace; t++ {
		haystack, offsets := normalise(text, t)
		needle, _ := normalise(old, t)
		if t > lineEndings && strings.TrimSpace(needle) == "" {
			break
		}
		var found []match
		for at := 0; needle != ""; at++ {
			i := strings.Index(haystack[at:], needle)
			if i < 0 {
				break
			}
			at += i
			if m, ok := locate(text, old, haystack, offsets, at, at+len(needle), t); ok && (!wholeLines || startsLine(text, m.from)) {
				found = append(found, m)
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}

// locate maps a hit in the normalised text back to the file's own bytes.
func locate(text, old, haystack string, offsets []int32, start, end int, t tolerance) (match, bool) {
	m := match{from: int(offsets[start]), tolerance: t}
	last := int(offsets[end-1])
	if haystack[end-1] == '\n' {
		m.to = last + strings.IndexByte(text[last:], '\n') + 1
	} else if r, size := utf8.DecodeRuneInString(text[last:]); t == allSpace && r != utf8.RuneError {
		m.to = last + size
	} else {
		m.to = last + 1
	}
	if t == lineEndings {
		return m, true
	}
	// Space that was dropped from an end of old still marks the edge of a word.
	before, after := strings.TrimRight(text[:m.from], blanks), strings.TrimLeft(text[m.to:], blanks)
	if t == allSpace && (startsLine(text, len(before)) || indentOf(old) != "") {
		if !startsLine(text, len(before)) && len(before) == m.from {
			return m, false
		}
		m.from = len(before)
	}
	if strings.TrimRight(old, blanks) != old {
		if len(after) == len(text)-m.to && after != "" && after[0] != '\n' && after[0] != '\r' && haystack[end-1] != '\n' {
			return m, false
		}
		m.to = len(text) - len(after)
	}
	return m, true
}

func startsLine(text string, at int) bool { return at == 0 || text[at-1] == '\n' }

var plainPunctuation = map[rune]byte{'‘': '\'', '’': '\'', '“': '"', '”': '"', '–': '-', '—': '-', '‑': '-', '−': '-'}

// normalise removes the differences that t overlooks. For each byte that is
// left, it also returns where that came from.
func normalise(text string, t tolerance) (string, []int32) {
	out, offsets := make([]byte, 0, len(text)), make([]int32, 0, len(text))
	keep := func(c byte, at int) { out, offsets = append(out, c), append(offsets, int32(at)) }
	at := 0
	for line := range strings.Lines(text) {
		body, ending := cutEnding(line)
		content, start := body, 0
		if t >= trailingSpace {
			content = strings.TrimRight(body, blanks)
		}
		if t == allSpace {
			start = len(indentOf(content))
		}
		for i := start; i < len(content); i++ {
			c, size := content[i], 1
			if t == allSpace {
				r, n := utf8.DecodeRuneInString(content[i:])
				if plain, ok := plainPunctuation[r]; ok {
					c, size = plain, n
				} else if run := len(indentOf(content[i:])); run > 0 {
					c, size = ' ', run
				}
			}
			keep(c, at+i)
			i += size - 1
		}
		if ending != "" {
			keep('\n', at+len(body))
		}
		at += len(line)
	}
	return string(out), offsets
}

func cutEnding(line string) (body, ending string) {
	body, ok := strings.CutSuffix(line, "\n")
	if ok {
		body = strings.TrimSuffix(body, "\r")
	}
	return body, line[len(body):]
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, blanks))] }

func lineNumbers(text string, found []match) string {
	var numbers []string
	for _, m := range found[:min(len(found), 10)] {
		numbers = append(numbers, strconv.Itoa(strings.Count(text[:m.from], "\n")+1))
	}
	return strings.Join(numbers, ", ")
}

// notFound shows the part of the file that shares the most lines with old, so
// that the model can correct itself without reading the file again.
func notFound(text, old, what string) error {
	lines, wanted := strings.Split(text, "\n"), map[string]int{}
	size := 0
	for line := range strings.Lines(old) {
		if line = strings.TrimSpace(line); len(line) > 3 {
			wanted[line] = size
		}
		size++
	}
	votes, best := map[int]int{}, -1
	for i, line := range lines {
		if offset, ok := wanted[strings.TrimSpace(line)]; ok {
			start := max(i-offset, 0)
			if votes[start]++; votes[start] > votes[best] {
				best = start
			}
		}
	}
	if best < 0 {
		return fmt.Errorf("%s is not in the file; read the file again and copy the text exactly, without the LINE| prefixes", what)
	}
	var b strings.Builder
	for i := best; i < min(best+min(size, 30), len(lines)); i++ {
		fmt.Fprintf(&b, "\n%d|%.200s", i+1, strings.TrimSuffix(lines[i], "\r"))
	}
	return fmt.Errorf("%s is not in the file; the closest text, to copy from, is:%s", what, b.String())
}
