package hub

import (
	"testing"

	"github.com/talaria/talaria/internal/archive"
	"github.com/talaria/talaria/internal/testkit"
)

func TestAVastSourceIsRefusedBeforeItIsRead(t *testing.T) {
	testkit.Fails(t, new(collector).add(archive.File{Name: "a", Size: maxUnpacked + 1}), "200 MiB")
	testkit.Fails(t, (&collector{count: maxFiles}).add(archive.File{Name: "a"}), "50000 files")
}
