//go:build linux

package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/backendtest"
	"github.com/talaria/talaria/internal/testkit"
)

// sshServer hands each connection to a real sshd, as inetd would.
type sshServer struct {
	dir  string
	port int

	mu          sync.Mutex
	connections []*net.TCPConn
}

func startSSHD(t *testing.T) *sshServer {
	sshd, dir := testkit.Need(t, "sshd"), t.TempDir()
	if os.Getuid() == 0 {
		testkit.OK(t, os.MkdirAll("/run/sshd", 0o755))
	}
	for _, key := range []string{"host", "user", "stranger"} {
		run(t, testkit.Need(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, key))
	}
	testkit.Write(t, dir,
		"home/.bashrc", "echo a talkative login\n",
		"sshd_config", fmt.Sprintf("HostKey %s/host\nAuthorizedKeysFile %[1]s/user.pub\nSetEnv HOME=%[1]s/home\nStrictModes no\n"+
			"PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\n", dir),
		"config", fmt.Sprintf("UserKnownHostsFile %s/known_hosts\nHostKeyAlias test\nIdentitiesOnly yes\nStrictHostKeyChecking no\n", dir))
	shim(t, "ssh", fmt.Sprintf(`exec %s -F %s/config "$@"`, testkit.Need(t, "ssh"), dir))

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testkit.OK(t, err)
	server := &sshServer{dir: dir, port: listener.Addr().(*net.TCPAddr).Port}
	server.trust(t, "host")
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			server.mu.Lock()
			server.connections = append(server.connections, conn)
			server.mu.Unlock()
			socket, _ := conn.File()
			cmd := exec.CommandContext(context.WithoutCancel(t.Context()), sshd, "-i", "-e", "-f", dir+"/sshd_config")
			cmd.Stdin, cmd.Stdout = socket, socket
			serving.Go(func() { _, _ = cmd.Run(), socket.Close() })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		server.disconnect()
		serving.Wait()
	})
	return server
}

func (s *sshServer) trust(t *testing.T, key string) {
	testkit.Write(t, s.dir, "known_hosts", "test "+testkit.Read(s.dir, key+".pub"))
}

// disconnect cuts the connections made since it was last called, and counts them.
func (s *sshServer) disconnect() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.connections {
		_, _, _ = conn.CloseRead(), conn.CloseWrite(), conn.Close()
	}
	defer func() { s.connections = nil }()
	return len(s.connections)
}

func (s *sshServer) settings(t *testing.T) settings {
	own := newSettings(t, "ssh")
	own.Common.Dir, own.Own.SSHHost = t.TempDir(), "127.0.0.1"
	own.Env = map[string]string{"TERMINAL_SSH_PORT": strconv.Itoa(s.port), "TERMINAL_SSH_KEY": s.dir + "/user"}
	return own
}

func TestSSH(t *testing.T) {
	server := startSSHD(t)
	backendtest.Run(t, func(t *testing.T) backend.Backend { return server.settings(t).open(t) })

	t.Run("Home", func(t *testing.T) {
		s := server.settings(t)
		s.Common.Dir = ""
		p := s.enter(t)
		testkit.OK(t, p.Files().Write(p.Path("file"), []byte("text"), 0o644))
		testkit.Equal(t, p.Sh("pwd; cat file"), server.dir+"/home\ntext")
	})
	t.Run("PTY", func(t *testing.T) {
		testkit.Need(t, "script")
		p := server.settings(t).enter(t)
		job := p.Start(backend.Command{Script: `stty size; read name </dev/tty; echo "hello $name"; cat; cd /; exit 3`, PTY: true, Input: true})
		job.Await("40 160\r\n")
		_, err := job.Write([]byte("you\n"))
		testkit.OK(t, errors.Join(err, job.CloseInput()))
		testkit.Equal(t, job.Wait(), backend.Exit{Code: 3, Dir: "/", Env: []string{"OLDPWD=" + p.Dir}})
		testkit.Equal(t, job.Output(), "40 160\r\nyou\r\nhello you\r\n")
		testkit.Equal(t, p.Start(backend.Command{Script: "cat", PTY: true}).Wait().Code, 0)

		job = p.Start(backend.Command{Script: "echo ready; " + backendtest.Beat, PTY: true, Input: true})
		job.Await("ready")
		job.Stop()
		testkit.Equal(t, job.Exit().Code, 143)
		testkit.Equal(t, p.Beating(), false)
	})
	t.Run("Reconnects", func(t *testing.T) {
		server.disconnect()
		p := server.settings(t).enter(t)
		p.Sh("true")
		job := p.Start(backend.Command{Script: "echo once >>runs; echo ready; " + backendtest.Beat})
		job.Await("ready")
		testkit.Equal(t, server.disconnect(), 1)
		testkit.Contains(t, job.Wait().Note, "connection was lost", "was not run again")
		testkit.Equal(t, p.Sh("cat runs"), "once\n")
		awaitSilence(p)
	})
	t.Run("Killed", func(t *testing.T) {
		s := server.settings(t)
		s.killTalaria(t)
		awaitSilence(s.enter(t))
	})
	t.Run("Strays", func(t *testing.T) {
		p := server.settings(t).enter(t)
		pids := p.Sh("sleep 300 & echo $!; setsid sleep 300 & echo $!")
		testkit.OK(t, p.Backend.Close())
		for pid := range strings.FieldsSeq(pids) {
			testkit.Equal(t, testkit.Running(t, pid), false)
		}
	})
	t.Run("Refused", func(t *testing.T) {
		s := server.settings(t)
		s.Own.SSHKey = server.dir + "/stranger"
		s.fails(t, "Permission denied", "terminal.ssh_key")
		server.trust(t, "stranger")
		server.settings(t).fails(t, "key has changed")
		testkit.Write(t, server.dir, "known_hosts", "")
		server.settings(t).fails(t, "not trusted yet", fmt.Sprintf("run `ssh -p %d ", server.port))
		testkit.Equal(t, testkit.Read(server.dir, "known_hosts"), "")
	})
}
