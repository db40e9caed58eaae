//go:build linux

package remote

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/backendtest"
	"github.com/talaria/talaria/internal/testkit"
)

func onDaytona(t *testing.T) (settings, *daytonaStandIn) {
	service, s := startDaytona(t), newSettings(t, "daytona")
	s.Common.Dir, s.Env = "~/work", map[string]string{"DAYTONA_API_URL": service.URL + "/api", "DAYTONA_API_KEY": "key"}
	return s, service
}

func TestDaytona(t *testing.T) {
	testkit.Need(t, "setsid")
	backendtest.Run(t, func(t *testing.T) backend.Backend { s, _ := onDaytona(t); return s.open(t) })
	t.Run("Persistence", func(t *testing.T) { s, _ := onDaytona(t); s.keepsFiles(t) })

	t.Run("LastUserStopsIt", func(t *testing.T) {
		s, service := onDaytona(t)
		first, second := s.enter(t), s.enter(t)
		first.Sh("touch shared")
		second.Sh("ls shared")
		testkit.OK(t, first.Backend.Close())
		service.only(func(s *standInSandbox) {
			testkit.Equal(t, []any{s.state, s.NetworkBlockAll, s.CPU, s.Memory, s.Disk, s.AutoDeleteInterval}, []any{"started", true, 1, 5, 10, -1})
			s.state, s.nextState = "stopped", "stopped" // as it does when idle
		})
		second.Sh("ls shared")
		testkit.OK(t, second.Backend.Close())
		service.only(func(s *standInSandbox) { testkit.Equal(t, s.state, "stopping") })
	})
	t.Run("Ephemeral", func(t *testing.T) {
		s, service := onDaytona(t)
		s.Own.Persistent = false
		p := s.enter(t)
		p.Sh("true")
		testkit.OK(t, p.Backend.Close())
		service.only(func(s *standInSandbox) { testkit.Equal(t, s.state, "destroying") })
	})
	t.Run("LostAnswers", func(t *testing.T) {
		s, service := onDaytona(t)
		p := s.enter(t)
		job := p.Start(backend.Command{Script: "trap '' TERM; cat", Input: true})
		service.only(func(*standInSandbox) { service.dropNext = "naps=0" })
		for _, line := range []string{"one\n", "two\n"} {
			_, err := io.WriteString(job, line)
			testkit.OK(t, err)
			job.Await(line)
		}
		testkit.Equal(t, job.Output(), "one\ntwo\n")

		service.only(func(*standInSandbox) { service.dropNext = "base64 -d" })
		_, _ = io.WriteString(job, "once\n")
		testkit.Contains(t, job.Wait().Note, "lost on the way")
	})
	t.Run("Killed", func(t *testing.T) {
		s, service := onDaytona(t)
		s.killTalaria(t)
		service.only(func(s *standInSandbox) {
			testkit.Eventually(t, "the lease to run out", func() bool {
				leases, _ := filepath.Glob(s.dir + "/talaria-*/lease")
				testkit.Equal(t, len(leases), 1)
				testkit.OK(t, os.Chtimes(leases[0], time.Unix(1, 0), time.Unix(1, 0)))
				_, err := os.Stat(filepath.Dir(leases[0]) + "/ended")
				return err == nil
			})
		})
		testkit.Equal(t, s.enter(t).Beating(), false)
	})
	t.Run("Refused", func(t *testing.T) {
		s, _ := onDaytona(t)
		s.Own.CPU = 64
		s.fails(t, "HTTP 400", "exceeds")
		s.Own.CPU, s.Own.DaytonaImage = 1, "missing"
		s.fails(t, "no such image", "terminal.daytona_image")
		s.Env["DAYTONA_API_KEY"] = "wrong"
		s.fails(t, "HTTP 401", "DAYTONA_API_KEY")
	})
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.New("offline") }

func TestDaytonaDefaultAddress(t *testing.T) {
	s := newSettings(t, "daytona")
	s.Env["DAYTONA_API_KEY"] = "key"
	p := s.enter(t)
	p.Backend.(*shell).transport.(*daytona).client.Transport = offline{}
	_, err := p.Try(backend.Command{})
	testkit.Fails(t, err, "https://app.daytona.io/api/sandbox/talaria-", "offline")
}

func TestDaytonasAnswerPastTheLimitIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", fmt.Sprint(32<<20+1)) }))
	defer server.Close()
	s := newSettings(t, "daytona")
	s.Env["DAYTONA_API_KEY"] = "key"
	d := s.enter(t).Backend.(*shell).transport.(*daytona)
	d.client = server.Client()
	testkit.Fails(t, d.call(t.Context(), http.MethodGet, server.URL, nil, nil), "limit of 32 MiB")
}
