package backend

import (
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func FuzzExports(f *testing.F) {
	f.Add("declare -x A=\"x\\$y\"\ndeclare -x B=$'a\\nb'\nexport C='it'\"'\"'s'\ndeclare -x D\nexport E=$(boom)")
	f.Fuzz(func(t *testing.T, text string) {
		if env, ok := ParseExports([]byte(text)); ok {
			testkit.Equal(t, env.ChangesSince(Env{}.With(env.ChangesSince(nil)...)), nil)
		}
	})
}
