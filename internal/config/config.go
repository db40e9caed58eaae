// Package config reads and edits config.yaml and .env. It knows no key: each
// package owns its options, as a struct with yaml tags.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/talaria/talaria/internal/textfile"
)

// The files' names in the home.
const (
	YAMLFile = "config.yaml"
	EnvFile  = ".env"
)

const maxFileBytes = 1 << 20

// Config is the parsed content of a home's two files.
type Config struct {
	// Env holds the variables of .env. They never enter the process's environment.
	Env map[string]string
	// Fetch, if set, is asked for a variable that is not set.
	Fetch func(name string) string

	path string
	root *node
}

// Load parses both files. A missing file is an empty one.
func Load(home string) (*Config, error) {
	c := &Config{path: filepath.Join(home, YAMLFile)}
	data, err := read(c.path)
	if err != nil {
		return nil, err
	}
	if c.root, err = parseYAML(textfile.Clean(data)); err != nil {
		return nil, fmt.Errorf("%s: %w", c.path, err)
	}
	return c, c.ReadEnv(filepath.Join(home, EnvFile))
}

// ReadEnv sets Env from a file of variables.
func (c *Config) ReadEnv(path string) error {
	data, err := read(path)
	if err != nil {
		return err
	}
	vars, err := parseEnv(textfile.Clean(data))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	c.Env = map[string]string{}
	for _, v := range vars {
		if !v.literal {
			v.value = c.expand(v.value)
		}
		c.Env[v.name] = v.value
	}
	return nil
}

func read(path string) ([]byte, error) {
	data, err := textfile.Read(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Getenv returns a variable from .env, or else from the environment. One that
// is left blank in .env hides nothing.
func (c *Config) Getenv(name string) string {
	if value := c.Env[name]; value != "" {
		return value
	} else if value = strings.TrimSpace(os.Getenv(name)); value != "" || c.Fetch == nil {
		return value
	}
	return c.Fetch(name)
}

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`) })

// Unset returns the name in the first ${NAME} that is left in a value.
func Unset(value string) string { return strings.Trim(reference().FindString(value), "${}") }

// expand replaces each ${NAME} that is set, and leaves the others as they are.
func (c *Config) expand(text string) string {
	return reference().ReplaceAllStringFunc(text, func(ref string) string {
		if value := c.Getenv(ref[2 : len(ref)-1]); value != "" {
			return value
		}
		return ref
	})
}

// Decode lays config.yaml over the defaults in the struct that target points to.
// It also returns notes on what it passed over: unused keys and unset variables.
func (c *Config) Decode(target any) (notes []string, err error) {
	d := decoder{expand: c.expand}
	if err := d.decode(c.root, reflect.ValueOf(target).Elem(), "", ""); err != nil {
		return nil, fmt.Errorf("%s: %w", c.path, err)
	}
	return d.notes, nil
}

// Parse decodes YAML that is not a home's settings, and expands nothing in it.
func Parse(text string, target any) error {
	root, err := parseYAML(text)
	if err != nil {
		return err
	}
	d := decoder{expand: func(text string) string { return text }}
	return d.decode(root, reflect.ValueOf(target).Elem(), "", "")
}
