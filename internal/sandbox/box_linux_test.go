package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

type home struct {
	*testing.T
	dir     string
	planner *Planner
}

func newHome(t *testing.T) home {
	dir := testkit.Write(t, t.TempDir(), ".talaria/.env", "KEY=made-up", ".talaria/skills/a", "skill", ".ssh/id", "made-up", "other/file", "kept", "tmp/.keep", "",
		"work/src/a", "a", "work/.git/HEAD", "", "work/.git/config", "kept", "work/.git/objects/a", "")
	env := map[string]string{"TMPDIR": dir + "/tmp"}
	return home{t, dir, &Planner{Home: dir + "/.talaria", Root: dir + "/.talaria", UserHome: dir, Getenv: func(name string) string { return env[name] }}}
}

func (h home) succeeds(b *Boxes, script string, grants ...string) bool {
	h.Helper()
	out, err := os.Create(filepath.Join(h.TempDir(), "out"))
	testkit.OK(h, err)
	defer out.Close()
	cmd := exec.CommandContext(h.Context(), "sh", "-c", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = h.dir+"/work", out, out, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + h.dir}
	started, err := b.Start(h.planner.Plan("s", cmd.Dir, grants), cmd, false)
	testkit.OK(h, err)
	return started.Wait() == 0
}

func TestBothKindsOfBoxHoldThePlan(t *testing.T) {
	for kind, b := range map[string]*Boxes{Namespaces: {}, LandlockOnly: {plain: true}} {
		t.Run(kind, func(t *testing.T) {
			testkit.Require(t, b.plain && HasLandlock() || !b.plain && HasNamespaces(), kind)
			defer b.Close()
			h := newHome(t)
			for script, want := range map[string]bool{
				"echo b > src/b && mv src/b src/c && echo > ~/tmp/t && echo > .git/objects/b": true,
				"cat ~/other/file ~/.talaria/skills/a .git/config > /dev/null":                true,
				"echo new > top":      kind == Namespaces, // Landlock alone grants less
				"cat ~/.talaria/.env": false, "cat ~/.ssh/id": false, "rm ~/other/file": false, "echo > ~/.talaria/skills/a": false,
				"echo > .git/config": false, "mv .git moved": false, "ln ~/.ssh/id src/id": false, "umount ~/.ssh": false,
			} {
				if h.succeeds(b, script) != want {
					t.Errorf("%s: want success to be %v", script, want)
				}
			}
			testkit.Equal(t, h.succeeds(b, "cat ~/.ssh/id && rm ~/other/file", GrantRead+h.dir+"/.ssh", GrantWrite+h.dir+"/other"), true)
			testkit.Equal(t, h.succeeds(b, "cat ~/.talaria/.env", GrantRead+h.dir+"/.talaria/.env", GrantWrite+h.dir), false)
		})
	}
}

func TestCredentialsStayHiddenWhenTheyAreReplacedOrNew(t *testing.T) {
	var b Boxes
	testkit.Require(t, b.Available(), "a sandbox")
	defer b.Close()
	h := newHome(t)
	testkit.Write(t, h.dir, ".git-credentials", "made-up")
	for range 3 {
		testkit.Equal(t, h.succeeds(&b, "grep made-up ~/.git-credentials"), false)
		for range 2 { // the second gets the first one's inode
			testkit.OK(t, os.Rename(testkit.Write(t, h.dir, "lock", "made-up")+"/lock", h.dir+"/.git-credentials"))
		}
	}
	h.planner.Plan("at home", h.dir, nil)
	testkit.Write(t, h.dir, ".aws/credentials", "made-up")
	testkit.Equal(t, h.planner.Plan("at home", h.dir, nil).At(h.dir+"/.aws/credentials").Access, Hidden)
}

func TestWhatVanishesWhileABoxIsBuiltIsPassedOver(t *testing.T) {
	testkit.Require(t, HasNamespaces(), Namespaces)
	var b Boxes
	defer b.Close()
	gone := t.TempDir() + "/gone"
	built, err := b.open(setup{Mounts: true, Network: true, Steps: []Rule{{Path: gone, Access: Writable}, {Path: gone + "/socket", Access: Hidden}}})
	testkit.OK(t, err)
	testkit.OK(t, built.control.Close())
	_, err = os.Lstat(gone)
	testkit.Fails(t, err, "no such file")
}

func TestAGrantedFolderKeepsWhatRunsLater(t *testing.T) {
	h := newHome(t)
	testkit.Write(t, h.dir, "other/.git/HEAD", "")
	plan := h.planner.Plan("s", h.dir+"/work", []string{GrantWrite + h.dir, GrantWrite + h.dir + "/other"})
	for name, want := range map[string]Access{".bashrc": ReadOnly, "other/.git/hooks/a": ReadOnly, "other/.git/index": Writable, "notes": Writable, ".ssh/id": Hidden} {
		testkit.Equal(t, plan.At(h.dir+"/"+name).Access, want)
	}
}

func TestAGrantDoesNotFollowALinkThatTookItsPlace(t *testing.T) {
	h := newHome(t)
	testkit.OK(t, os.Symlink(h.dir+"/.ssh", h.dir+"/work/out"))
	testkit.Equal(t, h.planner.Plan("s", h.dir+"/work", []string{GrantWrite + h.dir + "/work/out"}).At(h.dir+"/.ssh/id").Access, Hidden)
}

func TestSeatbeltProfileQuotesPathsAndPutsTheDeepestLast(t *testing.T) {
	profile := Plan{Rules: []Rule{{Path: `/w"x/.ssh`, Access: Hidden}, {Path: `/w"x`, Access: Writable}}}.SeatbeltProfile()
	testkit.Contains(t, profile, `(deny network-outbound (remote ip))`, `(literal "/w\"x"))`+"\n"+`(deny file-read* file-write* network-outbound (subpath "/w\"x/.ssh"))`)
}
