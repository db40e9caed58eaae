package risk

import (
	"slices"
	"strings"
)

// matchCommand reports whether words fit a pattern, and returns those after its last operand.
// A pattern is a program and then terms, each of them globs separated by "|":
//
//	push     the next operand
//	...      any number of operands
//	-f       an option, anywhere
//	+*.db    an argument, anywhere
//	!-n      no such argument
//
// In place of a glob, "$" stands for a word that only running the command would tell.
func matchCommand(pattern string, words []string) (rest []string, ok bool) {
	program, terms, _ := strings.Cut(pattern, " ")
	if !like(program, words[0]) {
		return nil, false
	}
	var operands []string
	for term := range strings.FieldsSeq(terms) {
		switch term[0] {
		case '!':
			ok = !has(words[1:], term[1:])
		case '+':
			ok = has(words[1:], term[1:])
		case '-':
			ok = has(words[1:], term)
		default:
			operands, ok = append(operands, term), true
		}
		if !ok {
			return nil, false
		}
	}
	return matchOperands(operands, words[1:])
}

// matchOperands does not know which options take a value, so the word after any of them is
// tried both as an operand and as a value.
func matchOperands(terms, args []string) (rest []string, ok bool) {
	reached := make([]bool, len(terms)+1) // reached[n]: the arguments so far can fit the first n terms
	reached[0] = true
	for afterOption := false; !reached[len(terms)]; args = args[1:] {
		if len(args) == 0 {
			return nil, false
		}
		if isOption(args[0]) {
			afterOption = !strings.Contains(args[0], "=")
			continue
		}
		for n, term := range slices.Backward(terms) {
			fits := reached[n] || n > 0 && reached[n-1] && terms[n-1] == "..."
			reached[n+1] = reached[n+1] || fits && (term == "..." || like(term, args[0]))
			reached[n] = reached[n] && (afterOption || term == "...")
		}
		afterOption = false
	}
	return args, true
}

// has reports whether an argument fits the term. It finds -f in -rf and --force in --force=yes.
func has(args []string, term string) bool {
	options := args
	if end := slices.Index(args, "--"); end >= 0 {
		options = args[:end+1]
	}
	for glob := range strings.SplitSeq(term, "|") {
		if isOption(glob) && slices.ContainsFunc(options, func(arg string) bool { return matchOption(glob, arg) }) ||
			!isOption(glob) && slices.ContainsFunc(args, func(arg string) bool { return like(glob, arg) }) {
			return true
		}
	}
	return false
}

func matchOption(glob, arg string) bool {
	name, value, _ := strings.Cut(arg, "=")
	if len(glob) == 2 && glob != "--" && isOption(arg) && arg[1] != '-' {
		letters, _, _ := strings.Cut(name, ".") // what follows is a value, as in -i.bak
		return strings.Contains(letters, glob[1:])
	}
	return wildcard(glob, arg) || wildcard(glob, name) && value != "false" && value != "none"
}

func isOption(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// matchPath reports whether a path fits one of the patterns: a term, then exceptions after "!".
func matchPath(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		term, exceptions, _ := strings.Cut(pattern, " !")
		return like(term, path) && !like(exceptions, path)
	})
}

// like reports whether a word fits one of the globs in a term.
func like(term, word string) bool {
	for glob := range strings.SplitSeq(term, "|") {
		if glob == "$" && computed(word) || glob != "" && wildcard(glob, word) {
			return true
		}
	}
	return false
}

// wildcard matches "?" with any byte and "*" with any text, slashes too. A backslash escapes.
func wildcard(glob, text string) bool {
	g, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch rest := glob[g:]; {
		case rest == "*":
			return true
		case rest != "" && rest[0] == '*':
			g++
			star, resume = g, t
		case len(rest) > 1 && rest[0] == '\\' && rest[1] == text[t]:
			g, t = g+2, t+1
		case rest != "" && rest[0] != '\\' && (rest[0] == '?' || rest[0] == text[t]):
			g, t = g+1, t+1
		case star >= 0:
			resume++
			g, t = star, resume
		default:
			return false
		}
	}
	return strings.Trim(glob[g:], "*") == ""
}
