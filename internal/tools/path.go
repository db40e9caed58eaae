package tools

import (
	"path"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/paths"
)

// Path resolves one that a model has named. On another machine, "~" is that one's to expand.
func Path(inv core.Invocation, name string) string {
	switch {
	case !inv.Remote:
		return paths.Abs(inv.Dir, name)
	case path.IsAbs(name) || name == "~" || strings.HasPrefix(name, "~/"):
		return path.Clean(name)
	}
	return path.Join(inv.Dir, name)
}
