package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/textfile"
)

// Names for profiles. Each is a whole home, below the first one.
const (
	DefaultProfile  = "default"
	ProfileVariable = "TALARIA_PROFILE"
	ProfileDir      = "profiles"
	// StickyFile in the first home names the profile to use when none is given.
	StickyFile = "active_profile"
)

var profileName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`) })

// Root returns the first home: dir if given, else $TALARIA_HOME, else ~/.talaria.
func Root(dir string) (string, error) {
	if dir == "" {
		dir = strings.TrimSpace(os.Getenv("TALARIA_HOME"))
	}
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; set TALARIA_HOME to the folder where Talaria should keep its files", err)
		}
		dir = filepath.Join(user, ".talaria")
	}
	return filepath.Abs(paths.Abs("", dir))
}

// Home returns the home of a profile. With neither argument, the profile is that
// of $TALARIA_PROFILE, or else the sticky one.
func Home(dir, profile string) (string, error) {
	home, err := Root(dir)
	if dir == "" && profile == "" {
		sticky, _ := read(filepath.Join(home, StickyFile)) // with none, it is the default
		profile = cmp.Or(os.Getenv(ProfileVariable), strings.TrimSpace(textfile.Clean(sticky)))
	}
	if err != nil || profile == "" {
		return home, err
	}
	root, _ := Locate(home)
	if home, err = ProfileHome(root, profile); err == nil && home != root {
		if _, missing := os.Stat(home); missing != nil {
			err = fmt.Errorf("there is no profile %q; see \"talaria profile list\", or run: talaria profile create %[1]s", profile)
		}
	}
	return home, err
}

// ProfileHome returns where a profile is, or would be.
func ProfileHome(root, name string) (string, error) {
	if name = strings.ToLower(name); name == DefaultProfile {
		return root, nil
	} else if !profileName().MatchString(name) {
		return "", fmt.Errorf("%q cannot name a profile; use up to 64 letters, digits, - and _", name)
	}
	return filepath.Join(root, ProfileDir, name), nil
}

// Locate returns the first home and the profile's name, given any home.
func Locate(home string) (root, profile string) {
	if above := filepath.Dir(home); filepath.Base(above) == ProfileDir {
		return filepath.Dir(above), filepath.Base(home)
	}
	return home, DefaultProfile
}
