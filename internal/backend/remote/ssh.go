package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// ssh goes through the system's client, so that its configuration, agent and known hosts apply.
type ssh struct {
	setup
	mu        sync.Mutex
	socketDir string // of the shared connection, if there can be one
}

func (s *ssh) run(ctx context.Context, _ string, stdin *os.File, stdout io.Writer) error {
	program, target, err := s.target()
	if err != nil {
		return err
	}
	args := []string{"-T"}
	for _, option := range append(s.shareOptions(),
		"BatchMode=yes", "StrictHostKeyChecking=yes", "ConnectTimeout=15", "ServerAliveInterval=15", "ServerAliveCountMax=3",
		"ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "RemoteCommand=none", "LogLevel=ERROR",
	) {
		args = append(args, "-o", option)
	}
	err = newProgram(ctx, program, slices.Concat(args, target, []string{"exec sh -c '" + bootstrap + "'"})...).relay(stdin, stdout)
	if err == nil {
		return nil
	}
	login := "ssh " + strings.Join(target, " ")
	switch said := err.Error(); {
	case strings.Contains(said, "has changed"), strings.Contains(said, "HAS CHANGED"):
		return fmt.Errorf("the host's key has changed, so another machine may be posing as it; if the change is expected, `%s` shows how to remove the old key", login)
	case strings.Contains(said, "Host key verification failed"):
		return fmt.Errorf("the host's key is not trusted yet; run `%s` once, check the fingerprint and accept it", login)
	case strings.Contains(said, "Permission denied ("):
		return fmt.Errorf("%w Set terminal.ssh_user and terminal.ssh_key, or add the key to ssh-agent: no password or passphrase can be asked for", err)
	}
	return fmt.Errorf("%w; check that `%s` works", err, login)
}

// target returns the client, and the arguments that name the host and the login.
func (s *ssh) target() (program string, args []string, err error) {
	host := cmp.Or(s.SSHHost, s.getenv("TERMINAL_SSH_HOST"))
	if host == "" || host[0] == '-' {
		return "", nil, errors.New("set terminal.ssh_host or TERMINAL_SSH_HOST to a host's name")
	}
	port := s.getenv("TERMINAL_SSH_PORT")
	if s.SSHPort != 0 {
		port = strconv.Itoa(s.SSHPort)
	}
	for _, flag := range [][2]string{
		{"-p", port},
		{"-l", cmp.Or(s.SSHUser, s.getenv("TERMINAL_SSH_USER"))},
		{"-i", expandHome(cmp.Or(s.SSHKey, s.getenv("TERMINAL_SSH_KEY")))},
	} {
		if flag[1] != "" {
			args = append(args, flag[:]...)
		}
	}
	program, err = findProgram("install the OpenSSH client", "ssh")
	return program, append(args, host), err
}

// shareOptions make commands share a connection, which the next command replaces if it is lost.
func (s *ssh) shareOptions() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := os.Stat(s.socketDir); err != nil && runtime.GOOS != "windows" { // whose client cannot share
		parent := os.TempDir()
		if len(parent) > 50 || strings.ContainsAny(parent, " %") { // a socket's path is short, and ssh parses it
			parent = "/tmp"
		}
		s.socketDir, _ = os.MkdirTemp(parent, "talaria-ssh-")
	}
	if s.socketDir == "" {
		return []string{"ControlPath=none"}
	}
	return []string{"ControlMaster=auto", "ControlPath=" + s.socketDir + "/socket", "ControlPersist=120"}
}

func (s *ssh) close() error {
	if s.socketDir == "" {
		return nil
	}
	if program, target, err := s.target(); err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		// It fails if the connection has already gone.
		_ = newProgram(ctx, program, append([]string{"-S", s.socketDir + "/socket", "-O", "exit"}, target...)...).Run()
	}
	return os.RemoveAll(s.socketDir)
}
