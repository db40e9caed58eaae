//go:build linux

package remote

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/backendtest"
	"github.com/talaria/talaria/internal/testkit"
)

// onModal needs the two programs of "go install -C addons/talaria-modal ./...".
func onModal(t *testing.T) (s settings, service string) {
	testkit.Need(t, "talaria-modal")
	service = t.TempDir()
	standIn, err := hold(t.Context(), newProgram(context.WithoutCancel(t.Context()), testkit.Need(t, "modal-standin"), service))
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, standIn.release()) })
	t.Setenv("MODAL_CONFIG_PATH", filepath.Join(service, "none.toml"))
	s = newSettings(t, "modal")
	s.Common.Dir = "~/work"
	s.Env = map[string]string{"MODAL_SERVER_URL": standIn.id, "MODAL_TOKEN_ID": "id", "MODAL_TOKEN_SECRET": "secret"}
	return s, service
}

func matching(pattern string) []string {
	found, _ := filepath.Glob(pattern)
	return found
}

func TestModal(t *testing.T) {
	backendtest.Run(t, func(t *testing.T) backend.Backend {
		s, _ := onModal(t)
		s.Own.Persistent = false
		return s.open(t)
	})
	t.Run("Persistence", func(t *testing.T) {
		s, service := onModal(t)
		s.keepsFiles(t)
		testkit.Equal(t, matching(service+"/sb-*"), nil)
	})
	t.Run("RestoredAfterIdling", func(t *testing.T) {
		s, service := onModal(t)
		p := s.enter(t)
		testkit.Equal(t, p.Sh("touch kept; cat ~/asked"), "1000 5120 BLOCKED")
		testkit.Eventually(t, "the release", func() bool {
			testkit.OK(t, p.Backend.(*shell).transport.close()) // as the timer does
			return matching(service+"/sb-*") == nil
		})
		p.Sh("ls kept")
	})
	t.Run("Killed", func(t *testing.T) {
		s, service := onModal(t)
		s.killTalaria(t)
		testkit.Eventually(t, "the sandbox and the command to end", func() bool {
			return matching(service+"/sb-*") == nil && matching(service+"/tmp.*") == nil
		})
		s.enter(t).Sh("ls beats")
	})
	t.Run("Refused", func(t *testing.T) {
		s, _ := onModal(t)
		s.Own.ModalImage = "missing"
		s.fails(t, "from missing", "no such image")
		testkit.Write(t, s.Home, "sandboxes/modal/"+digest("missing")+".snapshot", "im-gone")
		s.fails(t, "saved files are gone", "to start afresh")
		s.Env["MODAL_TOKEN_SECRET"] = "wrong"
		s.fails(t, "set MODAL_TOKEN_ID and MODAL_TOKEN_SECRET")
	})
}
