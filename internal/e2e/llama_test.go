//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

const tinyAnswer = "Hello from the tiny model."

// startLlama starts a real llama-server with the key "test", and returns its URL.
func startLlama(t *testing.T, window int) string {
	program := testkit.Need(t, "llama-server")
	dir := testkit.Write(t, t.TempDir(), "tiny.gguf", string(tinyModel()))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.OK(t, err)
	address := listener.Addr().(*net.TCPAddr)
	testkit.OK(t, listener.Close())

	cmd := exec.CommandContext(t.Context(), program, strings.Fields(fmt.Sprintf(
		"-m tiny.gguf --alias tiny --host 127.0.0.1 --port %d --jinja -c %d -np 1 -t 1 --offline --no-webui --api-key test", address.Port, window))...)
	var log output
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"HOME=" + dir}, &log, &log
	testkit.OK(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Log(log.String())
		}
	})
	testkit.Eventually(t, "llama-server", func() bool { return strings.Contains(log.String(), "listening on") })
	return "http://" + address.String()
}

// entries runs a turn with --json, and returns the bodies of one type.
func entries[B core.Body](u *user, args ...string) (bodies []B) {
	u.t.Helper()
	for line := range strings.Lines(u.ok(append(args, "--json")...)) {
		var ev core.Event
		testkit.OK(u.t, json.Unmarshal([]byte(line), &ev))
		if ev.Entry != nil {
			if body, ok := ev.Entry.Body.(B); ok {
				bodies = append(bodies, body)
			}
		}
	}
	return bodies
}

func TestToolLoopOnARealLlamaServer(t *testing.T) {
	t.Parallel()
	url := startLlama(t, 32768)
	for _, format := range llmtest.Formats {
		t.Run(format, func(t *testing.T) {
			u := bareUser(t)
			testkit.Write(t, u.home, "config.yaml", "model: {default: tiny, base_url: "+url+", api_key: test, api_mode: "+format+"}\n")
			results := entries[core.Result](u, "-z", "USE_TOOL USE_TOOL")
			testkit.Equal(t, len(results), 2)
			for _, r := range results {
				testkit.Equal(t, r.Status, core.StatusOK)
			}
			reply := entries[core.Message](u, "-c", "-z", "and again, with no tool")[1]
			testkit.Equal(t, reply.Text(), tinyAnswer)
			if reply.Usage.Input < 3000 || reply.Usage.CacheRead < reply.Usage.Input*9/10 || reply.Usage.Output == 0 {
				t.Errorf("the server's cache should serve most of a resumed request: %+v", reply.Usage)
			}
			u.ok("config", "set", "model.api_key", "wrong")
			testkit.Contains(t, u.fails(1, "-z", "hi"), "401", "model.api_key")
		})
	}
}

func TestWindowIsLearnedFromARealLlamaServer(t *testing.T) {
	t.Parallel()
	u := bareUser(t)
	testkit.Write(t, u.home, "config.yaml", "model: {base_url: "+startLlama(t, 20480)+", api_key: test}\n")
	testkit.Eventually(t, "the window", func() bool {
		return strings.Contains(u.ok("config", "check"), "custom/tiny, with a window of 20480 tokens")
	})
}
