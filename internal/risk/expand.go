package risk

import (
	"cmp"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Text that only running the command would tell is stood in for by a mark that says where it
// comes from. Marks are private-use characters, so they pass through variables, pipes, files
// and a second parse like any other text.
const (
	unknown = "\uE000"
	stored  = "\uE001" // the content of a file that was there before
	fetched = "\uE002" // downloaded or decoded
	secret  = "\uE003"
	marks   = unknown + stored + fetched + secret

	someNumber = "4242" // a process id, a count or a sum, whose value does not matter
)

func computed(text string) bool { return strings.ContainsAny(text, marks) }

func ellipsis(r rune) rune {
	if strings.ContainsRune(marks, r) {
		return '…'
	}
	return r
}

// derived stands for unknown text that is made from the sources.
func derived(sources ...string) string {
	text, all := unknown, strings.Join(sources, "")
	for _, mark := range []string{fetched, secret} {
		if strings.Contains(all, mark) {
			text += mark
		}
	}
	return text
}

// fieldBreak is where an expansion splits a word. No argument can hold this byte.
const fieldBreak = "\x00"

// fields expands words into arguments. Globs stay as they are.
func (w *walker) fields(words ...*syntax.Word) (fields []string) {
	for _, word := range words {
		if countBraces(word) > maxDepth {
			fields = append(fields, derived(w.text(word, unquoted)))
			continue
		}
		braced := *word // SplitBraces edits its word, and a loop's body is walked again
		syntax.SplitBraces(&braced)
		count := 0
		for each, err := range expand.BracesSeq(nil, &braced) {
			if count++; err != nil || count > maxBraces || !w.spend(len(each.Parts)) {
				fields = append(fields, unknown)
				break
			}
			text := w.expand(each.Parts, unquoted)
			if text == "" && len(each.Parts) > 0 && isQuoted(each.Parts[0]) {
				fields = append(fields, "")
			}
			fields = append(fields, strings.FieldsFunc(text, func(r rune) bool { return r == 0 })...)
		}
	}
	return fields
}

func countBraces(word *syntax.Word) (braces int) {
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			braces += strings.Count(lit.Value, "{")
		}
	}
	return braces
}

func isQuoted(part syntax.WordPart) bool {
	_, single := part.(*syntax.SglQuoted)
	_, double := part.(*syntax.DblQuoted)
	return single || double
}

// text expands a word that is not split, such as an assignment's value.
func (w *walker) text(word *syntax.Word, q quoting) string {
	if word == nil {
		return ""
	}
	return strings.ReplaceAll(w.expand(word.Parts, q), fieldBreak, " ")
}

type quoting int

const (
	unquoted quoting = iota
	doubleQuoted
	verbatim
)

func (w *walker) expand(parts []syntax.WordPart, q quoting) string {
	var b strings.Builder
	for _, part := range parts {
		text := w.part(part, q)
		if !w.spend(len(text) + 1) {
			return unknown
		}
		b.WriteString(text)
	}
	return b.String()
}

func (w *walker) part(part syntax.WordPart, q quoting) string {
	switch part := part.(type) {
	case *syntax.Lit:
		return unescape(part.Value, q)
	case *syntax.SglQuoted:
		if part.Dollar {
			return decodeEscapes(part.Value)
		}
		return part.Value
	case *syntax.DblQuoted:
		return w.expand(part.Parts, doubleQuoted)
	case *syntax.ParamExp:
		return w.split(w.parameter(part), q)
	case *syntax.CmdSubst:
		return w.split(strings.TrimRight(w.subshell(part.Stmts, unknown), "\n"), q)
	case *syntax.ProcSubst:
		name := "/dev/fd/" + strconv.Itoa(len(w.files)+10)
		w.files[name] = w.subshell(part.Stmts, unknown)
		return name
	case *syntax.ArithmExp:
		w.substitutions(part.X)
		return someNumber
	default:
		return unknown
	}
}

// split marks where the result of an unquoted expansion breaks into fields.
func (w *walker) split(text string, q quoting) string {
	if q != unquoted {
		return text
	}
	separators := cmp.Or(w.vars["IFS"], " \t\n")
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(separators, r) {
			return 0
		}
		return r
	}, text)
}

func (w *walker) parameter(p *syntax.ParamExp) string {
	if p.Param == nil {
		return unknown
	}
	value := w.variable(p.Param.Value)
	index, _ := p.Index.(*syntax.Word)
	switch {
	case p.Length:
		return someNumber
	case p.Excl || p.Slice != nil || p.Repl != nil || p.Index != nil && (index == nil || !like(`@|\*`, index.Lit())):
		w.substitutions(p)
		return derived(value)
	case p.Exp == nil:
		return value
	}
	operand := w.text(p.Exp.Word, doubleQuoted)
	switch op := p.Exp.Op.String(); {
	case like(":-|-|:=|=", op) && (value == "" || value == unknown):
		return operand
	case like(`:-|-|:=|=|:\?|\?`, op):
		return value
	default:
		return derived(value, operand)
	}
}

func (w *walker) variable(name string) string {
	if value, ok := w.vars[name]; ok {
		return value
	}
	switch {
	case name == "HOME":
		return "~"
	case name == "PWD":
		return w.dir
	case name == "IFS":
		return " "
	case name == "TMPDIR":
		return "/tmp"
	case name == "SHELL":
		return "sh"
	case like(`$|!|#|\?|RANDOM|UID`, name):
		return someNumber
	case like("*SECRET*|*PRIVATE_KEY*", name):
		return secret
	default:
		return unknown
	}
}

func unescape(text string, q quoting) string {
	if q == verbatim || !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (q == unquoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

func decodeEscapes(text string) string { return format(strings.ReplaceAll(text, "%", "%%"), nil) }

// format is printf. It leaves out the widths, which could ask for any amount of memory.
func format(layout string, args []string) string {
	var b strings.Builder
	for b.Len() <= maxText {
		text, used, err := expand.Format(&expand.Config{}, withoutWidths(layout), append([]string{}, args...))
		if err != nil {
			break
		}
		b.WriteString(text)
		if args = from(args, used); used == 0 || len(args) == 0 {
			return b.String()
		}
	}
	return derived(append(args, layout)...)
}

func withoutWidths(layout string) string {
	inVerb := false
	return strings.Map(func(r rune) rune {
		if inVerb && strings.ContainsRune("0123456789.-", r) {
			return -1
		}
		inVerb = r == '%' && !inVerb
		return r
	}, layout)
}
