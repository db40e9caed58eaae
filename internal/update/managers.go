package update

import "strings"

// managerOf names the package manager that installed a program, going by its real path, or returns "".
func managerOf(path string) string {
	path = strings.ToLower(strings.ReplaceAll(path, `\`, "/"))
	switch {
	case strings.Contains(path, "/cellar/"), strings.Contains(path, "/caskroom/"):
		return "Homebrew"
	case strings.Contains(path, "/scoop/apps/"):
		return "Scoop"
	case strings.Contains(path, "/winget/packages/"):
		return "WinGet"
	case strings.HasPrefix(path, "/nix/store/"):
		return "Nix"
	case strings.HasPrefix(path, "/snap/"):
		return "Snap"
	case strings.HasPrefix(path, "/usr/bin/"), strings.HasPrefix(path, "/usr/lib/"):
		return "the system's package manager"
	}
	return ""
}
