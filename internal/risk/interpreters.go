package risk

import (
	"path"
	"slices"
	"strings"
)

const shells = "sh|bash|zsh|dash|ksh|ash|mksh|fish|csh|tcsh"

// interpreter is a program that runs code from an option, a file or its input.
type interpreter struct {
	names  string
	inline string // the options whose value is code
	valued string // other options that take a value
	syntax dialect
}

var interpreters = []interpreter{
	{"python|python?|python?.*|pypy*|ipython|py", "-c", "-m|-W|-X", dialect{comment: "#"}},
	{"node|nodejs|bun|deno|tsx|ts-node", "-e|-p|-pe|--eval|--print", "-r|--require|--import|--input-type", dialect{comment: "//", hasPatterns: true}},
	{"perl|ruby", "-e|-E", "-I|-M|-r", dialect{comment: "#", backticksRun: true, hasPatterns: true}},
	{"php", "-r", "-d", dialect{comment: "//", backticksRun: true}},
	{"lua|luajit|rscript|julia|osascript", "-e", "", dialect{comment: "#"}},
}

// interpret judges the code that a program is given, and reports whether it is an interpreter.
func (w *walker) interpret(name string, args []string, stdin string) (stdout string, ok bool) {
	switch {
	case like(shells, name):
		defer w.isolate()()
		o := leadingOptions(args, "-o|-O|--rcfile")
		for strings.HasPrefix(first(o.operands), "+") && w.spend(stepWork) { // as in "bash +x" and "bash +o posix"
			skip := 1
			if like("+o|+O", o.operands[0]) {
				skip = 2
			}
			o.operands, _ = o.read(from(o.operands, skip), "-o|-O")
		}
		switch {
		case o.has("-n|--version|--help"):
			return unknown, true
		case o.has("-c"):
			w.setArguments(from(o.operands, 2))
			w.vars["0"] = first(from(o.operands, 1))
			return w.script(first(o.operands), stdin), true
		case o.has("-s") || len(o.operands) == 0:
			return w.runFile(stdin, o.operands, ""), true
		}
		return w.runFile(w.read(o.operands[0], stdin), o.operands[1:], stdin), true
	case like("source|.|at|batch", name):
		if like("at|batch", name) {
			args = []string{"-"}
		}
		return w.runFile(w.read(first(args), stdin), from(args, 1), ""), true
	case like("awk|gawk|mawk|nawk", name):
		w.code(first(leadingOptions(args, "-F|-v|-i").operands), dialect{comment: "#", pipesRun: true, hasPatterns: true})
	case matchAny([]string{"manage.py|django-admin shell", "rails runner|r|console|c", "artisan tinker"}, w.words):
		o := allOptions(args, "-c|--command|--execute")
		w.code(strings.Join(slices.Concat(o.values("-c|--command|--execute"), o.operands, []string{stdin}), "\n"), dialect{comment: "#"})
	case like("pwsh|powershell|cmd", name):
		w.windowsShell(args, stdin)
	}
	if i := slices.IndexFunc(interpreters, func(i interpreter) bool { return like(i.names, name) }); i >= 0 {
		w.inline(interpreters[i], args, stdin)
	}
	return "", false
}

func (w *walker) inline(program interpreter, args []string, stdin string) {
	o := leadingOptions(args, program.inline+"|"+program.valued)
	switch module := slices.Index(args, "-m"); {
	case o.has(program.inline):
		w.code(strings.Join(o.values(program.inline), "\n"), program.syntax)
	case o.has("-m") && module >= 0:
		w.call(args[module+1:], stdin)
	case len(o.operands) == 0:
		w.code(stdin, program.syntax)
	case o.operands[0] == "eval":
		w.code(first(from(o.operands, 1)), program.syntax)
	case o.operands[0] == "run":
		w.code(w.read(first(leadingOptions(o.operands[1:], "").operands), stdin), program.syntax)
	case like("manage.py|artisan|console|rails|rake", path.Base(o.operands[0])):
		w.call(o.operands, stdin)
	default:
		w.code(w.read(o.operands[0], stdin), program.syntax)
	}
}

// runFile judges a script. One that was on disk before is trusted like any other program.
func (w *walker) runFile(content string, args []string, stdin string) string {
	if strings.Trim(content, stored+secret) == "" {
		return unknown
	}
	if line, _, _ := strings.Cut(content, "\n"); strings.HasPrefix(line, "#!") {
		for word := range strings.FieldsSeq(line) {
			if i := slices.IndexFunc(interpreters, func(i interpreter) bool { return like(i.names, path.Base(word)) }); i >= 0 {
				w.code(content, interpreters[i].syntax)
				return unknown
			}
		}
	}
	w.setArguments(args)
	defer w.setArguments(nil)
	return w.script(content, stdin)
}

// windowsShell judges PowerShell or cmd by the words outside its strings.
func (w *walker) windowsShell(args []string, stdin string) {
	text := stdin + "\n" + strings.Join(args, " ")
	if strings.Contains(text, fetched) || slices.ContainsFunc(args, func(arg string) bool { return like("-e|-ec|-enc*", strings.ToLower(arg)) }) {
		w.raise(remoteCode)
	}
	text, _ = dialect{comment: "#"}.strip(strings.ReplaceAll(text, `\`, "/"))
	w.applyCode(langScript, "powershell "+text)
}
