// Package ignore walks the files that git would not ignore.
package ignore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/talaria/talaria/internal/textfile"
)

// ignoreRule is one line of a .gitignore file.
type ignoreRule struct {
	base     string // the folder that it applies below, with slashes and a closing one
	glob     string
	anchored bool // the glob is for the path from base, not for a name
	dirOnly  bool
	negated  bool
}

type ignoreRules []ignoreRule

// Braces are ordinary characters to git.
var literalBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func parseIgnore(dir, text string) (rules ignoreRules) {
	for line := range strings.SplitSeq(text, "\n") {
		glob := strings.TrimRight(line, " ")
		if strings.HasSuffix(glob, `\`) && glob != line {
			glob += " "
		}
		if glob == "" || glob[0] == '#' {
			continue
		}
		rule := ignoreRule{base: strings.TrimSuffix(filepath.ToSlash(dir), "/") + "/"}
		glob, rule.negated = strings.CutPrefix(glob, "!")
		glob, rule.dirOnly = strings.CutSuffix(glob, "/")
		rule.anchored = strings.Contains(glob, "/")
		if strings.HasSuffix(glob, "/**") {
			glob += "/*" // what is inside the folder, not the folder
		}
		if rule.glob = literalBraces.Replace(strings.TrimPrefix(glob, "/")); doublestar.ValidatePattern(rule.glob) {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (rules ignoreRules) ignores(path string, isDir bool) bool {
	path = filepath.ToSlash(path)
	name := path[strings.LastIndexByte(path, '/')+1:]
	for _, rule := range slices.Backward(rules) {
		subject := name
		if rule.anchored {
			subject = strings.TrimPrefix(path, rule.base)
		}
		if (isDir || !rule.dirOnly) && doublestar.MatchUnvalidated(rule.glob, subject) {
			return !rule.negated
		}
	}
	return false
}

// Files is what a walk reads.
type Files interface {
	Stat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	Open(path string) (io.ReadCloser, error)
}

// with adds the rules of the named file, which apply below dir.
func (rules ignoreRules) with(files Files, dir, name string) ignoreRules {
	f, err := files.Open(filepath.Join(dir, name))
	if err != nil {
		return rules // most folders have none
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, 1<<20))
	return append(slices.Clip(rules), parseIgnore(dir, textfile.Clean(data))...)
}

// inherited returns the rules that the folders above dir, in its repository, impose.
func inherited(files Files, dir string) (rules ignoreRules, inRepository bool) {
	if _, err := files.Stat(filepath.Join(dir, ".git")); err == nil {
		return rules.with(files, dir, ".git/info/exclude"), true
	}
	if parent := filepath.Dir(dir); parent != dir {
		if rules, inRepository = inherited(files, parent); inRepository {
			return rules.with(files, parent, ".gitignore"), true
		}
	}
	return nil, false
}

// Walk visits what is below dir and git would not ignore, in order. It follows no links,
// and passes over folders that it may not read. visit can return [fs.SkipDir] for a folder.
func Walk(ctx context.Context, files Files, dir string, visit func(path string, entry fs.DirEntry) error) error {
	rules, _ := inherited(files, dir)
	return walk(ctx, files, dir, rules, visit)
}

func walk(ctx context.Context, files Files, dir string, rules ignoreRules, visit func(string, fs.DirEntry) error) error {
	entries, _ := files.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".gitignore" }) {
		rules = rules.with(files, dir, ".gitignore")
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Name() == ".git" || rules.ignores(path, entry.IsDir()) {
			continue
		}
		err := cmp.Or(ctx.Err(), visit(path, entry))
		if err == nil && entry.IsDir() {
			err = walk(ctx, files, path, rules, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}
