package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// about makes words the subject of findings until the returned function is called.
func (w *walker) about(words []string) (restore func()) {
	before, excepted := w.words, w.excepted
	w.words, w.excepted = words, false
	return func() { w.words, w.excepted = before, excepted }
}

// call judges one simple command whose words are already expanded.
func (w *walker) call(words []string, stdin string) (stdout string) {
	if len(words) == 0 {
		return ""
	}
	w.depth++
	defer func() { w.depth-- }()
	if !w.spend(stepWork + len(strings.Join(words, " "))) {
		return unknown
	}
	defer w.about(nil)()
	name, args := programName(words[0]), words[1:]
	if computed(name) || name != "[" && strings.ContainsAny(name, "*?[") {
		w.raise(unknownProgram)
		return unknown
	}
	if value, ok := w.aliases[words[0]]; ok {
		delete(w.aliases, words[0]) // an alias may use its own name
		stdout = w.script(value+" "+quote(args...), stdin)
		w.aliases[words[0]] = value
	}
	if w.functions[words[0]] != nil {
		stdout = w.function(words[0], args, stdin) // and go on, as "command rm" would
	}
	if content, ok := w.files[w.resolve(words[0])]; ok && strings.Contains(words[0], "/") {
		stdout = w.runFile(content, args, stdin)
	}
	if name == "git" {
		args = w.git(args)
	}
	w.words = append([]string{name}, args...)
	rehearsal := rehearses(name, args)
	if !rehearsal {
		matches := func(r *Rule) bool { return matchAny(r.Commands, w.words) }
		w.excepted = slices.ContainsFunc(w.rules[0], func(r Rule) bool { return r.Verdict == "allow" && matches(&r) })
		w.apply(matches)
	}
	if out, ok := w.unwrap(name, args, stdin); ok {
		return stdout + out
	}
	if out, ok := w.interpret(name, args, stdin); ok {
		return stdout + out
	}
	if !rehearsal {
		w.changeFiles(name, args, stdin)
		w.query(name, args, stdin)
		w.send(name, args, stdin)
	}
	return stdout + w.output(name, args, stdin)
}

func matchAny(patterns, words []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		_, ok := matchCommand(pattern, words)
		return ok
	})
}

// programName is in lower case because macOS and Windows find a program in any case.
func programName(word string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(word, `\`, "/")))
	name, _, _ = strings.Cut(strings.TrimSuffix(name, ".exe"), "@") // npx takes name@version
	if like("grm|gsed|gfind|gxargs|gdd|gshred|gtar|gchmod|gchown|gtimeout", name) {
		return name[1:]
	}
	return name
}

// rehearses reports whether a command only explains itself or says what it would do.
func rehearses(name string, args []string) bool {
	const asking = "--help|--version|-help"
	if like("rm|find|dd|mv|cp|tee|chmod|chown|shred|truncate", name) { // these may take a late option for a file
		return like(asking, first(args))
	}
	return has(args, "--help|-help|--dry-run|--dryrun|--simulate|--what-if|-WhatIf") ||
		first(args) == "help" || len(args) == 1 && like(asking+"|-V", args[0])
}

// output models the builtins, and the programs whose output is worth knowing.
func (w *walker) output(name string, args []string, stdin string) string {
	switch name {
	case ":", "true":
		return ""
	case "echo":
		for len(args) > 0 && like("-n|-e|-E|-ne|-en", args[0]) {
			args = args[1:]
		}
		return decodeEscapes(strings.Join(args, " ")) + "\n" // as sh does even without -e
	case "printf":
		o := leadingOptions(args, "-v")
		text := format(first(o.operands), from(o.operands, 1))
		for _, variable := range o.values("-v") {
			w.vars[variable] = text
		}
		return text
	case "cat":
		return w.readAll(allOptions(args, "").operands, stdin)
	case "tee":
		return stdin
	case "cd", "pushd":
		w.dir = w.resolve(cmp.Or(first(leadingOptions(args, "").operands), "~"))
	case "popd":
		w.dir = w.project
	case "pwd":
		return w.dir
	case "mktemp":
		return "/tmp/tmp." + someNumber
	case "date", "id", "whoami", "uname", "nproc":
		return someNumber
	case "which":
		return first(leadingOptions(args, "").operands)
	case "read", "mapfile", "readarray", "unset":
		for _, variable := range args {
			w.vars[variable] = derived(stdin)
		}
	case "set", "shift":
		w.setArguments(nil)
	}
	return w.provenance(name, args, stdin)
}

// git drops the options before the subcommand, and expands an alias that they define.
func (w *walker) git(args []string) []string {
	o := leadingOptions(args, "-C|-c|--git-dir|--work-tree|--namespace")
	args = o.operands
	for _, setting := range o.values("-c") {
		key, value, _ := strings.Cut(setting, "=")
		called := strings.EqualFold(key, "alias."+first(args))
		switch {
		case called && !strings.HasPrefix(value, "!"):
			args = append(strings.Fields(value), from(args, 1)...)
		case called:
			w.script(value[1:]+" "+quote(from(args, 1)...), "")
		case like("core.pager|core.editor|core.sshcommand|core.fsmonitor|sequence.editor", strings.ToLower(key)):
			w.script(value, "")
		}
	}
	return args
}

// quote writes words so that a shell reads them back unchanged.
func quote(words ...string) string {
	var b strings.Builder
	for _, word := range words {
		b.WriteString("'" + strings.ReplaceAll(word, "'", `'\''`) + "' ")
	}
	return b.String()
}
