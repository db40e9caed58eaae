package ignore

import (
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func FuzzIgnore(f *testing.F) {
	f.Add("a/**\n!\\{b\\ \n[x-", "a/b")
	f.Fuzz(func(t *testing.T, text, path string) {
		parseIgnore("/r", text).ignores("/r/"+path, true)
		testkit.Equal(t, parseIgnore("/r", text+"\n!*").ignores("/r/"+path, false), false)
	})
}
