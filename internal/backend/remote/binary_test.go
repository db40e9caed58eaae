//go:build linux

package remote

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// throughTheBinary has the real program use every tool on a backend, and returns what became of a risky command.
func throughTheBinary(t *testing.T, terminal string) (risky string) {
	home, call := t.TempDir(), func(name string, pairs ...any) llmtest.Reply { return llmtest.Calls(llmtest.Tool(name, pairs...)) }
	server := llmtest.Start(llmtest.InOrder(
		call("write_file", "path", "sub/a", "content", "one\n"),
		call("terminal", "command", "cd sub; export KEPT=yes; cat a; echo far > ~/note"),
		call("patch", "path", "a", "old_string", "one", "new_string", "two"),
		call("search_files", "pattern", "two"),
		call("terminal", "command", "echo $KEPT$SERVICE_TOKEN; cat a"),
		call("read_file", "path", "~/note"),
		call("terminal", "command", "rm -r ../sub"),
		llmtest.Text("Done."),
	))
	defer server.Close()
	testkit.Write(t, home, "work/.keep", "", ".env", "SERVICE_TOKEN=made-up-1234", "config.yaml",
		fmt.Sprintf("model: {provider: custom, default: m, base_url: %q, context_length: 128000}\nterminal: {%s}\n", server.URL, terminal))
	binary := filepath.Join(t.TempDir(), "talaria")
	run(t, "go", "build", "-o", binary, "../../../cmd/talaria")
	cmd := exec.CommandContext(t.Context(), binary, "-z", "go")
	cmd.Dir, cmd.Env = home+"/work", []string{"PATH=" + os.Getenv("PATH"), "CONTAINERS_CONF=" + os.Getenv("CONTAINERS_CONF"), "HOME=" + t.TempDir(), "TALARIA_HOME=" + home}
	out, _ := cmd.CombinedOutput()
	testkit.Contains(t, string(out), "Done.")
	results := server.Requests()[7].Results()
	for i, want := range []string{"Created", "one\n[exit_code: 0", "a", "two", "yes\ntwo\n", "far"} {
		testkit.Contains(t, results[i], want)
		testkit.Lacks(t, results[i], "Error")
	}
	testkit.Equal(t, testkit.Read(home, "work/sub/a"), "")
	return results[6]
}

func TestEveryToolWorksOverSSHAndRulesStillAsk(t *testing.T) {
	server := startSSHD(t)
	testkit.Contains(t, throughTheBinary(t, fmt.Sprintf("backend: ssh, ssh_host: 127.0.0.1, ssh_port: %d, ssh_key: %s/user", server.port, server.dir)), "Not run")
}

func TestEveryToolWorksInAContainerWithNoQuestion(t *testing.T) {
	startPodman(t)
	testkit.Contains(t, throughTheBinary(t, "backend: docker, network: false, docker_program: podman, docker_image: '"+testImage+"'"), "exit_code: 0")
}
