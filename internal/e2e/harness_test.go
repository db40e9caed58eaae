//go:build unix

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/talaria/talaria"
	_ "github.com/talaria/talaria/internal/front/cli" // so that a change to the binary's code reruns these tests
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/pgtest"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/testkit"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "talaria-e2e")
	if err != nil {
		log.Fatal(err)
	}
	binary = filepath.Join(dir, "talaria")
	if out, err := exec.CommandContext(context.Background(), "go", append(buildArgs(), "-o", binary, "../../cmd/talaria")...).CombinedOutput(); err != nil {
		log.Fatalf("%v\n%s", err, out)
	}
	defer os.RemoveAll(dir)
	defer func() {
		if sharedServer != nil {
			sharedServer.Remove()
		}
	}()
	m.Run()
}

// buildArgs build as these tests were built.
func buildArgs() []string {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return []string{"build", "-race"}
	}
	return []string{"build"}
}

// user is someone with a home, a project and a model server.
type user struct {
	t          *testing.T
	home, work string
	server     *llmtest.Server
	env        []string
	as         *syscall.SysProcAttr // nil for whoever runs the tests
}

func newUser(t *testing.T, format string, script llmtest.Script) *user {
	u := bareUser(t)
	u.server = u.serve(script)
	// Side calls would take the script's replies.
	testkit.Write(t, u.home, "config.yaml", "auxiliary:\n  title_generation: {enabled: false}\n  background_review: {enabled: false}\n"+fmt.Sprintf(
		"model:\n  provider: custom\n  default: scripted\n  base_url: %s\n  api_mode: %s\n  context_length: 128000\n", u.server.URL, format))
	if !sandbox.HasNamespaces() { // what it would say and ask is not what these tests are about
		testkit.Write(t, u.home, "config.yaml", unconfined+"\n"+testkit.Read(u.home, "config.yaml"))
	}
	if strings.Contains(t.Name(), "/postgres") {
		u.configure(fmt.Sprintf("database: {url: %q}", database(t)))
	}
	return u
}

var (
	sharedServer *pgtest.Server
	launch       = sync.OnceValue(func() (err error) { sharedServer, err = pgtest.Launch("fsync=off"); return err })
)

// database returns the URL of an empty one, on a server that the tests share.
func database(t *testing.T) string {
	testkit.Require(t, pgtest.Installed(), "PostgreSQL")
	testkit.OK(t, launch())
	return sharedServer.URL()
}

// eachDatabase relies on newUser, which goes by the test's name.
func eachDatabase(t *testing.T, test func(t *testing.T)) {
	t.Parallel()
	t.Run("sqlite", test)
	t.Run("postgres", test)
}

// bareUser has no settings. The test must give it a model, or the binary would
// look for one on this machine's usual ports.
func bareUser(t *testing.T) *user {
	root, err := filepath.EvalSymlinks(t.TempDir())
	testkit.OK(t, err)
	u := &user{t: t, home: filepath.Join(root, ".talaria"), work: filepath.Join(root, "project")}
	testkit.Write(t, root, "project/.keep", "", "tmp/.keep", "")
	u.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root, "TMPDIR=" + root + "/tmp", "GORACE=atexit_sleep_ms=0 halt_on_error=1"}
	return u
}

// serve starts a model server, and fails the test if it has to refuse a request.
func (u *user) serve(script llmtest.Script) *llmtest.Server {
	server := llmtest.Start(script)
	u.t.Cleanup(func() {
		server.Close()
		testkit.Equal(u.t, server.Refusals(), nil)
	})
	return server
}

const unconfined = "terminal: {sandbox: off}"

func (u *user) configure(yaml string) {
	before := testkit.Read(u.home, "config.yaml")
	if strings.HasPrefix(yaml, "terminal:") && strings.Contains(before, unconfined) {
		before, yaml = strings.Replace(before, unconfined, "", 1), strings.Replace(yaml, "{env_", "{sandbox: off, env_", 1)
	}
	testkit.Write(u.t, u.home, "config.yaml", before+yaml+"\n")
}

// helper gives a side task a server of its own.
func (u *user) helper(task string, window int, script llmtest.Script) *llmtest.Server {
	server := u.serve(script)
	u.ok("config", "set", "auxiliary."+task, fmt.Sprintf("{model: helper, base_url: %q, context_length: %d}", server.URL, window))
	return server
}

// latest returns the id of the newest session.
func (u *user) latest() string { return parsed[[]talaria.Session](u, "sessions", "list")[0].ID }

func parsed[T any](u *user, args ...string) (v T) {
	u.t.Helper()
	testkit.OK(u.t, json.Unmarshal([]byte(u.ok(append(args, "--json")...)), &v))
	return v
}

// said joins the texts of a request's messages.
func said(r llmtest.Request) string {
	var b strings.Builder
	for _, m := range r.Messages {
		b.WriteString(m.Text + "\n")
	}
	return b.String()
}

func (u *user) lastRequest() llmtest.Request {
	requests := u.server.Requests()
	if len(requests) == 0 {
		u.t.Fatal("the model got no request")
	}
	return requests[len(requests)-1]
}

// output can be read while a process writes it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr output
}

type result struct {
	stdout, stderr string
	code           int
}

func (u *user) command(args ...string) *process {
	ctx, cancel := context.WithTimeout(u.t.Context(), 3*time.Minute)
	u.t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, binary, args...), t: u.t}
	p.SysProcAttr = u.as
	p.Dir, p.Env, p.Stdout, p.Stderr = u.work, u.env, &p.stdout, &p.stderr
	return p
}

func (u *user) start(args ...string) *process {
	p := u.command(args...)
	testkit.OK(u.t, p.Start())
	return p
}

func (p *process) wait() result {
	_ = p.Wait() // the code says it
	testkit.Lacks(p.t, p.stderr.String(), "DATA RACE", "panic:")
	return result{p.stdout.String(), p.stderr.String(), p.ProcessState.ExitCode()}
}

func (u *user) run(args ...string) result { return u.start(args...).wait() }

func (u *user) pipe(input string, args ...string) result {
	p := u.command(args...)
	p.Stdin = strings.NewReader(input)
	testkit.OK(u.t, p.Start())
	return p.wait()
}

// ok returns the standard output of a run that must succeed.
func (u *user) ok(args ...string) string {
	u.t.Helper()
	r := u.run(args...)
	if r.code != 0 {
		u.t.Fatalf("talaria %q exited with %d:\n%s%s", args, r.code, r.stdout, r.stderr)
	}
	return r.stdout
}

// fails returns the standard error of a run that must exit with the code.
func (u *user) fails(code int, args ...string) string {
	u.t.Helper()
	r := u.run(args...)
	if r.code != code || r.stdout != "" {
		u.t.Fatalf("talaria %q exited with %d, want %d and no output:\n%s%s", args, r.code, code, r.stdout, r.stderr)
	}
	return r.stderr
}

func (u *user) await(file string) string {
	u.t.Helper()
	testkit.Eventually(u.t, file, func() bool { return strings.HasSuffix(testkit.Read(u.work, file), "\n") })
	return testkit.Read(u.work, file)
}

func eachFormat(t *testing.T, test func(t *testing.T, format string)) {
	t.Parallel()
	for _, format := range llmtest.Formats {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			test(t, format)
		})
	}
}

var (
	text    = llmtest.Text
	inOrder = llmtest.InOrder
)

func refusal(status int, message string) llmtest.Reply {
	return llmtest.Reply{Status: status, Text: message}
}

func call(name string, pairs ...any) llmtest.Reply {
	return llmtest.Calls(llmtest.Tool(name, pairs...))
}

func shell(command string) llmtest.Reply { return call("terminal", "command", command) }
