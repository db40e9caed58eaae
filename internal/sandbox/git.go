package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/textfile"
)

// repositories returns the git folders of a workspace: that of the repository which it is
// in, and those a few levels below it.
func repositories(workspace string) (found []string) {
	for dir := workspace; dir != filepath.Dir(dir) && found == nil; dir = filepath.Dir(dir) {
		found = gitFolders(dir)
	}
	for _, dir := range Folders(workspace) {
		found = append(found, gitFolders(dir)...)
	}
	return found
}

// Folders lists those in which a workspace's projects may lie, a few levels below it.
func Folders(workspace string) (found []string) {
	const maxDepth, maxFolders = 3, 1000
	level := []string{workspace}
	for range maxDepth {
		before := len(found)
		for _, dir := range level {
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				if name := entry.Name(); entry.IsDir() && name[0] != '.' && name != "node_modules" {
					if found = append(found, filepath.Join(dir, name)); len(found) == maxFolders {
						return found
					}
				}
			}
		}
		level = found[before:]
	}
	return found
}

// gitFolders follows a worktree's .git file only if its repository points back: a command could have written it.
func gitFolders(dir string) []string {
	git := filepath.Join(dir, ".git")
	info, err := os.Lstat(git)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil
	} else if info.IsDir() {
		return []string{git}
	}
	pointer := func(file string) string {
		data, _ := textfile.Read(file, 4096)
		return paths.Real(paths.Abs(filepath.Dir(file), strings.TrimSpace(strings.TrimPrefix(string(data), "gitdir:"))))
	}
	own := pointer(git)
	if common := filepath.Dir(filepath.Dir(own)); pointer(filepath.Join(own, "gitdir")) == git && filepath.Base(filepath.Dir(own)) == "worktrees" {
		return []string{common, own, git}
	}
	if above, _, isModule := strings.Cut(own, filepath.FromSlash("/.git/modules/")); isModule && within(above, dir) {
		return []string{own, git}
	}
	return []string{git}
}

// addRepository lets git work in a folder, apart from what would make it run something.
func (p *Plan) addRepository(dir string) {
	info, err := os.Stat(dir)
	if err != nil || p.At(dir).Access == Hidden {
		return
	} else if !info.IsDir() {
		p.add(Rule{Path: dir, Why: runsLater})
		return
	}
	if _, err := os.Stat(filepath.Join(dir, "HEAD")); err != nil {
		return
	}
	p.add(Rule{Path: dir, Access: Writable})
	for _, name := range []string{"hooks", "config", "config.worktree", "commondir"} {
		p.add(Rule{Path: filepath.Join(dir, name), Why: runsLater})
	}
}
