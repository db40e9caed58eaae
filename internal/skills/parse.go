// Package skills keeps procedures: folders with a SKILL.md, in the agentskills.io format.
package skills

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/termtext"
	"github.com/talaria/talaria/internal/textfile"
)

// Main is the file that makes a folder a skill.
const Main = "SKILL.md"

// Meta is a skill's front matter. It is cached as JSON.
type Meta struct {
	Name        string   `json:",omitzero" yaml:"name"`
	Description string   `json:",omitzero" yaml:"description"`
	Platforms   []string `json:",omitzero" yaml:"platforms"`
	// Manual keeps it out of the index, for people to call.
	Manual    bool `json:",omitzero" yaml:"disable-model-invocation"`
	Variables []struct {
		Name string `json:",omitzero" yaml:"name" scalar:"true"`
		Help string `json:",omitzero" yaml:"help"`
	} `json:",omitzero" yaml:"required_environment_variables"`
	Files []struct {
		Path string `json:",omitzero" yaml:"path" scalar:"true"`
	} `json:",omitzero" yaml:"required_credential_files"`
	Commands      []string      `json:",omitzero" yaml:"required_commands"`
	Prerequisites prerequisites `json:",omitzero" yaml:"prerequisites"`
	Metadata      struct {
		Hermes struct {
			Tags             []string `json:",omitzero" yaml:"tags"`
			Category         string   `json:",omitzero" yaml:"category"`
			RequiresToolsets []string `json:",omitzero" yaml:"requires_toolsets"`
			RequiresTools    []string `json:",omitzero" yaml:"requires_tools"`
			UnlessToolsets   []string `json:",omitzero" yaml:"fallback_for_toolsets"`
			UnlessTools      []string `json:",omitzero" yaml:"fallback_for_tools"`
			Config           []struct {
				Key     string `json:",omitzero" yaml:"key"`
				Default string `json:",omitzero" yaml:"default"`
			} `json:",omitzero" yaml:"config"`
		} `json:",omitzero" yaml:"hermes"`
		Other struct {
			Requires prerequisites `json:",omitzero" yaml:"requires"`
		} `json:",omitzero" yaml:"openclaw,clawdbot"`
	} `json:",omitzero" yaml:"metadata"`
}

type prerequisites struct {
	Commands  []string `json:",omitzero" yaml:"commands,bins"`
	Variables []string `json:",omitzero" yaml:"env_vars,env"`
}

var (
	fence = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^(?:\x00|\x1b\[[\d;]*m)*(---+|\.\.\.)(?:[\pZ\t\x00]|\x1b\[[\d;]*m)*$`)
	})
	field      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^["']?([A-Za-z][\w-]*)["']?[\pZ\t]*:[\pZ\t]*`) })
	structured = strings.Fields("platforms disable-model-invocation required_environment_variables required_credential_files required_commands prerequisites metadata")
)

// Parse reads a SKILL.md, and never fails. Much front matter is not valid YAML, so each
// field is read on its own, and as plain text if need be. What is missing comes from the
// folder's name and the body.
func Parse(data []byte, folder string) (m Meta, body string) {
	body = strings.TrimSpace(strings.TrimPrefix(textfile.Clean(data), "\uFEFF"))
	if at := fence().FindAllStringIndex(body, 2); len(at) == 2 && at[0][0] == 0 {
		for key, value := range fields(printable(body[at[0][1]:at[1][0]])) {
			switch {
			case key == "name":
				m.Name = plain(value)
			case key == "description":
				m.Description = plain(value)
			case slices.Contains(structured, key):
				_ = config.Parse(key+": "+strings.NewReplacer("\t", "  ", "\u00A0", " ").Replace(value), &m) // the rest still counts
			}
		}
		body = strings.TrimSpace(body[at[1][1]:])
	}
	m.Name = cmp.Or(Slug(m.Name), Slug(folder), "skill")
	for line := range strings.Lines(body) {
		if m.Description != "" {
			break
		} else if !strings.HasPrefix(line, "#") {
			m.Description = strings.TrimSpace(printable(line))
		}
	}
	m.Description = fmt.Sprintf("%.1024s", m.Description)
	return m, body
}

// fields cuts front matter at the lines that begin a key.
func fields(front string) map[string]string {
	all, key := map[string]string{}, ""
	front = strings.TrimLeft(front, "\n")
	indent := front[:len(front)-len(strings.TrimLeft(front, " \t"))]
	for line := range strings.Lines(front) {
		line = strings.TrimPrefix(line, indent)
		if m := field().FindStringSubmatch(line); m != nil {
			key = strings.ToLower(m[1])
			all[key] = line[len(m[0]):]
		} else if !strings.HasPrefix(line, "#") && len(all[key]) < 20_000 {
			all[key] += line
		}
	}
	return all
}

// plain reads a value as one line of text.
func plain(value string) string {
	var parsed struct {
		Text string `yaml:"v"`
	}
	if value = strings.TrimSpace(value); value != "" && strings.ContainsAny(value[:1], `"'|>`) && config.Parse("v: "+value, &parsed) == nil {
		value = parsed.Text
	} else if len(value) > 1 && strings.ContainsAny(value[:1], `"'`) && value[0] == value[len(value)-1] {
		value = value[1 : len(value)-1]
	}
	return strings.Join(strings.Fields(printable(value)), " ")
}

// printable drops the colour codes and control characters that come with text from a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && !unicode.IsSpace(r) {
			return -1
		}
		return r
	}, termtext.StripEscapes(text))
}

// Slug makes a name safe for a folder and a slash command.
func Slug(name string) string {
	name, _, _ = strings.Cut(name, " #")
	slug := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-", r) {
			return unicode.ToLower(r)
		}
		return -1
	}, strings.Join(strings.Fields(name), "-"))
	return strings.Trim(fmt.Sprintf("%.64s", strings.TrimLeft(slug, "._-")), "._-")
}

// Same reports whether two names are one. Chat platforms spell - as _.
func Same(a, b string) bool { return flat(a) == flat(b) }

func flat(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Slug(name), "_", "-"), ".", "")
}
