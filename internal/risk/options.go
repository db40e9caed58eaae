package risk

import "strings"

// options are a program's arguments, as getopt would sort them.
type options struct {
	given    []option
	operands []string
}

type option struct{ name, value string }

// leadingOptions reads up to the first operand. The term valued lists the options that take a value.
func leadingOptions(args []string, valued string) (o options) {
	o.operands, _ = o.read(args, valued)
	return o
}

// allOptions also reads the options that follow operands.
func allOptions(args []string, valued string) (o options) {
	for {
		rest, ended := o.read(args, valued)
		if ended || len(rest) == 0 {
			o.operands = append(o.operands, rest...)
			return o
		}
		o.operands, args = append(o.operands, rest[0]), rest[1:]
	}
}

func (o *options) read(args []string, valued string) (rest []string, ended bool) {
	for len(args) > 0 && isOption(args[0]) {
		arg := args[0]
		if args = args[1:]; arg == "--" {
			return args, true
		}
		name, value, attached := strings.Cut(arg, "=")
		if arg[1] != '-' && !like(valued, arg) {
			i := 1
			for ; i < len(arg)-1 && !like(valued, "-"+arg[i:i+1]); i++ {
				o.given = append(o.given, option{name: "-" + arg[i:i+1]})
			}
			name, value, attached = "-"+arg[i:i+1], arg[i+1:], i < len(arg)-1
		}
		if !attached && len(args) > 0 && like(valued, name) {
			value, args = args[0], args[1:]
		}
		o.given = append(o.given, option{name, value})
	}
	return args, false
}

// values returns one value for each time that an option in the term was given.
func (o options) values(term string) (values []string) {
	for _, given := range o.given {
		if like(term, given.name) {
			values = append(values, given.value)
		}
	}
	return values
}

func (o options) has(term string) bool { return o.values(term) != nil }

// from is list[n:], or nil if the list is too short.
func from(list []string, n int) []string { return list[min(n, len(list)):] }

// first is list[0], or "" if the list is empty.
func first(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return list[0]
}
