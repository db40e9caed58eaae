package mcp_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/mcp"
	"github.com/talaria/talaria/internal/mcp/mcptest"
	"github.com/talaria/talaria/internal/testkit"
)

func serve(t *testing.T, handler http.Handler) string {
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	return site.URL
}

func stateless(server *sdk.Server) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
}

func TestPagedListIsCachedBySettings(t *testing.T) {
	site, home := mcptest.Start(300), t.TempDir()
	pool := open(t, home, mcp.Server{URL: site.URL})
	testkit.Contains(t, pool.Sets()[0].Needs, "talaria mcp test s")
	out, err := pool.Call(t.Context(), "s", "echo_299", map[string]string{"text": "hi"})
	testkit.OK(t, err)
	testkit.Equal(t, out.Text, "hi")
	site.Close()
	testkit.Equal(t, len(open(t, home, mcp.Server{URL: site.URL}).Sets()[0].Tools), 300)
	testkit.Equal(t, len(open(t, home, mcp.Server{URL: site.URL + "/other"}).Sets()[0].Tools), 0)
}

type stuckHost struct{ backend.Backend }

func (stuckHost) Start(ctx context.Context, _ backend.Command) (backend.Process, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestHungServerIsWaitedForOnce(t *testing.T) {
	config := mcp.Config{Home: t.TempDir(), Host: stuckHost{}, Servers: map[string]mcp.Server{"a": {Command: "a"}, "b": {Command: "b"}}}
	synctest.Test(t, func(t *testing.T) {
		for _, want := range []time.Duration{2 * time.Second, 0} {
			pool, began := mcp.New(config), time.Now()
			pool.Warm(t.Context())
			testkit.Equal(t, time.Since(began), want)
			testkit.OK(t, pool.Close())
		}
	})
}

func TestFailuresToStartAreExplained(t *testing.T) {
	silent := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	for want, server := range map[string]mcp.Server{
		"was not found":      {Command: "talaria-no-such-program"},
		"exited with code 4": {Command: "sh", Args: []string{"-c", "exit 4"}},
		"within 10ms":        {Command: "sleep", Args: []string{"600"}, ConnectTimeout: 10 * time.Millisecond},
		"within 20ms":        {URL: silent, Transport: "sse", ConnectTimeout: 20 * time.Millisecond},
		"over 16 MB":         {Command: "head", Args: []string{"-c", "17000000", "/dev/zero"}},
		"a command or a url": {},
		"must begin with":    {URL: "nowhere"},
	} {
		pool := open(t, t.TempDir(), server)
		_, err := pool.Test(t.Context(), "s")
		testkit.Fails(t, err, "MCP server s", want)
		testkit.Contains(t, pool.Sets()[0].Needs, want)
	}
}

// D19
func TestReconnectsLeaveNoProcesses(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	pool := open(t, home, stdio())
	var pids []string
	for range 50 {
		out, err := pool.Call(t.Context(), "s", "spawn", nil)
		testkit.OK(t, err)
		pids = append(pids, strings.Fields(out.Text)...)
		_, err = pool.Call(t.Context(), "s", "crash", nil)
		testkit.Fails(t, err, "exited with code 3", "mcp-s.log", "may or may not")
	}
	for pair := range slices.Chunk(pids, 2) {
		server, orphan := pair[0], pair[1]
		testkit.Equal(t, testkit.Read("/proc", server, "stat"), "") // not even a zombie
		testkit.Eventually(t, "the end of "+orphan, func() bool { return !testkit.Running(t, orphan) })
	}
	testkit.Equal(t, testkit.Read(home, "logs", "mcp-s.log"), strings.Repeat("starting\ncrashing\n", 50))
}

func TestTimeout(t *testing.T) {
	server := stdio()
	server.Timeout = 10 * time.Millisecond
	_, err := started(t, server).Call(t.Context(), "s", "hang", nil)
	testkit.Fails(t, err, "within 10ms", "may or may not")
}

func TestChangingListAndReload(t *testing.T) {
	pool := started(t, stdio())
	use(t, pool, "grow", `{}`)
	testkit.Eventually(t, "the new tool", func() bool { return find(pool, "mcp_s_grown").Run != nil })

	old, plugin := find(pool, "mcp_s_grow"), stdio()
	plugin.Prefix, plugin.Private = "p_", []string{"ask"}
	plugin.Tools = mcp.Filter{Include: []string{"ask", "grow", "hang"}, Exclude: []string{"grow"}}
	testkit.Equal(t, pool.Reload(t.Context(), map[string]mcp.Server{"p": plugin, "off": {Enabled: new(false)}}), "p: 2 tools\ns: removed")
	testkit.Equal(t, pool.Sets()[0].Name, "p")
	testkit.Equal(t, find(pool, "p_grow").Name, "p_grow")
	_, err := old.Run(t.Context(), core.Invocation{})
	testkit.Fails(t, err, "no MCP server")
	out, err := pool.Call(t.Context(), "p", "ask", nil)
	testkit.OK(t, err)
	testkit.Contains(t, out.Text, "decline")
}

func TestNamesAreShortAndUnique(t *testing.T) {
	server, long := sdk.NewServer(&sdk.Implementation{Name: "names"}, nil), strings.Repeat("x", 70)
	for _, name := range []string{"a-b", "a.b", "a_b", long + "1", long + "2"} {
		add(server, name, nil, func(context.Context, *sdk.CallToolRequest) any { return name })
	}
	pool, reached := started(t, mcp.Server{URL: serve(t, stateless(server))}), map[string]bool{}
	for _, tool := range pool.Sets()[0].Tools {
		testkit.Equal(t, len(tool.Name) <= 64, true)
		reached[use(t, pool, strings.TrimPrefix(tool.Name, "mcp_s_"), `{}`).Text] = true
	}
	testkit.Equal(t, len(reached), 5)
}

func TestEffects(t *testing.T) {
	pool := started(t, stdio())
	effects := func(tool, args string) core.Effects {
		e, err := find(pool, tool).Effects(core.Invocation{Args: []byte(args)})
		testkit.OK(t, err)
		return e
	}
	testkit.Equal(t, effects("mcp_s_hang", `{"command":1}`), core.Effects{Concurrent: true})
	testkit.Equal(t, effects("mcp_s_grow", `{"cmd":"ls"}`), core.Effects{Commands: []string{"ls"}, Typed: true})
	testkit.Equal(t, effects("mcp_s_crash", `{}`).Cautions[0].Grant, "mcp:mcp_s_crash")
}

func TestElicitation(t *testing.T) {
	// Over stdio the server sends a request of its own; the stateless protocol returns one.
	for _, server := range []mcp.Server{stdio(), {URL: serve(t, stateless(fixture()))}} {
		pool := started(t, server)
		testkit.Equal(t, use(t, pool, "ask", `{}`, "", "many", "42", "(skip)", "Yes").Text, "acceptmap[city:Oslo member:true years:42]")
		testkit.Equal(t, use(t, pool, "ask", `{}`, "42").Text, "declinemap[]")

		_, err := find(pool, "mcp_s_ask").Run(t.Context(), core.Invocation{Session: "chat"})
		asking, _ := errors.AsType[*core.Asking](err)
		testkit.Contains(t, asking.Text, "MCP server s", "Who?", "years")
		_, err = find(started(t, server), "mcp_s_ask").Run(t.Context(), core.Invocation{Session: "chat", Asked: core.Ask{For: asking.For}})
		testkit.Fails(t, err, "outcome is unknown")
	}
}

func TestSamplingIsBounded(t *testing.T) {
	server := stdio()
	testkit.Equal(t, use(t, started(t, server), "greedy", `{}`).Text, "5")
	server.Sampling.Enabled = new(false)
	testkit.Equal(t, use(t, started(t, server), "greedy", `{}`).Text, "0")
}
