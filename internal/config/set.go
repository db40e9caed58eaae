package config

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/talaria/talaria/internal/textfile"
)

var (
	variableName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`) })
	settingName  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w/:@-]+(\.[\w/:@-]+)*$`) })
)

// Set changes one setting and leaves every other byte alone. A NAME in capitals
// goes to .env. So does a secret, and config.yaml then refers to it. The change
// must decode into the struct that schema points to. Set returns a line for the
// user about what it did.
func Set(ctx context.Context, home, key, value string, schema any) (string, error) {
	if upper := strings.ToUpper(key); strings.HasSuffix(upper, "_API_KEY") && variableName().MatchString(upper) {
		key = upper
	}
	if variableName().MatchString(key) {
		return "Set " + key + " in " + filepath.Join(home, EnvFile), setVariable(ctx, home, key, value)
	}
	if !settingName().MatchString(key) {
		return "", fmt.Errorf("%q is no setting; write a dotted key such as model.default, or a variable such as OPENAI_API_KEY", key)
	}
	report := "Set " + key + " in " + filepath.Join(home, YAMLFile)
	err := Edit(ctx, home, func(doc *Document) error {
		if IsSecret(key) && value != "" && Unset(value) == "" {
			name := VariableFor(key)
			if err := setVariable(ctx, home, name, value); err != nil {
				return err
			}
			value, report = "${"+name+"}", report+" to ${"+name+"}, whose value is in "+EnvFile
		}
		known, err := doc.Set(key, value, schema)
		if !known {
			report += " (Talaria does not use this key)"
		}
		return err
	})
	return report, err
}

// VariableFor names the variable that holds a secret setting.
func VariableFor(key string) string {
	return "TALARIA_" + strings.ToUpper(regexp.MustCompile(`\W`).ReplaceAllString(key, "_"))
}

func setVariable(ctx context.Context, home, name, value string) error {
	return Rewrite(ctx, home, EnvFile, func(text, newline string) (string, error) { return setEnv(text, name, value, newline) })
}

// Document is the text of config.yaml while it is being edited.
type Document struct{ text, newline string }

// Edit applies changes to config.yaml, all or none.
func Edit(ctx context.Context, home string, change func(*Document) error) error {
	return Rewrite(ctx, home, YAMLFile, func(text, newline string) (string, error) {
		doc := &Document{text, newline}
		err := change(doc)
		return doc.text, err
	})
}

// Set gives a dotted key a value, which may be a list or a mapping in brackets.
// It reports whether the schema has that key.
func (doc *Document) Set(key, value string, schema any) (known bool, err error) {
	root, err := parseYAML(textfile.Clean([]byte(doc.text)))
	if err != nil {
		return false, err
	}
	path, written := strings.Split(key, "."), spell(value)
	section, shorthand := path[0], shorthandOf(schema, path[0])
	old := root.get(path[0])
	switch {
	case shorthand == "" || old == nil:
	case len(path) == 1 && old.kind == mapping:
		path = append(path, shorthand)
	case len(path) > 1 && old.kind == scalar:
		// "model: name" has to become a mapping before it can take a second key.
		if doc.text, err = splice(doc.text, doc.newline, []string{section}, ""); err != nil {
			return false, err
		}
		if doc.text, err = splice(doc.text, doc.newline, []string{section, shorthand}, spell(old.text)); err != nil {
			return false, err
		}
	}
	if known, err = check(path, written, schema); err != nil {
		return false, err
	}
	doc.text, err = splice(doc.text, doc.newline, path, written)
	return known, err
}

// Check reports whether a value would be valid for a key.
func Check(key, value string, schema any) error {
	_, err := check(strings.Split(key, "."), spell(value), schema)
	return err
}

// check decodes the one new value, so that a mistake elsewhere in the file
// cannot stop the command that would mend it.
func check(path []string, written string, schema any) (known bool, err error) {
	n, err := parseYAML(written)
	if err != nil {
		return false, err
	}
	for _, key := range slices.Backward(path) {
		parent := &node{kind: mapping, items: []*node{n}}
		if strings.Trim(key, "0123456789") == "" {
			parent.kind = list
		}
		n.key, n = key, parent
	}
	if Unset(written) != "" {
		return true, nil
	}
	d := decoder{expand: func(text string) string { return text }}
	if err := d.decode(n, reflect.New(reflect.TypeOf(schema).Elem()).Elem(), "", ""); err != nil {
		_, problem, _ := strings.Cut(err.Error(), ": ") // the line is of no file
		return false, fmt.Errorf("nothing was changed: %s", problem)
	}
	return len(d.notes) == 0, nil
}

// shorthandOf returns the key that a lone value stands for in a top-level section.
func shorthandOf(schema any, section string) string {
	for _, f := range fieldsOf(reflect.TypeOf(schema).Elem()) {
		if f.keys[0] != section || f.Type.Kind() != reflect.Struct {
			continue
		}
		for _, inner := range fieldsOf(f.Type) {
			if inner.Tag.Get("scalar") != "" {
				return inner.keys[0]
			}
		}
	}
	return ""
}

// Rewrite changes a file of the home under a lock, in its own encoding and line endings.
func Rewrite(ctx context.Context, home, name string, change func(text, newline string) (string, error)) error {
	path, locks := filepath.Join(home, name), filepath.Join(home, "locks")
	if err := os.MkdirAll(locks, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(locks, filepath.Base(name)))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	data, err := read(path)
	if err != nil {
		return err
	}
	text, encoding := textfile.Decode(data)
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n") // classic Mac OS
	}
	if text, err = change(text, textfile.Newline(text)); err == nil {
		data, err = encoding.Encode(text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err = textfile.WriteWithin(path, data, 0o600, maxFileBytes); err != nil || name != EnvFile {
		return err
	}
	return os.Chmod(path, 0o600)
}

// Unassign removes a variable from .env.
func Unassign(ctx context.Context, home, name string) error {
	return Rewrite(ctx, home, EnvFile, func(text, _ string) (string, error) {
		vars, err := parseEnv(text)
		for _, v := range slices.Backward(vars) {
			if _, after, _ := strings.Cut(text[v.to:], "\n"); v.name == name {
				text = text[:strings.LastIndexByte(text[:v.from], '\n')+1] + after
			}
		}
		return text, err
	})
}

// IsVariable reports whether a name is one for .env.
func IsVariable(name string) bool { return variableName().MatchString(name) }
