//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/channel/whatsappcloud/whatsappcloudtest"
	"github.com/talaria/talaria/internal/testkit"
)

func TestOutsideWhatsAppsWindowMessagesWaitUntilThePersonWrites(t *testing.T) {
	t.Parallel()
	meta := whatsappcloudtest.Start()
	w := newTown(t, meta, obliging())
	w.up().asks(1, "hello", "echo: hello.")
	meta.CloseWindow(1)
	to := "whatsapp_cloud:+" + w.User(1)
	w.ok("send", "--to", to, "came back")
	testkit.Eventually(t, "a report", func() bool { return strings.Contains(testkit.Read(w.home, "gateway_state.json"), "131047") })
	status := w.pipe("", "gateway", "status")
	testkit.Contains(t, status.stdout+status.stderr, "waits to be sent again")

	sender := w.start("send", "--to", to, "was held")
	testkit.Eventually(t, "a reason", func() bool {
		waiting := w.outbox()
		return len(waiting) == 1 && strings.Contains(waiting[0].Error, "held until they write")
	})
	testkit.OK(t, sender.Process.Kill())
	sender.wait()
	w.kill()
	w.up().asks(1, "news", "echo: news.")
	testkit.Equal(t, w.texts(w.Direct(1)), []string{"echo: hello.", "came back", "was held", "echo: news."})
}
