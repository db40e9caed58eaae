// Package sandbox says what a session's tools may touch, and has the kernel hold commands to it.
package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/paths"
)

// Access is what may be done with a path.
type Access int

// The kinds of access. What no rule covers is read-only.
const (
	ReadOnly Access = iota
	Writable
	Hidden
)

// Rule gives the access to a path and all that is below it.
type Rule struct {
	Path   string
	Access Access
	// Why completes "it is", for a path that is held back.
	Why string
	// Fixed says that no grant lifts it.
	Fixed bool
	// Sockets says that those which others made below it may be reached.
	Sockets bool
}

// Plan is the rules of one command. The deepest that covers a path decides, and of equal ones the last.
type Plan struct {
	Rules   []Rule
	Network bool
}

// At returns the rule for a path that has no links in it.
func (p Plan) At(path string) Rule {
	var found Rule
	for i := range p.Rules {
		if r := &p.Rules[i]; len(r.Path) >= len(found.Path) && len(r.Path) <= len(path) && within(r.Path, path) {
			found = *r
		}
	}
	return found
}

// within is [paths.Within] for clean paths, which it compares many times faster.
func within(dir, path string) bool {
	if runtime.GOOS != "linux" { // where case may not count
		dir, path = strings.ToLower(dir), strings.ToLower(path)
	}
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == filepath.Separator || os.IsPathSeparator(dir[len(dir)-1]))
}

func (p *Plan) add(r Rule) {
	if filepath.IsAbs(r.Path) {
		r.Path = paths.Real(r.Path)
		p.Rules = append(p.Rules, r)
	}
}

// steps returns the rules that change anything, outermost first. Each folder between a
// writable one and what is held back below it gets a rule too, which keeps it from being
// renamed: the next plan would not find it.
func (p Plan) steps() (steps []Rule) {
	pinned := map[string]bool{}
	for _, r := range p.Rules {
		if r = p.At(r.Path); !r.Sockets && r.Access == p.At(filepath.Dir(r.Path)).Access && filepath.Dir(r.Path) != r.Path {
			continue
		}
		steps = append(steps, r)
		for dir := filepath.Dir(r.Path); dir != filepath.Dir(dir) && !pinned[dir]; dir = filepath.Dir(dir) {
			if above := p.At(dir); above.Access == Writable {
				if _, err := os.Lstat(r.Path); err != nil {
					break
				}
				steps, pinned[dir] = append(steps, Rule{Path: dir, Access: Writable, Sockets: above.Sockets}), true
			}
		}
	}
	slices.SortFunc(steps, func(a, b Rule) int { return cmp.Compare(a.Path, b.Path) })
	return slices.CompactFunc(steps, func(a, b Rule) bool { return a.Path == b.Path })
}

// Absent lists what is held back, is not there, and could be created. No mount can stand on it.
func (p Plan) Absent() (absent []string) {
	for _, r := range p.Rules {
		if r.Why != runsLater || p.At(r.Path).Access == Writable || p.At(filepath.Dir(r.Path)).Access != Writable {
			continue
		}
		if _, err := os.Lstat(r.Path); err != nil {
			absent = append(absent, r.Path)
		}
	}
	return absent
}

// Disarm renames any of those paths that a command has made, and returns their old names.
func Disarm(absent []string) (found []string) {
	for _, path := range absent {
		if _, err := os.Lstat(path); err == nil && os.Rename(path, path+time.Now().Format(".blocked-20060102-150405")) == nil {
			found = append(found, path)
		}
	}
	return found
}
