// Package files is the file toolset: read_file, write_file, patch and search_files.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/paths"
)

// Tools returns the toolset. hidden gives a test for the files that a search
// must pass over.
func Tools(hidden func() func(string, fs.FileInfo) bool) []core.Tool {
	return []core.Tool{readTool(), writeTool(), patchTool(), searchTool(hidden)}
}

func reading(inv core.Invocation, path string) (core.Effects, error) {
	return core.Effects{Reads: []string{paths.Abs(inv.Dir, path)}, Repeatable: true, Concurrent: true}, nil
}

func writing(inv core.Invocation, names ...string) (core.Effects, error) {
	effects := core.Effects{Concurrent: true}
	for _, name := range names {
		if strings.TrimSpace(name) == "" {
			return effects, errors.New("path is required")
		}
		effects.Writes = append(effects.Writes, paths.Abs(inv.Dir, name))
	}
	return effects, nil
}

// explain adds what to do next to the error of a file that is not there.
func explain(err error, path string) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	stem := func(name string) string { return strings.ToLower(strings.TrimSuffix(name, filepath.Ext(name))) }
	want := stem(filepath.Base(path))
	var similar []string
	entries, _ := os.ReadDir(filepath.Dir(path)) // no folder, no suggestions
	for _, entry := range entries {
		have := stem(entry.Name())
		if have != "" && len(similar) < 5 && (strings.Contains(have, want) || strings.Contains(want, have)) {
			similar = append(similar, entry.Name())
		}
	}
	if similar != nil {
		return fmt.Errorf("%s does not exist; its folder has %s", path, strings.Join(similar, ", "))
	}
	return fmt.Errorf("%s does not exist; look for it with search_files, target=files", path)
}
