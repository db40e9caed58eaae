package archive

import (
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestAVastBackupIsRefusedBeforeItIsUnpacked(t *testing.T) {
	_, err := unpackAll(t.Context(), func(yield func(File, error) bool) { yield(File{Name: "a", Size: maxBackupBytes + 1}, nil) }, t.TempDir())
	testkit.Fails(t, err, "256 GiB")
}
