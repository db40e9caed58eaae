package risk

import (
	"strconv"
	"strings"
)

// The languages that a rule's Code can be about.
const (
	langSQL    = "sql"
	langScript = "script"
)

// dialect is as much of a language's syntax as it takes to tell code from strings and comments.
type dialect struct {
	comment      string
	backticksRun bool // `text` is a shell command
	hasPatterns  bool // /text/ is a regular expression
	pipesRun     bool // so is a string after "|"
}

// strip drops the comments, and puts each string's index, as "0" or `0`, in place of the string.
func (d dialect) strip(text string) (code string, literals []string) {
	var b strings.Builder
	for before := byte(' '); text != ""; {
		c := text[0]
		switch {
		case strings.HasPrefix(text, d.comment) && strings.IndexByte(" \t\n;", before) >= 0:
			_, text, _ = strings.Cut(text, "\n")
			b.WriteByte('\n')
			continue
		case c == '\'' || c == '"' || c == '`':
			if literal, rest, ok := cutString(text); ok {
				mark := `"`
				if c == '`' && d.backticksRun {
					mark = "`"
				}
				b.WriteString(mark + strconv.Itoa(len(literals)) + mark)
				literals, text, before = append(literals, literal), rest, c
				continue
			}
		case c == '/' && d.hasPatterns && opensPattern(b.String()):
			if _, rest, ok := cutString(text); ok {
				text = "/" + rest
			}
		case c == '\\' && len(text) > 1:
			text = text[1:]
		}
		b.WriteByte(c)
		text, before = text[1:], c
	}
	return b.String(), literals
}

// opensPattern tells a slash that follows this code from a division.
func opensPattern(code string) bool {
	code = strings.TrimRight(code[max(0, len(code)-20):], " ")
	return code == "" || like("*(|*,|*~|*=|*!|*&|*if|*unless", code)
}

func cutString(text string) (literal, rest string, ok bool) {
	delimiter := text[:1]
	if triple := strings.Repeat(delimiter, 3); strings.HasPrefix(text, triple) {
		delimiter = triple
	}
	for i := len(delimiter); i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if strings.HasPrefix(text[i:], delimiter) {
			return unescape(strings.ReplaceAll(text[len(delimiter):i], `\n`, "\n"), unquoted), text[i+len(delimiter):], true
		}
	}
	return "", "", false
}

func (w *walker) applyCode(language, code string) {
	w.apply(func(r *Rule) bool {
		return r.Code != "" && r.Language == language && w.judge.regexp(r.Code).MatchString(code) &&
			(r.Unless == "" || !w.judge.regexp(r.Unless).MatchString(code))
	})
}

// The calls in an inline script whose arguments are judged as a command, a path or SQL.
const (
	runCalls    = "system|popen|getoutput|check_call|check_output|shell_exec|passthru|proc_open|execsync|execfilesync|spawnsync|execfile|spawn|exec|execvp|execv"
	removeCalls = "unlink|unlinksync|rmsync|rm_f"
	writeCalls  = "writefile|writefilesync|appendfile|appendfilesync|createwritestream|file_put_contents"
	queryCalls  = "execute|executescript|query|exec|executerawunsafe"

	callSite    = `(?:(?:pathlib\.)?(\w+)(?:\(("\d+")\))?\.)?\b(\w+)(?:\s*\(|[ \t]+["@$(]|[ \t]+glob)`
	stringValue = `^[rbuf]*"(\d+)"$`
)

// code judges an inline script.
func (w *walker) code(text string, d dialect) {
	if strings.Contains(text, fetched) {
		w.raise(remoteCode)
	}
	if strings.Trim(text, marks) == "" || !w.spend(5*len(text)) {
		return
	}
	defer w.isolate()()
	code, literals := d.strip(strings.ReplaceAll(text, "sys.executable", `"python"`))
	s := source{w.judge, literals}
	w.applyCode(langScript, code)
	for _, m := range w.judge.regexp("`(\\d+)`|\\|\\s*\"(\\d+)\"|\\b(?:qx|%x)[({](.*?)[)}]").FindAllStringSubmatch(code, -1) {
		if m[2] == "" || d.pipesRun {
			w.runText(s.literal(m[1]+m[2]) + m[3])
		}
	}
	for code != "" && w.spend(stepWork) {
		at := w.judge.regexp(callSite).FindStringSubmatchIndex(code)
		if at == nil {
			break
		}
		group := func(n int) string { return code[max(at[2*n], 0):max(at[2*n+1], 0)] }
		owner, receiver, name := strings.ToLower(group(1)), group(2), strings.ToLower(group(3))
		code = code[at[7]:]
		w.codeCall(owner, s.value(receiver), name, s.arguments(code), d)
	}
}

// runText judges a command from a script. The shell's input, as in awk's `print | "sh"`, is unknown.
func (w *walker) runText(command string) { w.script(command, unknown) }

// codeCall judges owner(receiver).name(args).
func (w *walker) codeCall(owner, receiver, name string, args []string, d dialect) {
	target := first(args)
	if owner == "path" || target == "" || like("write_text|write_bytes", name) {
		target = receiver
	}
	if like(queryCalls, name) {
		w.sql(target)
	}
	switch {
	case name == "eval" || name == "exec" && owner == "" && d == dialect{comment: "#"}:
		w.code(target, d)
	case name == "exec" && !like("require|cp|child_process", owner) && (owner != "" || computed(target)), owner == "platform":
		// A regular expression or a database has an exec too.
	case like(runCalls, name) || like("run|call", name) && (like("subprocess|sp", owner) || owner == "" && !computed(target)) ||
		owner == "os" && name == "execute":
		if len(args) > 1 && !strings.Contains(target, " ") {
			w.call(args, "")
		} else {
			w.runText(target)
		}
	case like(removeCalls, name) || like("os|file|fileutils|fs|deno|require", owner) && like("remove|delete|rm", name):
		w.call([]string{"rm", "--", target}, "")
	case like("shutil|os|fs|fileutils|require", owner) && like("move|mv|rename*|replace", name):
		w.call(append([]string{"mv", "--"}, args...), "")
	case like("shutil|fs|fileutils|require", owner) && like("copy*|cp", name):
		w.call(append([]string{"cp", "--"}, args...), "")
	case like(writeCalls+"|write_text|write_bytes", name) || owner == "file" && name == "write",
		name == "open" && like("w|a|w?|a?|r+", first(from(args, 1))):
		w.write(target, unknown)
	}
}

// source reads values out of stripped code.
type source struct {
	judge    *Judge
	literals []string
}

func (s source) literal(index string) string {
	if i, err := strconv.Atoi(index); err == nil && i < len(s.literals) {
		return s.literals[i]
	}
	return ""
}

// value is the text of an expression: its strings, with a mark for each other part.
func (s source) value(expression string) string {
	if i := strings.Index(expression, "expanduser("); i >= 0 {
		expression = strings.TrimSuffix(expression[i+len("expanduser("):], ")")
	}
	expression = strings.TrimSuffix(expression, ".split()")
	var b strings.Builder
	for term := range strings.SplitSeq(expression, "+") {
		if m := s.judge.regexp(stringValue).FindStringSubmatch(strings.Trim(term, " \t\n[]")); m != nil {
			b.WriteString(s.literal(m[1]))
		} else {
			b.WriteString(unknown)
		}
	}
	return b.String()
}

// arguments returns the values that the code after a function's name passes by position, with lists flattened.
func (s source) arguments(code string) (values []string) {
	const enough = 500 // bytes, strings not counted
	code = strings.TrimPrefix(strings.TrimLeft(code[:min(len(code), enough)], " \t"), "(") + ")"
	depth, start := 0, 0
	for i, c := range code {
		if c == '(' || c == '{' {
			depth++
		}
		if depth == 0 && strings.ContainsRune(",;)}", c) {
			if arg := strings.TrimSpace(code[start:i]); arg != "" && !strings.ContainsAny(arg, "={") {
				values = append(values, s.value(arg))
			}
			if start = i + 1; c != ',' {
				break
			}
		}
		if c == ')' || c == '}' {
			depth--
		}
	}
	return values
}
