package risk

// likelyFiles tells a path from a branch, which "git checkout" takes in the same place.
const likelyFiles = `.|..|./*|../*|*/|:/|*\**|*.go|*.py|*.js|*.jsx|*.ts|*.tsx|*.rs|*.rb|*.c|*.h|*.cpp|*.java|*.php|*.sh|*.md|*.txt|*.json|*.y*ml|*.toml|*.lock|*.html|*.css`

var gitRules = []Rule{{
	Name: "discard changes", Reason: "throw away work that is not committed",
	Commands: list{
		"git reset --ha*|--merge", "git clean !-n", "git checkout|switch|checkout-index -f|--force|--discard-changes",
		"git checkout -- * !--ours|--theirs", "git checkout +" + likelyFiles + " !-b|-B|--ours|--theirs", "git checkout * * !-b|-B|-t|--track|--orphan|--ours|--theirs",
		"git restore !--staged|-S", "git restore --worktree|-W", "git stash drop|clear", "git worktree remove -f|--force",
		"git submodule deinit -f|--force", "git read-tree --reset -u", "hg purge|strip|revert", "hg update|up -C|--clean", "svn revert",
	},
	Examples:        list{`git -c alias.x='reset --hard' x`, `git checkout main.go`, `git checkout HEAD~1 src`, `git restore .`, `git stash drop`},
	Counterexamples: list{`git checkout v1.2.0`, `git checkout -b a origin/a`, `git clean -nfd`, `git stash pop`, `git commit -m clean`},
}, {
	Name: "force push", Reason: "overwrite or delete history on a remote",
	Commands:        list{"git push +-f|--force*|--mirror|-d|--delete|--prune|+?*|:?* !-n"},
	Examples:        list{`git push -uf`, `git push --force-with-lease`, `git push origin :old`},
	Counterexamples: list{`git push -u origin a:b --follow-tags`, `git push --force --dry-run`},
}, {
	Name: "delete git history", Reason: "delete commits, or the last names that lead to them",
	Commands: list{
		"git branch -D|-f|--force", "git checkout -B * *", "git switch -C * *", "git filter-branch|filter-repo !--analyze", "git reflog expire|delete|drop", "git gc --prune=now|--prune=all",
		"git prune !-n", "git update-ref -d", "bfg *",
	},
	Examples:        list{`git branch -D a`, `git branch --delete --force a`, `git reflog expire --all`},
	Counterexamples: list{`git branch -d a`, `git gc`, `git fetch --prune`, `git rebase main`},
}}
