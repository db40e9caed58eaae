// Package paths resolves and compares file paths.
package paths

import (
	"os"
	"path/filepath"
	"strings"
)

// maxLinks stops a cycle of dangling links.
const maxLinks = 40

// Abs makes a path absolute against dir, expanding a leading "~".
func Abs(dir, path string) string {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, path[1:])
		}
	}
	if path = native(dir, path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Real follows the links in an absolute path, also where its end does not exist
// yet. That is the place which a write to the path would reach.
func Real(path string) string { return follow(path, maxLinks) }

func follow(path string, links int) string {
	if resolved, err := resolve(path); err == nil {
		return resolved
	}
	dir := filepath.Dir(path)
	if dir == path {
		return path
	}
	dir = follow(dir, links)
	path = filepath.Join(dir, filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil || links == 0 {
		return path
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return follow(target, links-1)
}

// Within reports whether path is dir or lies below it.
func Within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// Show shortens a path below dir to its relative form.
func Show(dir, path string) string {
	if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
		return filepath.ToSlash(rel)
	}
	return path
}
