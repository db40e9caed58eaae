//go:build unix

package local

import (
	"os"
	"testing"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/backendtest"
	"github.com/talaria/talaria/internal/sandbox"
)

func TestConformance(t *testing.T) {
	for name, confine := range map[string]bool{"sandboxed": true, "unconfined": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backendtest.Run(t, func(t *testing.T) backend.Backend {
				home := t.TempDir()
				planner := &sandbox.Planner{Home: home, Root: home, UserHome: t.TempDir(), Getenv: os.Getenv, Network: true}
				return New(planner, confine, func() []string { return []string{"PATH=" + os.Getenv("PATH")} })
			})
		})
	}
}
