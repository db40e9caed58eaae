package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// variable is one assignment in a .env file.
type variable struct {
	name, value string
	literal     bool // in single quotes, so ${NAME} does not expand
	from, to    int  // where the value stands in the text, with its quotes
}

var (
	assignment = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:export[ \t]+)?([A-Za-z_][A-Za-z0-9_.-]*)[\pZ\t]*=[\pZ\t]*`)
	})
	comment  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[ \t]#`) })
	unescape = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`)
	escape   = strings.NewReplacer("\n", `\n`, "\r", `\r`, `"`, `\"`, `\`, `\\`)
)

// parseEnv reads NAME=value lines. A bare $ is an ordinary character, and an
// error never quotes the line, which may hold a secret.
func parseEnv(text string) ([]variable, error) {
	var vars []variable
	for pos := 0; pos < len(text); {
		line, _, _ := strings.Cut(text[pos:], "\n")
		trimmed := strings.TrimSpace(line)
		if trimmed == "" || trimmed[0] == '#' {
			pos += len(line) + 1
			continue
		}
		fail := func(problem string) error {
			return fmt.Errorf("line %d: %s", strings.Count(text[:pos], "\n")+1, problem)
		}
		start := pos + strings.Index(line, trimmed)
		m := assignment().FindStringSubmatch(trimmed)
		if m == nil {
			return nil, fail("expected NAME=value; put # before a comment")
		}
		v := variable{name: m[1], from: start + len(m[0])}
		if !v.readValue(text) {
			return nil, fail("the quote in the value of " + v.name + " is never closed")
		}
		rest, _, _ := strings.Cut(text[v.to:], "\n")
		if after := strings.TrimSpace(rest); after != "" && after[0] != '#' {
			return nil, fail("there is text after the closing quote of " + v.name + "; move it inside")
		}
		vars = append(vars, v)
		pos = v.to + len(rest) + 1
	}
	return vars, nil
}

func (v *variable) readValue(text string) (closed bool) {
	rest := text[v.from:]
	if rest == "" || rest[0] != '"' && rest[0] != '\'' {
		line, _, _ := strings.Cut(text[v.from-1:], "\n") // one back, to see a space before #
		if at := comment().FindStringIndex(line); at != nil {
			line = line[:at[0]+1]
		}
		v.value = strings.TrimSpace(line[1:])
		v.to = v.from + strings.Index(line[1:], v.value) + len(v.value)
		return true
	}
	v.literal = rest[0] == '\''
	for i := 1; i < len(rest); i++ {
		if rest[i] == rest[0] {
			if v.value, v.to = rest[1:i], v.from+i+1; !v.literal {
				v.value = unescape.Replace(v.value)
			}
			return true
		}
		if rest[i] == '\\' && !v.literal {
			i++
		}
	}
	return false
}

// setEnv gives a variable a value, and changes nothing else in the text.
func setEnv(text, name, value, newline string) (string, error) {
	vars, err := parseEnv(text)
	if err != nil {
		return "", err
	}
	switch {
	case strings.ContainsAny(value, "'\r\n"):
		value = `"` + escape.Replace(value) + `"`
	case strings.ContainsAny(value, " \t#$\"\\") || value != strings.TrimSpace(value):
		value = "'" + value + "'"
	}
	for _, v := range slices.Backward(vars) { // the last assignment is the one that counts
		if v.name == name {
			if strings.HasPrefix(text[v.to:], "#") {
				value += " "
			}
			return text[:v.from] + value + text[v.to:], nil
		}
	}
	return endLine(text, newline) + name + "=" + value + newline, nil
}

func endLine(text, newline string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		return text + newline
	}
	return text
}
