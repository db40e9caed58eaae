package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/textfile"
)

// Merged tells what a merge did, by the settings' or the variables' names.
type Merged struct {
	Added []string
	Same  int
	// Differing have other values on the two sides. Theirs win only when asked to.
	Differing []string
	// Invalid were left out, each for the reason that it gives.
	Invalid []string
}

// MergeYAML adds to our config.yaml what theirs has and we lack, without what does not decode
// into schema. The sections in whole are never mixed.
func MergeYAML(ours, theirs string, overwrite bool, schema any, whole ...string) (_ string, m Merged, err error) {
	other := &Document{theirs, textfile.Newline(theirs)}
	from, err := other.valid(schema, &m)
	if err != nil {
		return "", m, err
	}
	doc := &Document{ours, textfile.Newline(ours)}
	root, err := parseYAML(textfile.Clean([]byte(ours)))
	if err != nil {
		return "", m, fmt.Errorf("in Talaria's own: %w", err)
	}
	var visit func(into, from *node, path []string)
	visit = func(into, from *node, path []string) {
		for _, item := range from.items {
			at, mine := append(slices.Clip(path), item.key), into.get(item.key)
			switch key := strings.Join(at, "."); {
			case mine == nil || mine.kind == null && item.kind != null:
				m.Added = append(m.Added, key)
			case render(mine) == render(item) || item.kind == null:
				m.Same++
				continue
			case mine.kind == mapping && item.kind == mapping && !slices.Contains(whole, key):
				visit(mine, item, at)
				continue
			default:
				if m.Differing = append(m.Differing, key); !overwrite {
					continue
				}
			}
			if strings.TrimSpace(ours) != "" && err == nil {
				doc.text, err = graft(doc.text, doc.newline, at, item)
			}
		}
	}
	if visit(root, from, nil); strings.TrimSpace(ours) == "" {
		return other.text, m, nil // with its comments
	}
	return doc.text, m, err
}

// graft sets a value. A mapping that was written a key to a line stays so, where that can be done.
func graft(text, newline string, path []string, n *node) (string, error) {
	if n.kind == mapping && !n.flow && len(n.items) > 0 {
		block, err := splice(text, newline, path, "")
		for i := 0; i < len(n.items) && err == nil; i++ {
			block, err = graft(block, newline, append(slices.Clip(path), n.items[i].key), n.items[i])
		}
		if err == nil {
			return block, nil
		}
	}
	return splice(text, newline, path, render(n))
}

// valid deletes the settings that do not decode, and returns the rest.
func (doc *Document) valid(schema any, m *Merged) (*node, error) {
	for {
		root, err := parseYAML(textfile.Clean([]byte(doc.text)))
		if err != nil {
			return nil, err
		}
		d := decoder{expand: func(text string) string {
			if Unset(text) != "" {
				return "" // its value is not known here
			}
			return text
		}}
		err = d.decode(root, reflect.New(reflect.TypeOf(schema).Elem()).Elem(), "", "")
		bad, ok := errors.AsType[*keyError](err)
		if !ok {
			return root, err
		}
		if before := doc.text; doc.Delete(bad.key) != nil || doc.text == before {
			return nil, err
		}
		m.Invalid = append(m.Invalid, err.Error())
	}
}

// MergeEnv adds to our .env the variables that theirs has and we lack.
func MergeEnv(ours, theirs string, overwrite bool) (_ string, m Merged, err error) {
	mine, err := parseEnv(ours)
	if err != nil {
		return "", m, fmt.Errorf("in Talaria's own: %w", err)
	}
	have, last := map[string]string{}, map[string]int{}
	for _, v := range mine {
		have[v.name] = v.value
	}
	theirs = textfile.Clean([]byte(theirs))
	vars, err := parseEnv(theirs)
	for i, v := range vars {
		last[v.name] = i
	}
	for i, v := range vars {
		switch {
		case last[v.name] != i || v.value == "":
			continue
		case have[v.name] == v.value:
			m.Same++
			continue
		case have[v.name] == "":
			m.Added = append(m.Added, v.name)
		default:
			if m.Differing = append(m.Differing, v.name); !overwrite {
				continue
			}
		}
		newline := textfile.Newline(ours)
		ours = endLine(ours, newline) + v.name + "=" + theirs[v.from:v.to] + newline // the last assignment counts
	}
	return ours, m, err
}
