package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/textfile"
)

// A session's changes to the environment are kept in a file and not in the log,
// because a variable may hold a secret. After the version come NUL-separated
// entries: NAME=value for a variable that was set, NAME for one that was unset.
const (
	changesFile    = "environment"
	changesVersion = "1"
)

// unattended keeps programs from waiting for a person, or from painting.
const unattended = "PAGER=cat GIT_PAGER=cat GIT_EDITOR=true GIT_TERMINAL_PROMPT=0 NO_COLOR=1 PYTHONUNBUFFERED=1"

func changesOf(scratch string) []string {
	data, _ := os.ReadFile(filepath.Join(scratch, changesFile)) // none until a command changes something
	if entries := strings.Split(string(data), "\x00"); entries[0] == changesVersion {
		return entries[1:]
	}
	return nil
}

// carryOver keeps what a command did to the variables, for the session's next one.
func carryOver(scratch string, changes []string) error {
	if len(changes) == 0 {
		return nil
	}
	name := func(change string) string { name, _, _ := strings.Cut(change, "="); return name }
	kept := slices.DeleteFunc(changesOf(scratch), func(old string) bool {
		return slices.ContainsFunc(changes, func(change string) bool { return name(change) == name(old) })
	})
	data := strings.Join(slices.Concat([]string{changesVersion}, kept, changes), "\x00")
	return cmp.Or(os.MkdirAll(scratch, 0o700), textfile.Write(filepath.Join(scratch, changesFile), []byte(data), 0o600))
}

// Inherit gives a session's scratch folder the variables of another's.
func Inherit(from, to string) error { return carryOver(to, changesOf(from)) }
