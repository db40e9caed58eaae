package remote

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// modalIdleTime is how long an unused sandbox, which costs money, is kept if it can be restored.
const modalIdleTime = 10 * time.Minute

// modal runs commands in a Modal sandbox through talaria-modal, which keeps the SDK out of this binary.
type modal struct {
	setup
	gate    gate
	sandbox *holder

	mu   sync.Mutex
	runs int
	idle *time.Timer
}

func (m *modal) run(ctx context.Context, _ string, stdin *os.File, stdout io.Writer) error {
	m.count(+1)
	defer m.count(-1)
	addon, err := findProgram("build it from addons/talaria-modal in Talaria's source, with `go install`", "talaria-modal")
	if err != nil {
		return err
	}
	id, err := m.sandboxID(ctx, addon)
	if err != nil {
		return err
	}
	return m.program(ctx, addon, "exec", id, "sh", "-c", bootstrap).relay(stdin, stdout)
}

func (m *modal) program(ctx context.Context, addon string, args ...string) *program {
	p := newProgram(ctx, addon, args...)
	p.Env = append(os.Environ(), forward([]string{
		"MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET", "MODAL_PROFILE", "MODAL_ENVIRONMENT", "MODAL_SERVER_URL",
	}, m.getenv)...)
	return p
}

func (m *modal) sandboxID(ctx context.Context, addon string) (id string, err error) {
	if err := m.gate.enter(ctx); err != nil {
		return "", err
	}
	defer m.gate.leave()
	if m.sandbox.alive() {
		return m.sandbox.id, nil
	}
	args := []string{"hold", "-image=" + m.ModalImage, fmt.Sprint("-cpu=", m.CPU), fmt.Sprint("-memory=", m.MemoryMB), fmt.Sprint("-network=", m.network)}
	if m.Persistent {
		args = append(args, "-snapshot="+filepath.Join(m.state, digest(m.ModalImage)+".snapshot"))
	}
	if m.sandbox, err = hold(ctx, m.program(context.WithoutCancel(ctx), addon, args...)); err != nil {
		return "", err
	}
	return m.sandbox.id, nil
}

// count follows the number of runs, and returns it.
func (m *modal) count(change int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.idle != nil {
		m.idle.Stop()
	}
	if m.runs += change; m.runs == 0 && change != 0 && m.Persistent {
		m.idle = time.AfterFunc(modalIdleTime, func() {
			if err := m.close(); err != nil {
				slog.Warn("releasing the idle Modal sandbox", "error", err)
			}
		})
	}
	return m.runs
}

// close releases the sandbox unless it is in use. A later run restores it.
func (m *modal) close() error {
	_ = m.gate.enter(context.Background())
	defer m.gate.leave()
	if m.count(0) > 0 {
		return nil
	}
	return m.sandbox.release()
}
