package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/talaria/talaria/internal/termtext"
)

// cleanOutput reduces what a program drew on a terminal to what would be left on it.
func cleanOutput(text string) string {
	lines := strings.Split(termtext.StripEscapes(text), "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return termtext.Safe(strings.TrimRight(strings.Join(lines, "\n"), "\n"))
}

// fetches finds the programs that print what strangers wrote.
var fetches = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[\s;&|(/"'` + "`" + `])(curl|wget|https?|xh|lynx|w3m|gh|glab|himalaya|notmuch|mutt|yt-dlp)\s`)
})

// looksBlocked reports whether the end of some output reads like a refusal by the sandbox. Git
// reports success after some of them.
func looksBlocked(output string, failed bool) bool {
	output = strings.ToLower(output[max(len(output)-4000, 0):])
	signs := "read-only file system|could not write config file"
	if failed {
		signs += "|permission denied|operation not permitted|resource busy|no new privileges|must be owned by uid 0|erofs|eacces|unable to create temporary|" +
			"host key verification|bad owner or permissions|could not read username|cannot connect to the docker|failed to connect to bus|auth login|" +
			"unable to locate credentials|gpg failed|could not resolve host|network is unreachable|/.ssh|/.aws|/.kube|/.config/"
	}
	return slices.ContainsFunc(strings.Split(signs, "|"), func(sign string) bool { return strings.Contains(output, sign) })
}

const sandboxHint = "It ran in the sandbox, which may have stopped part of it: it can write only the workspace, temporary files and build caches, and has no credentials, " +
	"sudo, system sockets or write access to .git/config and .git/hooks%s. If the task needs more, send it again with needs, and the user is asked"
