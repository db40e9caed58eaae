package files

import (
	"context"
	"io/fs"
	"os"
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

// with adds the rules of the named file, which apply below dir.
func (rules ignoreRules) with(dir, name string) ignoreRules {
	data, _ := textfile.Read(filepath.Join(dir, name), 1<<20) // most folders have none
	return append(slices.Clip(rules), parseIgnore(dir, textfile.Clean(data))...)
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

// inherited returns the rules that the folders above dir, in its repository, impose.
func inherited(dir string) (rules ignoreRules, inRepository bool) {
	if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
		return rules.with(dir, ".git/info/exclude"), true
	}
	if parent := filepath.Dir(dir); parent != dir {
		if rules, inRepository = inherited(parent); inRepository {
			return rules.with(parent, ".gitignore"), true
		}
	}
	return nil, false
}

// walk visits the regular files below dir that git would not ignore, in order.
// It follows no links, and passes over folders that it may not read.
func walk(ctx context.Context, dir string, rules ignoreRules, visit func(path string, entry fs.DirEntry) error) error {
	entries, _ := os.ReadDir(dir)
	rules = rules.with(dir, ".gitignore")
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		err := ctx.Err()
		switch {
		case err != nil || entry.Name() == ".git" || rules.ignores(path, entry.IsDir()):
		case entry.IsDir():
			err = walk(ctx, path, rules, visit)
		case entry.Type().IsRegular():
			err = visit(path, entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
