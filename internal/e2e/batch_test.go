//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

type trajectory struct {
	Index         int `json:"prompt_index"`
	Conversations []struct{ From, Value string }
	Completed     bool
	APICalls      int                       `json:"api_calls"`
	Toolsets      []string                  `json:"toolsets_used"`
	ToolStats     map[string]map[string]int `json:"tool_stats"`
	ToolErrors    map[string]int            `json:"tool_error_counts"`
}

func (t trajectory) speakers() (from string) {
	for _, turn := range t.Conversations {
		from += turn.From + " "
	}
	return strings.TrimSpace(from)
}

// trajectories reads a file of the run, which must have just the given indexes.
func (u *user) trajectories(file string, indexes ...int) (all []trajectory) {
	u.t.Helper()
	var got []int
	for line := range strings.Lines(testkit.Read(u.work, "data/r", file)) {
		var t trajectory
		testkit.OK(u.t, json.Unmarshal([]byte(line), &t))
		all, got = append(all, t), append(got, t.Index)
	}
	if !slices.Equal(got, indexes) {
		u.t.Fatalf("%s has the prompts %v, want %v", file, got, indexes)
	}
	return all
}

func (u *user) dataset(lines ...string) {
	testkit.Write(u.t, u.work, "in.jsonl", strings.Join(lines, "\n"))
}

func asks(prompt string) string { return fmt.Sprintf(`{"prompt": %q}`, prompt) }

func batch(flags ...string) []string {
	return append([]string{"batch", "--dataset_file=in.jsonl", "--run-name=r"}, flags...)
}

// obeys runs the command that a prompt has between « and », if any, and then answers.
func obeys(r llmtest.Request) llmtest.Reply {
	_, rest, found := strings.Cut(r.Messages[0].Text, "«")
	if command, _, _ := strings.Cut(rest, "»"); found && r.Results() == nil {
		return shell(command)
	}
	return llmtest.Reply{Reasoning: "That is all.", Text: "Done."}
}

func TestBatchWritesHermesFiles(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		switch prompt := r.Messages[0].Text; {
		case strings.Contains(prompt, "thoughtless"):
			return text("No idea.")
		case strings.Contains(prompt, "invent") && r.Results() == nil:
			return call("teleport")
		case strings.Contains(prompt, "endless") && !r.TextOnly:
			return call("read_file", "path", "missing")
		}
		return obeys(r)
	})
	same := asks("«echo '<a>' >>log; cat log»")
	u.dataset(same, "", "{oops", same, asks("thoughtless"), asks("invent"), asks("endless"), `{"prompt": "«touch here»", "cwd": "mine"}`, `{"prompt": "a", "image": "x"}`, asks("beyond"))
	testkit.Write(t, u.work, "mine/.keep", "")
	flags := []string{"--batch_size=2", "--num-workers=3", "--max_samples=8", "--max_turns=2", "--model=other", "--distribution=terminal_only", "--ephemeral_system_prompt=Be terse."}
	r := u.run(batch(flags...)...)
	testkit.Equal(t, r.code, 1)
	testkit.Contains(t, r.stderr, "line 3: it is not JSON", "line 9: an image needs a container", "] 6/7", "2 lines gave no trajectory")
	testkit.Contains(t, r.stdout, "has 4 of 7 prompts", "1 with no reasoning, 1 with an unknown tool")
	testkit.Equal(t, u.lastRequest().Model, "other")
	testkit.Contains(t, u.lastRequest().System, "Be terse.")

	all := u.trajectories("trajectories.jsonl", 0, 2, 5, 6)
	for _, twin := range all[:2] {
		testkit.Equal(t, twin.speakers(), "system human gpt tool gpt")
		testkit.Contains(t, twin.Conversations[0].Value, "<tools>\n[{\"name\": \"terminal\", ", `"required": null}]`)
		testkit.Equal(t, twin.Conversations[1].Value, "«echo '<a>' >>log; cat log»")
		testkit.Contains(t, twin.Conversations[2].Value, "<think>\n</think>\n<tool_call>\n{\"name\": \"terminal\", \"arguments\": {\"command\": \"echo '")
		testkit.Contains(t, twin.Conversations[3].Value, "<tool_response>\n{\"tool_call_id\": ", `"name": "terminal", "content": "<a>`)
		testkit.Equal(t, twin.Conversations[4].Value, "<think>\nThat is all.\n</think>\nDone.")
		testkit.Equal(t, []any{twin.Completed, twin.APICalls, twin.Toolsets}, []any{true, 2, []string{"terminal", "file"}})
		testkit.Equal(t, twin.ToolStats["terminal"], map[string]int{"count": 1, "success": 1, "failure": 0})
		testkit.Equal(t, twin.ToolStats["patch"], map[string]int{"count": 0, "success": 0, "failure": 0})
		testkit.Equal(t, testkit.Read(u.work, "data/r/workspaces", fmt.Sprint(twin.Index), "log"), "<a>\n")
	}
	testkit.Equal(t, []any{all[2].Completed, all[2].ToolErrors["read_file"]}, []any{false, 2})
	_, err := os.Stat(filepath.Join(u.work, "mine/here"))
	testkit.OK(t, err)
	u.trajectories("batch_0.jsonl", 0)
	testkit.Contains(t, testkit.Read(u.work, "data/r/checkpoint.json"), `"completed_prompts":[0,2,3,4,5,6]`)
	testkit.Contains(t, testkit.Read(u.work, "data/r/statistics.json"), `"total_prompts": 7`, `"success_rate": 100`, `"turns_with_reasoning": 5`)

	// A mended line is run, and no other.
	requests := len(u.server.Requests())
	testkit.Write(t, u.work, "in.jsonl", strings.Replace(testkit.Read(u.work, "in.jsonl"), "{oops", asks("mended"), 1))
	u.ok(batch("--resume", "--keep_all", "--max_samples=7")...)
	testkit.Equal(t, len(u.server.Requests()), requests+1)
	testkit.Contains(t, testkit.Read(u.work, "data/r/statistics.json"), `"trajectories": 7`)

	testkit.Contains(t, u.fails(1, batch()...), "add --resume")
	u.dataset(asks("another"))
	testkit.Contains(t, u.fails(1, batch("--resume")...), "line 1 of in.jsonl is not the prompt")
}

func TestBatchResumesAfterAKill(t *testing.T) { eachDatabase(t, batchResumesAfterAKill) }

func batchResumesAfterAKill(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obeys)
	u.dataset(asks("«echo once >>log»"), asks("«echo once >>log; mkfifo never; cat never»"), asks("last"))
	first := u.start(batch("--num_workers=1")...)
	u.await("data/r/workspaces/1/log")
	testkit.Contains(t, u.fails(1, batch("--resume")...), "under way in another process")
	testkit.Equal(t, len(parsed[[]talaria.Session](u, "sessions", "list")), 0)
	testkit.OK(t, first.Process.Kill())
	first.wait()
	testkit.Write(t, u.work, "data/r/batch_0.jsonl", testkit.Read(u.work, "data/r/batch_0.jsonl")+`{"prompt_index":1,"conv`)

	u.ok(batch("--resume")...)
	all := u.trajectories("trajectories.jsonl", 0, 1, 2)
	testkit.Equal(t, all[1].speakers(), "system human gpt tool gpt")
	testkit.Equal(t, all[1].ToolErrors["terminal"], 1)
	testkit.Equal(t, testkit.Read(u.work, "data/r/workspaces/0/log")+testkit.Read(u.work, "data/r/workspaces/1/log"), "once\nonce\n")
	testkit.Equal(t, len(u.server.Requests()), 5)
	testkit.Equal(t, len(parsed[[]talaria.Session](u, "sessions", "list", "--source=tool")), 0)
}

func TestBatchGoesOnFromAFailure(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	u := newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		if reply := obeys(r); mended.Load() || reply.Calls != nil {
			return reply
		}
		return refusal(400, "out of order")
	})
	u.dataset(append([]string{asks("«echo once >>log»")}, slices.Repeat([]string{asks("hi")}, 10)...)...)
	r := u.run(batch("--num_workers=1")...)
	testkit.Contains(t, r.stderr, "line 10: ", "out of order", "10 prompts in a row failed")
	testkit.Lacks(t, r.stderr, "line 11")

	mended.Store(true)
	u.ok(batch("--resume")...)
	all := u.trajectories("trajectories.jsonl", 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
	testkit.Equal(t, []string{all[0].speakers(), all[1].speakers()}, []string{"system human gpt tool gpt", "system human gpt"})
	testkit.Equal(t, testkit.Read(u.work, "data/r/workspaces/0/log"), "once\n")
}

func TestBatchStopsAtItsCap(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obeys)
	u.configure(fmt.Sprintf("  price: {output: %d}", 1_000_000/llmtest.OutputTokens)) // a dollar a call
	u.dataset(slices.Repeat([]string{asks("hi")}, 5)...)
	for range 2 { // what it spent before counts
		r := u.run(batch("--num_workers=1", "--max_cost=2", "--resume")...)
		testkit.Equal(t, r.code, 3)
		testkit.Contains(t, r.stderr, "has cost $2.00", "raise it")
		u.trajectories("trajectories.jsonl", 0, 1)
	}
	u.configure("spending: {per_day: 3}")
	r := u.run(batch("--num_workers=1", "--resume")...)
	testkit.Equal(t, r.code, 3)
	testkit.Contains(t, r.stderr, "spending.per_day", "add --resume")
	u.trajectories("trajectories.jsonl", 0, 1, 2)
}

func TestBatchLeavesTheHomeAsItWas(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obeys)
	testkit.Write(t, u.home, "memories/MEMORY.md", "The user keeps bees.", "config.yaml", strings.ReplaceAll(testkit.Read(u.home, "config.yaml"), "enabled: false", "enabled: true"))
	u.dataset(asks("zebras «touch file»"))
	u.ok(batch()...)
	testkit.Equal(t, len(u.server.Requests()), 2)
	testkit.Lacks(t, string(u.lastRequest().Body), "bees", `"memory"`, "session_search", "skill_manage")
	testkit.Equal(t, len(parsed[[]talaria.Hit](u, "sessions", "search", "zebras")), 0)
	for _, folder := range []string{"checkpoints", "scratch"} {
		left, _ := os.ReadDir(filepath.Join(u.home, folder))
		testkit.Equal(t, len(left), 0)
	}
}

func TestBatchRefusesWrongFlags(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obeys)
	testkit.Contains(t, u.fails(2, batch("--run_name=../up")...), "no slash")
	testkit.Contains(t, u.fails(2, batch("--num_workers=0")...), "from 1 to 256")
	testkit.Contains(t, u.fails(1, batch("--distribution=memory")...), "terminal_only", "as in terminal,web=30")
	testkit.Contains(t, u.fails(1, batch()...), "cannot read the dataset")
}

func TestBatchGivesEachPromptAContainer(t *testing.T) {
	t.Parallel()
	podman, busybox := testkit.Need(t, "podman"), testkit.Need(t, "busybox")
	testkit.Need(t, "runc")
	u, dir := newUser(t, llmtest.Chat, obeys), t.TempDir()
	runroot, err := os.MkdirTemp("/tmp", "podman") //nolint:usetesting // Podman refuses a path of over 50 bytes
	testkit.OK(t, err)
	defer os.RemoveAll(runroot)
	testkit.Write(t, dir, "containers.conf", "[containers]\ndefault_ulimits = ['nofile=1024:1024', 'nproc=1024:1024']\n[engine]\nevents_logger = 'none'\nexit_command_delay = 1\n",
		"podman", fmt.Sprintf("#!/bin/sh\nCONTAINERS_CONF=%s/containers.conf exec %s --root %[1]s/store --runroot %[3]s --tmpdir %[3]s/tmp --storage-driver vfs --runtime runc \"$@\"\n", dir, podman, runroot))
	build := exec.CommandContext(t.Context(), "sh", "-ec", `chmod +x podman; mkdir -p root/bin root/tmp; cp "$0" root/bin
		for applet in $("$0" --list); do [ -e "root/bin/$applet" ] || ln -s busybox "root/bin/$applet"; done
		tar -C root -c . | ./podman import - localhost/box`, busybox)
	build.Dir, build.Env = dir, u.env
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	u.configure("terminal: {backend: docker, docker_program: " + dir + "/podman, docker_image: localhost/unused, docker_extra_args: [--pull=never]}")
	const prompt = `{"prompt": "«echo x >>/tmp/log; echo $PWD $(cat /tmp/log) >/workspace/seen»", `
	u.dataset(prompt+`"image": "localhost/box"}`, prompt+`"docker_image": "localhost/box", "cwd": "/app"}`, prompt+`"image": "localhost/missing"}`)
	testkit.Contains(t, u.run(batch("--yolo")...).stderr, "line 3: the image localhost/missing did not start")
	u.trajectories("trajectories.jsonl", 0, 1)
	for i, want := range []string{"/workspace x\n", "/app x\n"} {
		testkit.Equal(t, testkit.Read(u.work, "data/r/workspaces", fmt.Sprint(i), "sandboxes/docker/workspace/seen"), want)
	}
}
