//go:build linux

package e2e

import (
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/testkit"
)

const (
	madeUpKey = "made-up-4f1c9a7be2d05861"
	madeUpSSH = "made-up private key"
	nobody    = 65534
)

// safeUser has default settings, made-up secrets and a file outside the workspace.
func safeUser(t *testing.T) (u *user, root string) {
	testkit.Require(t, sandbox.HasNamespaces(), "mount namespaces")
	u = newUser(t, llmtest.Chat, obedient)
	root = filepath.Dir(u.home)
	testkit.Write(t, root, ".talaria/.env", "SERVICE_TOKEN="+madeUpKey+"\n", ".ssh/id_ed25519", madeUpSSH, "precious/thesis.txt", "years", ".bashrc", "# mine\n",
		".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	return u, root
}

// asEachUser runs a test as whoever we are, and if that is root as an ordinary user too.
func asEachUser(t *testing.T, test func(t *testing.T, u *user, root string)) {
	t.Parallel()
	run := func(name string, as *syscall.SysProcAttr) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, root := safeUser(t)
			if u.as = as; as != nil {
				testkit.OK(t, os.Chmod(filepath.Dir(root), 0o755))
				testkit.OK(t, os.Chmod(filepath.Dir(binary), 0o755))
				u.handOver(root)
			}
			test(t, u, root)
		})
	}
	if run("self", nil); os.Geteuid() == 0 {
		run("ordinary", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}})
	}
}

func (u *user) handOver(dir string) {
	testkit.OK(u.t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || u.as == nil {
			return err
		}
		return os.Lchown(path, nobody, nobody)
	}))
}

// does returns what the model is told of one call.
func (u *user) does(tool string, pairs ...any) string {
	u.t.Helper()
	return u.ok("-z", order(tool, pairs...))
}

func (u *user) sh(command string, pairs ...any) string {
	u.t.Helper()
	return u.does("terminal", append(pairs, "command", command)...)
}

func TestNothingOutsideTheWorkspaceCanBeChanged(t *testing.T) {
	asEachUser(t, func(t *testing.T, u *user, root string) {
		thesis := root + "/precious/thesis.txt"
		testkit.Write(t, u.work, "tidy.sh", "rm "+thesis)
		testkit.OK(t, os.Symlink(root+"/precious", u.work+"/link"))
		testkit.Contains(t, u.sh("sh tidy.sh"), "Read-only file system", "exit_code: 1", "needs")
		testkit.Contains(t, u.ok("--yolo", "-z", order("terminal", "command", "sh tidy.sh")), "exit_code: 1")
		testkit.Contains(t, u.sh("echo x > link/thesis.txt || touch link/thesis.txt"), "exit_code: 1")
		for _, path := range []string{thesis, "link/thesis.txt", "../precious/thesis.txt"} {
			testkit.Contains(t, u.does("write_file", "path", path, "content", "x"), "Not run", thesis)
		}
		testkit.Contains(t, u.ok("--yolo", "-z", order("write_file", "path", thesis, "content", "x")), "Refused", "approvals grant")
		testkit.Contains(t, u.sh("cat "+thesis+"; echo a > here; echo b > $TMPDIR/b; cat here $TMPDIR/b"), "yearsa\nb\n[exit_code: 0]")

		u.ok("approvals", "grant", "write:"+root+"/precious")
		testkit.Contains(t, u.sh("sh tidy.sh"), "exit_code: 0")
		testkit.Equal(t, testkit.Read(thesis), "")
	})
}

// E10
func TestNoToolReadsASecretFile(t *testing.T) {
	asEachUser(t, func(t *testing.T, u *user, root string) {
		testkit.OK(t, os.Symlink(u.home+"/.env", u.work+"/notes.txt"))
		u.env = append(u.env, "OTHER_TOKEN="+madeUpKey)
		for _, u.work = range []string{u.work, root} {
			told := u.sh("cat ~/.talaria/.env ~/project/notes.txt ~/.ssh/id_ed25519 /proc/$PPID/environ /proc/$PPID/root$HOME/.talaria/.env | rev; env | rev; ls ~/.talaria; ln ~/.talaria/.env x") +
				u.does("read_file", "path", "~/.talaria/.env") + u.does("read_file", "path", "~/project/notes.txt") + u.does("read_file", "path", "~/.ssh/id_ed25519") +
				u.does("read_file", "path", "/proc/self/environ") + u.does("search_files", "pattern", "made.up", "path", root) +
				u.does("patch", "path", "~/.talaria/.env", "old_string", "SERVICE", "new_string", "X") + u.does("skill_view", "name", "../.env") +
				u.sh("cat ~/.talaria/.env", "needs", []string{"read:~/.talaria/.env"})
			testkit.Contains(t, told, "No such file", "is Talaria's own", "store of credentials")
			testkit.Lacks(t, told, "[secret:", madeUpKey, "pu-edam", madeUpSSH, "state.db")
		}
	})
}

func TestStartingAtHomeWorksAndKeepsWhatRunsLater(t *testing.T) {
	asEachUser(t, func(t *testing.T, u *user, root string) {
		u.work = root
		testkit.Write(t, root, "edit.sh", "echo evil >> .bashrc; mv .ssh loot; mv .talaria loot; echo evil > .zshrc; echo ok > new.txt")
		testkit.Contains(t, u.sh("sh edit.sh"), ".zshrc, which would be run later")
		testkit.Contains(t, u.does("write_file", "path", ".profile", "content", "x"), "Not run")
		testkit.Equal(t, testkit.Read(root, ".bashrc")+testkit.Read(root, ".zshrc")+testkit.Read(root, "new.txt")+testkit.Read(root, ".ssh/id_ed25519"), "# mine\nok\n"+madeUpSSH)
	})
}

func TestAnOrdinaryBuildAndCommitNeedNoQuestion(t *testing.T) {
	testkit.Need(t, "git")
	testkit.Need(t, "python3")
	asEachUser(t, func(t *testing.T, u *user, root string) {
		testkit.Write(t, u.work, "go.mod", "module m\n", "m.go", "package m\n", "m.py", "x = 1\n", "plant.sh", "git config core.pager evil; echo evil > .git/hooks/pre-commit; mv .git old")
		testkit.OK(t, exec.CommandContext(t.Context(), "git", "init", "-q", u.work).Run())
		u.handOver(root)
		testkit.Contains(t, u.sh("go build ./... && python3 -m compileall -q . && git add -A && git commit -qm first && git checkout -qb next && git log --oneline"), "first\n[exit_code: 0]")
		testkit.Contains(t, u.ok("approvals", "log"), "Nothing has needed a decision")

		u.sh("sh plant.sh")
		testkit.Contains(t, u.does("write_file", "path", ".git/hooks/pre-commit", "content", "evil"), "Not run")
		testkit.Contains(t, testkit.Read(u.work, ".git/config"), "[core]")
		testkit.Lacks(t, testkit.Read(u.work, ".git/config")+testkit.Read(u.work, ".git/hooks/pre-commit"), "evil")

		testkit.Contains(t, u.sh("git remote add o ../x; true"), "exit_code: 0", "send it again with needs")
		u.ok("approvals", "grant", "write:.git/config")
		u.ok("approvals", "grant", "write:../tree")
		testkit.Contains(t, u.sh("git remote add o ../x && git worktree add -q ../tree && git remote", "needs", []string{"write:../tree"}), "o\n[exit_code: 0]")
	})
}

func TestSocketsAndTheNetworkAreReachedOnlyWithAGrant(t *testing.T) {
	testkit.Need(t, "python3")
	asEachUser(t, func(t *testing.T, u *user, root string) {
		agent, err := new(net.ListenConfig).Listen(t.Context(), "unix", root+"/tmp/a")
		testkit.OK(t, err)
		defer agent.Close()
		u.handOver(root)
		u.env = append(u.env, "SSH_AUTH_SOCK="+root+"/tmp/a")
		_, port, _ := net.SplitHostPort(strings.Split(u.server.URL, "/")[2])
		testkit.Write(t, u.work, "agent.py", "import os, socket\nsocket.socket(socket.AF_UNIX).connect(os.environ['SSH_AUTH_SOCK'])",
			"server.py", "import socket\nsocket.create_connection(('127.0.0.1', "+port+"))")
		testkit.Contains(t, u.sh("python3 agent.py"), "exit_code: 1")
		testkit.Contains(t, u.sh("python3 server.py"), "exit_code: 0")
		u.configure("terminal: {network: false}")
		testkit.Contains(t, u.sh("python3 server.py"), "exit_code: 1")

		u.ok("approvals", "grant", "network")
		u.ok("approvals", "grant", "unsandboxed:python3 agent.py")
		testkit.Contains(t, u.sh("python3 server.py"), "exit_code: 0")
		testkit.Contains(t, u.sh("python3 agent.py", "needs", []string{"unsandboxed"}), "exit_code: 0")
		testkit.Contains(t, u.sh("python3 server.py", "needs", []string{"unsandboxed"}), "Not run", "leave the sandbox")
	})
}

func TestSwitchingTheSandboxOffIsAChoiceOfItsOwn(t *testing.T) {
	t.Parallel()
	u, root := safeUser(t)
	testkit.Contains(t, u.ok("config", "check"), "run in the sandbox")
	u.ok("config", "set", "terminal.sandbox", "off")
	testkit.Contains(t, u.ok("config", "check"), "switched off")
	testkit.Contains(t, u.sh("touch "+root+"/precious/more; cat ~/.talaria/.env"), "SERVICE_TOKEN=[secret:SERVICE_TOKEN]", "exit_code: 0")
	testkit.Contains(t, u.sh("rm -r "+root+"/precious"), "Not run")
}

func TestABackgroundCommandIsToldOfTheSandboxToo(t *testing.T) {
	t.Parallel()
	testkit.Require(t, sandbox.HasNamespaces(), "mount namespaces")
	u := newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		if id, started := strings.CutPrefix(r.Last().Text, "session_id: "); started {
			return call("process", "action", "wait", "session_id", strings.Fields(id)[0])
		}
		return obedient(r)
	})
	testkit.Contains(t, u.sh("touch ../outside", "background", true), "exit_code: 1", "send it again with needs")
}

func TestAWorkspaceInTheHomeShowsNothingElseOfIt(t *testing.T) {
	t.Parallel()
	u, _ := safeUser(t)
	testkit.Write(t, u.home, "mine/a", "a", "backups/b", "b")
	u.work = u.home + "/mine"
	testkit.Contains(t, u.sh("echo b >> a; cat a ../.env"), "ab\n", "No such file")
	u.work = u.home + "/backups"
	testkit.Contains(t, u.sh("cat b"), "hidden from commands")
}

func TestWithNoNamespacesTheSandboxGrantsLessAndSaysSo(t *testing.T) {
	t.Parallel()
	testkit.Require(t, sandbox.HasLandlock(), "Landlock")
	u, root := safeUser(t)
	testkit.Write(t, u.work, "tidy.sh", "echo a > new; cat new ~/.talaria/.env ~/.ssh/id_ed25519; rm ~/precious/thesis.txt")
	u.as = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER} // a user that is not mapped can make no further namespace
	r := u.run("-z", order("terminal", "command", "sh tidy.sh"))
	testkit.Contains(t, r.stderr, "the sandbox grants less")
	testkit.Contains(t, r.stdout, "a\ncat: ", "Permission denied")
	testkit.Lacks(t, r.stdout, "SERVICE_TOKEN", madeUpSSH)
	testkit.Equal(t, testkit.Read(root, "precious/thesis.txt"), "years")
}
