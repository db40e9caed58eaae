// Package mcp is a client of the Model Context Protocol. A [Pool] offers the tools of
// its servers from a cache, starts a server when it is first needed, and starts it
// again after a crash. It never repeats a call that a server may have acted on.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
)

// Config is what a pool needs.
type Config struct {
	Home    string
	Servers map[string]Server
	// Host runs the servers that are commands. The caller closes it, after the pool.
	Host backend.Backend
	Log  *slog.Logger
	// AllowPrivate lets a public server name a private authorization server.
	AllowPrivate bool
	// Sample answers a server's request for the model. Nil turns sampling off.
	Sample func(ctx context.Context, session string, req core.Request) (core.Message, error)
}

// Pool is the servers of one home. It is safe for concurrent use.
type Pool struct {
	config Config
	parked sync.Map // calls that wait for an answer, by [core.Asking.For]

	mu      sync.Mutex
	servers map[string]*server // nil once closed
}

// New returns a pool, and starts nothing.
func New(config Config) *Pool {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	p := &Pool{config: config, servers: map[string]*server{}}
	p.replace(config.Servers)
	return p
}

// replace puts new servers in place, and returns those that have to be closed.
func (p *Pool) replace(settings map[string]Server) (retired map[string]*server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.servers == nil {
		return nil
	}
	retired, p.servers = p.servers, map[string]*server{}
	for name, s := range settings {
		if old := retired[name]; old != nil && old.busy() && digest(old.Server) == digest(s) {
			p.servers[name] = old
			delete(retired, name)
		} else if on(s.Enabled) {
			p.servers[name] = newServer(&p.config, name, s)
		}
	}
	return retired
}

func (p *Pool) sorted() []*server {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Values(p.servers), func(a, b *server) int { return cmp.Compare(a.name, b.name) })
}

func (p *Pool) server(name string) (*server, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.servers[name]; s != nil {
		return s, nil
	}
	return nil, fmt.Errorf("no MCP server named %q is enabled; see: talaria mcp list", name)
}

// Warm starts the servers whose tools are not known yet, and waits two seconds at most.
// One that has outlasted the wait before is not waited for.
func (p *Pool) Warm(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, warmWait)
	defer cancel()
	var waiting sync.WaitGroup
	for _, s := range p.sorted() {
		known, _ := s.known()
		if known.Listed {
			continue
		}
		if start := s.start(); !known.Slow {
			waiting.Go(func() {
				if _, err := start.wait(limited); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
					s.remember(func(c *catalog) { c.Slow = !c.Listed })
				}
			})
		}
	}
	waiting.Wait()
}

// Reload takes new settings and starts every server afresh, except an unchanged one
// that is in the middle of a call. The report has a line for each.
func (p *Pool) Reload(ctx context.Context, servers map[string]Server) (report string) {
	retired := p.replace(servers)
	closeAll(retired)
	ctx, cancel := context.WithTimeout(ctx, reloadWait)
	defer cancel()
	current := p.sorted()
	lines := make([]string, len(current))
	var waiting sync.WaitGroup
	for i, s := range current {
		delete(retired, s.name)
		waiting.Go(func() {
			_, err := s.start().wait(ctx)
			switch known, _ := s.known(); {
			case err == nil:
				lines[i] = fmt.Sprintf("%s: %d tools", s.name, len(s.offered(known)))
			case errors.Is(err, ctx.Err()):
				lines[i] = s.name + ": still starting"
			default:
				lines[i] = err.Error()
			}
		})
	}
	waiting.Wait()
	for _, name := range slices.Sorted(maps.Keys(retired)) {
		lines = append(lines, name+": removed")
	}
	return cmp.Or(strings.Join(lines, "\n"), "No MCP servers are enabled.")
}

// Test reaches a server, and returns its own names for all its tools, filtered out or not.
func (p *Pool) Test(ctx context.Context, server string) (toolNames []string, err error) {
	s, err := p.server(server)
	if err != nil {
		return nil, err
	}
	l, err := s.start().wait(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.list(ctx, l); err != nil {
		return nil, s.explain(err)
	}
	known, _ := s.known()
	for _, t := range known.Tools {
		toolNames = append(toolNames, t.Name)
	}
	return toolNames, nil
}

// Close ends every call and every server.
func (p *Pool) Close() error {
	p.mu.Lock()
	servers := p.servers
	p.servers = nil
	p.mu.Unlock()
	closeAll(servers)
	return nil
}

func closeAll(servers map[string]*server) {
	var closing sync.WaitGroup
	for _, s := range servers {
		closing.Go(s.close)
	}
	closing.Wait()
}
