// Package pgtest runs a real PostgreSQL for tests and benchmarks.
package pgtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/talaria/talaria/internal/testkit"
)

// Server listens on a port of its own, and dies with the process that started it.
type Server struct {
	dir, port string
	settings  []string
	process   *exec.Cmd
}

// programs returns the folder of the server's programs, or "".
func programs() string {
	onPath, _ := exec.LookPath("initdb")
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	found, _ := filepath.EvalSymlinks(cmp.Or(append([]string{onPath}, debian...)...))
	return strings.TrimSuffix(found, "initdb")
}

// Installed reports whether there is a PostgreSQL to run.
func Installed() bool { return filepath.IsAbs(programs()) }

// New starts one for a test. It does not wait for the disk: a test ends processes, not machines.
func New(t testing.TB) *Server {
	testkit.Require(t, Installed(), "PostgreSQL")
	s, err := Launch("fsync=off")
	testkit.OK(t, err)
	t.Cleanup(s.Remove)
	return s
}

// Each runs a test on SQLite, for which fresh returns "", and on PostgreSQL, for which it returns a new URL each time.
func Each(t *testing.T, test func(t *testing.T, fresh func() string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, func() string { return "" }) })
	t.Run("postgres", func(t *testing.T) { test(t, New(t).URL) })
}

// Launch makes and starts one. Its usual collation is not bytes' order, as on most real servers.
func Launch(settings ...string) (s *Server, err error) {
	s = &Server{port: testkit.FreePort(), settings: append(settings, "listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=300")}
	if s.dir, err = os.MkdirTemp("", "talaria-postgres"); err != nil {
		return nil, err
	}
	init := s.command("initdb", "--no-sync", "--auth=trust", "--username=talaria", "--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en")
	if out, err := init.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return s, s.Start()
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), programs()+program, append(args, "-D", s.dir)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, []string{"LC_ALL=C"}, unprivileged(s.dir)
	return cmd
}

// URL names a schema that is new and empty.
func (s *Server) URL() string {
	return fmt.Sprintf("postgres://talaria:not-checked-here@127.0.0.1:%s/postgres?sslmode=disable&search_path=t%s", s.port, strings.ToLower(rand.Text()[:10]))
}

// Start returns once it answers.
func (s *Server) Start() error {
	args := []string{"-p", s.port}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	s.process = s.command("postgres", args...)
	if err := s.process.Start(); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := pgx.Connect(context.Background(), s.URL()); err == nil {
			return conn.Close(context.Background())
		}
	}
	return errors.New("PostgreSQL did not start")
}

// Crash ends it with no checkpoint, so that the next start recovers from its log.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(quit) // it may have ended
		_ = s.process.Wait()
	}
	s.process = nil
}

// Remove ends it, and deletes its data.
func (s *Server) Remove() {
	s.Crash()
	_ = os.RemoveAll(s.dir) // it is in the temporary folder
}
