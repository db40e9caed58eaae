package talaria

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/mcp"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/textfile"
	"github.com/talaria/talaria/internal/tools"
)

const maxBufferBytes = 4 << 20

// Editor is what an editor lends to a session. Every field is optional.
type Editor struct {
	// Read and Write stand in for the disk, for UTF-8 files of up to 4 MiB below Dir. They are
	// called only after the gate. If Read fails the disk is read; if Write fails so does the edit.
	Dir   string
	Read  func(ctx context.Context, path string) (string, error)
	Write func(ctx context.Context, path, text string) error
	// Servers are reached through tool_search, by this session alone.
	Servers map[string]MCPServer
	// Warn is told of a server that cannot be used.
	Warn func(text string)
}

// MCPServer is a program to start, or else a URL.
type MCPServer struct {
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
	// SSE chooses the older transport for a URL.
	SSE bool
}

type loan struct {
	Editor
	pool     *mcp.Pool
	starting sync.WaitGroup
}

// Lend gives a session an editor's buffers and servers, in this runtime, and stores nothing.
// It does not wait for the servers. Call end before lending to that session again, and before Close.
func (r *Runtime) Lend(session string, e Editor) (end func() error) {
	if e.Warn == nil {
		e.Warn = func(text string) { r.Log().Warn(text) }
	}
	servers := map[string]mcp.Server{}
	for name, s := range e.Servers {
		if r.opts.SafeMode || len(tools.Sets(r.mcp.Sets()).Choose([]string{"mcp-" + name})) > 0 {
			e.Warn(fmt.Sprintf("The editor's MCP server %s is left out: the settings have one of that name, or this is safe mode.", name))
			continue
		}
		r.learnServer(s)
		servers[name] = mcp.Server{Command: s.Command, Args: s.Args, Env: s.Env, Dir: e.Dir, URL: s.URL, Headers: s.Headers, Transport: cond.If(s.SSE, "sse")}
	}
	host := local.New(&sandbox.Planner{Home: r.Home()}, false, cleanEnv)
	l := &loan{Editor: e, pool: mcp.New(mcp.Config{Home: r.Home(), Servers: servers, Host: host, Log: r.Log(), Sample: r.sample, AllowPrivate: r.settings.Security.AllowPrivate})}
	ctx, cancel := context.WithCancel(context.Background())
	for name := range servers {
		l.starting.Go(func() {
			if _, err := l.pool.Test(ctx, name); err != nil && ctx.Err() == nil {
				e.Warn(r.mask("An MCP server of the editor does not work: " + err.Error()))
			}
		})
	}
	r.loans.Store(session, l)
	return func() error {
		r.loans.CompareAndDelete(session, l)
		cancel()
		l.starting.Wait()
		_ = l.pool.Close() // it has no error to give
		return host.Close()
	}
}

func (r *Runtime) learnServer(s MCPServer) {
	masker := r.settings.Vault.Masker
	masker.AddVariable("url", s.URL, false)
	for _, pairs := range []map[string]string{s.Env, s.Headers} {
		for name, value := range pairs {
			if strings.EqualFold(name, "Authorization") {
				masker.Add(name, value[strings.LastIndexByte(value, ' ')+1:])
			}
			masker.AddVariable(strings.ReplaceAll(name, "-", "_"), value, false)
		}
	}
}

// borrowed returns the toolsets of a session's editor, once its servers have started or failed to.
func (r *Runtime) borrowed(session string) tools.Sets {
	found, ok := r.loans.Load(session)
	if !ok {
		return nil
	}
	l := found.(*loan)
	l.starting.Wait()
	sets := tools.Sets(l.pool.Sets())
	disabled := sets.Choose(r.settings.Agent.DisabledToolsets)
	return slices.DeleteFunc(sets, func(set tools.Set) bool { return disabled[set.Name] })
}

// borrowedTool stands for whatever has that name in the session that calls it: the engine
// finds a tool by a session's setup, which says nothing of loans.
func (r *Runtime) borrowedTool(name string) (_ core.Tool, possible bool) {
	for _, l := range r.loans.Range {
		possible = possible || len(l.(*loan).Servers) > 0 && strings.HasPrefix(name, "mcp_")
	}
	find := func(inv core.Invocation) (core.Tool, error) {
		all, _ := r.borrowed(inv.Session).Select([]string{"all"})
		if i := slices.IndexFunc(all, func(t core.Tool) bool { return t.Name == name }); i >= 0 {
			return all[i], nil
		}
		return core.Tool{}, fmt.Errorf("no tool named %q is available; use tool_search", name)
	}
	return r.guarded(core.Tool{
		ToolSpec: core.ToolSpec{Name: name},
		Effects: func(inv core.Invocation) (core.Effects, error) {
			tool, err := find(inv)
			if err != nil {
				return core.Effects{}, err
			}
			return tool.Effects(inv)
		},
		Run: func(ctx context.Context, inv core.Invocation) (core.Output, error) {
			tool, err := find(inv)
			if err != nil {
				return core.Output{}, err
			}
			return tool.Run(ctx, inv)
		},
	}), possible
}

// localFiles are this machine's, as a session's editor has them.
func (r *Runtime) localFiles(ctx context.Context, session string) backend.Files {
	if l, ok := r.loans.Load(rootOf(session)); ok {
		return buffers{local.Files{}, ctx, l.(*loan).Editor}
	}
	return local.Files{}
}

// buffers lays an editor's text over the disk, for one call.
type buffers struct {
	backend.Files
	ctx    context.Context
	editor Editor
}

// holds leaves .env files to the disk, which is where their secrets are learned.
func (b buffers) holds(path string, data []byte) bool {
	target := paths.Real(path)
	return b.editor.Dir != "" && paths.Within(paths.Real(b.editor.Dir), target) &&
		!strings.HasPrefix(filepath.Base(path), ".env") && !strings.HasPrefix(filepath.Base(target), ".env") &&
		len(data) <= maxBufferBytes && utf8.Valid(data) && !textfile.IsBinary(data)
}

// Open implements [backend.Files].
func (b buffers) Open(path string) (io.ReadCloser, error) {
	if b.editor.Read == nil {
		return b.Files.Open(path)
	}
	if saved, err := textfile.Read(path, maxBufferBytes); err == nil && b.holds(path, saved) {
		if text, err := b.editor.Read(b.ctx, path); err == nil || b.ctx.Err() != nil {
			return io.NopCloser(strings.NewReader(text)), err
		}
	}
	return b.Files.Open(path)
}

// Write implements [backend.Files].
func (b buffers) Write(path string, data []byte, perm fs.FileMode) error {
	_, missing := b.Stat(path)
	if keepsMode := missing != nil && perm != 0o666; b.editor.Write == nil || keepsMode || !b.holds(path, data) {
		return b.Files.Write(path, data, perm)
	} else if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return b.editor.Write(b.ctx, path, string(data))
}
