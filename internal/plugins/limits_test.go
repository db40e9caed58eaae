package plugins

import (
	"os"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestAVastPluginIsRefusedBeforeItIsCopied(t *testing.T) {
	from, to := testkit.Write(t, t.TempDir(), manifestFile, "name: vast"), t.TempDir()
	testkit.Hollow(t, from, "data", maxBytes+1)
	_, err := fetch(t.Context(), from, to)
	testkit.Fails(t, err, "200 MiB")
	copied, _ := os.ReadDir(to)
	testkit.Equal(t, len(copied), 0)
}

func TestALongNameIsRefused(t *testing.T) {
	_, err := read(testkit.Write(t, t.TempDir(), manifestFile, "name: "+strings.Repeat("x", 41)))
	testkit.Fails(t, err, "up to 40")
}
