package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/talaria/talaria/internal/testkit"
	"github.com/talaria/talaria/internal/textfile"
)

type schema struct {
	Model struct {
		Name string `yaml:"default" scalar:"true"`
		Key  string `yaml:"api_key"`
		Size int    `yaml:"size" min:"1"`
	} `yaml:"model"`
	Mode    string         `yaml:"mode" oneof:"on off"`
	Enabled bool           `yaml:"enabled"`
	Timeout time.Duration  `yaml:"timeout"`
	Sets    []string       `yaml:"sets"`
	Extra   map[string]any `yaml:"extra"`
	Chain   []struct {
		Name string `yaml:"name"`
	} `yaml:"chain"`
}

func load(t *testing.T, yaml, env string) (s schema, notes []string, err error) {
	c, err := Load(testkit.Write(t, t.TempDir(), YAMLFile, yaml, EnvFile, env))
	if err == nil {
		notes, err = c.Decode(&s)
	}
	return s, notes, err
}

// D16
func TestFilesLoadHoweverTheyWereSaved(t *testing.T) {
	const yaml = "base: &base\n  size: '64_000'\nmodel:  \n  <<: *base\n  default: 3.10 # café\n  api_key: ${A}-${UNSET_NAME}-$A\n" +
		"mode: Off\nenabled: yes\ntimeout: 1.5\nsets: a, b\nextra: {n: 1, s: '1', t: [true]}\n"
	const env = "# clé\n export A = é$x \n"
	for _, encoding := range []textfile.Encoding{textfile.UTF8, textfile.UTF8BOM, textfile.UTF16LE, textfile.UTF16BE, textfile.Windows1252} {
		for _, newline := range []string{"\n", "\r\n", "\r"} {
			saved := func(text string) string {
				data, _ := encoding.Encode(textfile.WithNewline(text, newline))
				return string(data)
			}
			s, notes, err := load(t, saved(yaml), saved(env))
			testkit.OK(t, err)
			testkit.Equal(t, fmt.Sprintf("%v", s), "{{3.10 é$x-${UNSET_NAME}-$A 64000} off true 1.5s [a b] map[n:1 s:1 t:[true]] []}")
			testkit.Equal(t, notes, []string{"line 1: base is not used by Talaria", "line 6: model.api_key uses ${UNSET_NAME}, which is not set"})
		}
	}
}

// D15
func TestMistakesNameTheLineAndQuoteNoSecret(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("a: &a [x,x,x,x,x,x,x,x,x,x]\n")
	for c := 'b'; c < 'k'; c++ {
		fmt.Fprintf(&bomb, "%c: &%c [%s]\n", c, c, strings.Repeat("*"+string(c-1)+", ", 10))
	}
	for _, c := range [][3]string{
		{"model:\n  api_key: \"hunter2\n", "", "line 2"},
		{"model:\n  api_key: hunter2\n\tsize: 1\n", "", "tab"},
		{"mode: on\nmode: off\n", "", "line 2"},
		{"mode: on\n---\nmode: off\n", "", "line 3: a second YAML document"},
		{"\nmodel:\n  size: 128k\n", "", "line 3: model.size must be a whole number"},
		{"model: {size: 0}", "", "from 1 to"},
		{"mode: maybe", "", "one of on, off"},
		{"model: [a]", "", `model must be "key: value" lines`},
		{"timeout: ${UNSET_NAME}", "", "not set"},
		{"model:hunter2", "", "space after each colon"},
		{bomb.String(), "", "more than 20000 values"},
		{"a: " + strings.Repeat("[", 5000), "", "nested more than"},
		{strings.Repeat("#", 1<<20+1), "", "limit of 1 MiB"},
		{"", "A=1\nhunter2\n", ".env: line 2: expected NAME=value"},
		{"", "A=\"hunter2\nB=2\n", "line 1: the quote in the value of A"},
	} {
		_, _, err := load(t, c[0], c[1])
		testkit.Fails(t, err, c[2])
		testkit.Lacks(t, err.Error(), "hunter2")
	}
}

func TestDotEnv(t *testing.T) {
	t.Setenv("BOTH", "shell")
	t.Setenv("BLANK", "shell")
	c, err := Load(testkit.Write(t, t.TempDir(), EnvFile,
		"PLAIN=pa$SW0RD#1 # note\nSINGLE='${BOTH} \\n'\nDOUBLE=\"a\\n\\\"${BOTH}\n\" # note\nBOTH=file\nBLANK= # fill in\n"))
	testkit.OK(t, err)
	for name, want := range map[string]string{"PLAIN": "pa$SW0RD#1", "SINGLE": `${BOTH} \n`, "DOUBLE": "a\n\"shell\n", "BOTH": "file", "BLANK": "shell"} {
		testkit.Equal(t, c.Getenv(name), want)
	}
}

// D14
func TestSetChangesOnlyItsKey(t *testing.T) {
	for _, c := range []struct{ before, key, value, after string }{
		{"", "model.default", "a/b:c", "model:\n  default: a/b:c\n"},
		{"# top\nmodel:\n    api_key: ${K}\n    default:   'old'  # mine\n\nodd:   [1,2]\n", "model.default", "new",
			"# top\nmodel:\n    api_key: ${K}\n    default: new  # mine\n\nodd:   [1,2]\n"},
		{"model:\r\n    size: 1\r\n\r\n# next\r\nmode: on", "model.default", "x", "model:\r\n    size: 1\r\n    default: x\r\n\r\n# next\r\nmode: on"},
		{"mode: on", "enabled", "true", "mode: on\nenabled: true\n"},
		{"model: # later\nmode: on\n", "model.size", "2", "model: # later\n  size: 2\nmode: on\n"},
		{"model: name # c\n", "model.size", "2", "model: # c\n  default: name\n  size: 2\n"},
		{"model:\n  size: 1\n", "model", "name", "model:\n  size: 1\n  default: name\n"},
		{"sets:\n- a\n- b\nmode: on\n", "sets", "[c, d]", "sets: [c, d]\nmode: on\n"},
		{"model: {default: é, size: 1}\n", "model.size", "2", "model: {default: é, size: 2}\n"},
		{"model: {size: 1}\n", "model.default", "x", "model: {default: x, size: 1}\n"},
		{"model: {}\n", "model.size", "1", "model:\n  size: 1\n"},
		{"chain:\n  - name: a\n  - name: b\n", "chain.1.name", "c", "chain:\n  - name: a\n  - name: c\n"},
		{"", "model.default", "x # y\nmode: off", "model:\n  default: \"x # y\\nmode: off\"\n"},
		{"mode: broken\n", "mode", "on", "mode: on\n"},
	} {
		home := testkit.Write(t, t.TempDir(), YAMLFile, c.before, EnvFile, "K=hunter2\n")
		_, err := Set(t.Context(), home, c.key, c.value, &schema{})
		testkit.OK(t, err)
		testkit.Equal(t, testkit.Read(home, YAMLFile), c.after)
	}
}

func TestRefusedSetChangesNothing(t *testing.T) {
	const before = "base: &b {size: 1}\nmodel: *b\nmode: on\n"
	home := testkit.Write(t, t.TempDir(), YAMLFile, before)
	for _, c := range [][3]string{{"model.size", "big", "whole number"}, {"base.size", "2", "by hand"}, {"mode.sub", "1", "single value"}, {"a b", "1", "dotted key"}} {
		_, err := Set(t.Context(), home, c[0], c[1], &schema{})
		testkit.Fails(t, err, c[2])
	}
	testkit.Equal(t, testkit.Read(home, YAMLFile), before)
}

// D14
func TestSecretsGoToDotEnvAndConcurrentSetsAllLand(t *testing.T) {
	home := filepath.Join(t.TempDir(), "new")
	var wg sync.WaitGroup
	for _, key := range []string{"model.api_key", "A_KEY", "B_KEY", "extra.a", "extra.b"} {
		wg.Go(func() {
			if _, err := Set(t.Context(), home, key, key+" $value", &schema{}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	testkit.Lacks(t, testkit.Read(home, YAMLFile), "api_key $value", "A_KEY")
	s, _, err := load(t, testkit.Read(home, YAMLFile), testkit.Read(home, EnvFile))
	testkit.OK(t, err)
	testkit.Equal(t, fmt.Sprint(s.Model.Key, s.Extra), "model.api_key $valuemap[a:extra.a $value b:extra.b $value]")
	testkit.Contains(t, testkit.Read(home, EnvFile), "A_KEY=", "B_KEY=")
	if info, _ := os.Stat(filepath.Join(home, EnvFile)); filepath.Separator == '/' {
		testkit.Equal(t, info.Mode().Perm(), 0o600)
	}
}

func FuzzEnv(f *testing.F) {
	f.Add("A=1 # c\nexport B=\"x\ny\"\nK= #\n", `it's "$x" \`)
	f.Fuzz(func(t *testing.T, text, value string) {
		before, err := parseEnv(text)
		if err != nil {
			return
		}
		edited, _ := setEnv(text, "K", value, "\n")
		after, err := parseEnv(edited)
		testkit.OK(t, err)
		values := func(vars []variable) map[string]string {
			m := map[string]string{}
			for _, v := range vars {
				m[v.name] = v.value
			}
			return m
		}
		want := values(before)
		want["K"] = value
		testkit.Equal(t, values(after), want)
	})
}

func FuzzYAML(f *testing.F) {
	f.Add("model:\n  default: a # c\nchain:\n- {name: &n b}\nextra: {a: *n, <<: {b: !!str 1}}\nsets: |\n  x\n", "new")
	f.Fuzz(func(t *testing.T, text, value string) {
		text = textfile.Clean([]byte(text))
		if root, err := parseYAML(text); err == nil {
			_ = (&decoder{expand: strings.TrimSpace}).decode(root, reflect.ValueOf(&schema{}).Elem(), "", "")
		}
		if edited, err := splice(text, "\n", []string{"model", "default"}, spell(value)); err == nil {
			root, err := parseYAML(textfile.Clean([]byte(edited)))
			testkit.OK(t, err)
			if n := root.get("model").get("default"); n.kind == scalar && utf8.ValidString(value) {
				testkit.Equal(t, n.text, value)
			}
		}
	})
}

func TestListsAndKeysAreAddedAndRemovedInPlace(t *testing.T) {
	item := Mapping("name", "a:b", "left", "")
	for _, c := range [][3]string{
		{"", "+chain", "chain:\n  - {name: \"a:b\"}\n"},
		{"chain: # mine\r\nmode: on\r\n", "+chain", "chain: # mine\r\n  - {name: \"a:b\"}\r\nmode: on\r\n"},
		{"chain: [{name: '${X}'}]\n", "+chain", "chain: [{name: \"${X}\"}, {name: \"a:b\"}]\n"},
		{"chain:\n  -\n    name: a\n  - name: b # kept\n", "chain.0", "chain:\n  - name: b # kept\n"},
		{"chain:\n- name: a\nmode: on\n", "chain.0", "chain: []\nmode: on\n"},
		{"model: {default: a, size: 1}\n", "model.size", "model: {default: a}\n"},
		{"# top\nmodel:\n  size: 1\n", "model", "# top\n"},
		{"mode: on\n", "model.size", "mode: on\n"},
	} {
		home := testkit.Write(t, t.TempDir(), YAMLFile, c[0])
		testkit.OK(t, Edit(t.Context(), home, func(doc *Document) error {
			if key, add := strings.CutPrefix(c[1], "+"); add {
				return doc.Append(key, item)
			}
			return doc.Delete(c[1])
		}))
		testkit.Equal(t, testkit.Read(home, YAMLFile), c[2])
	}
}

func FuzzAppendAndDelete(f *testing.F) {
	f.Add("chain:\n- name: a # c\n- {name: b}\nmode: on\n", "chain.0")
	f.Fuzz(func(t *testing.T, text, key string) {
		home := testkit.Write(t, t.TempDir(), YAMLFile, text)
		err := Edit(t.Context(), home, func(doc *Document) error { return cmp.Or(doc.Append("chain", Mapping("name", "n")), doc.Delete(key)) })
		if err != nil {
			testkit.Equal(t, testkit.Read(home, YAMLFile), text)
			return
		}
		_, err = Load(home)
		testkit.OK(t, err)
	})
}
