// Package reference describes Talaria from its own code: the pages of docs/reference, and the
// record of what later releases must keep. None of it is in the binary.
package reference

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	updateCommand = "go run ./internal/reference/update"
	recordFile    = "internal/reference/promised.txt"
)

// description is Talaria as it is now.
type description struct {
	commands, settings, tools page
	facts                     []string
}

func (d *description) fact(format string, args ...any) {
	d.facts = append(d.facts, fmt.Sprintf(format, args...))
}

// Update rewrites the pages of the checkout at root, and adds to its record. After a break it writes nothing.
func Update(ctx context.Context, root string) error {
	d, err := describe(ctx, root)
	if err != nil {
		return err
	}
	return d.write(root)
}

// describe has the process's environment to itself while it runs.
func describe(ctx context.Context, root string) (*description, error) {
	home, err := os.MkdirTemp("", "talaria-reference")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	defer setEnvironment(os.Environ())
	setEnvironment([]string{"PATH=" + home, "HOME=" + home, "USERPROFILE=" + home})

	d, code := &description{}, newSource(root)
	d.subcommands()
	d.slashCommands()
	return d, errors.Join(d.goAPI(code, module, module+"/core"), d.keys(code, home), d.toolsets(ctx, home), d.routes())
}

func setEnvironment(variables []string) {
	os.Clearenv()
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // only Windows's nameless ones fail
	}
}

// stale returns the files that are not as they should be, with the text that they should have.
func (d *description) stale(root string) (map[string]string, error) {
	recorded, err := readText(root, recordFile)
	if err != nil {
		return nil, err
	}
	record, err := extend(recorded, d.facts)
	if err != nil {
		return nil, err
	}
	files := map[string]string{
		"docs/reference/commands.md": d.commands.String(),
		"docs/reference/settings.md": d.settings.String(),
		"docs/reference/tools.md":    d.tools.String(),
		recordFile:                   record,
	}
	for name, want := range files {
		if got, _ := readText(root, name); got == want { // a missing page is stale
			delete(files, name)
		}
	}
	return files, nil
}

func (d *description) write(root string) error {
	files, err := d.stale(root)
	for name, text := range files {
		path := filepath.Join(root, name)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	return err
}

func readText(root, name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(root, name))
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}
