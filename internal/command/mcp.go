package command

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/mcp"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/secrets"
	"github.com/talaria/talaria/internal/settings"
)

// NewServer is an MCP server as a person describes it. Env has NAME=VALUE, and Headers NAME:VALUE.
type NewServer struct {
	Name, URL, Auth, Transport string
	Command, Env, Headers      []string
}

// Check finds what is wrong in the description itself.
func (s NewServer) Check() error {
	if !regexp.MustCompile(`^[A-Za-z][\w-]{0,63}$`).MatchString(s.Name) || (s.URL == "") == (len(s.Command) == 0) {
		return errors.New("give a name of up to 64 letters, digits, - and _, and then either a URL or a command")
	}
	for between, pairs := range map[string][]string{"=": s.Env, ":": s.Headers} {
		for _, pair := range pairs {
			if name, _, ok := strings.Cut(pair, between); !ok || !regexp.MustCompile(`^\s*[\w.-]+\s*$`).MatchString(name) {
				return fmt.Errorf("write it as NAME%sVALUE", between)
			}
		}
	}
	return nil
}

// Save writes one that has been checked to the settings, and its secrets to .env.
func (s NewServer) Save(ctx context.Context, home string) (err error) {
	entry := map[string]any{}
	if s.URL == "" {
		entry["command"], entry["args"] = s.Command[0], s.Command[1:]
	}
	for key, value := range map[string]string{"url": s.URL, "auth": s.Auth, "transport": s.Transport} {
		if value != "" {
			entry[key] = value
		}
	}
	if len(s.Env) > 0 {
		entry["env"], err = s.keepAside(ctx, home, s.Env, "=")
	}
	if len(s.Headers) > 0 && err == nil {
		entry["headers"], err = s.keepAside(ctx, home, s.Headers, ":")
	}
	if err == nil {
		written, _ := json.Marshal(entry) // strings
		_, err = SetConfig(ctx, home, "mcp_servers."+s.Name, string(written))
	}
	return err
}

// keepAside parses pairs, and puts the values that are secrets in .env.
func (s NewServer) keepAside(ctx context.Context, home string, pairs []string, between string) (map[string]string, error) {
	all := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, between)
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		variable := strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace("MCP_" + s.Name + "_" + name))
		if all[name] = value; config.Unset(value) == "" && (between == ":" || secrets.Named(name)) {
			if _, err := SetConfig(ctx, home, variable, value); err != nil {
				return nil, err
			}
			all[name] = "${" + variable + "}"
		}
	}
	return all, nil
}

func knowsServer(cfg *settings.Settings, name string) error {
	if _, known := cfg.MCP[name]; !known {
		return fmt.Errorf("there is no server %.100q; the settings have: %s", name, cmp.Or(strings.Join(slices.Sorted(maps.Keys(cfg.MCP)), ", "), "none"))
	}
	return nil
}

// TryServer connects to one and lists its tools. It does first before that, unless that is nil.
func TryServer(ctx context.Context, cfg *settings.Settings, name string, first func(*mcp.Pool) error) ([]string, error) {
	if err := knowsServer(cfg, name); err != nil {
		return nil, err
	}
	host := local.New(&sandbox.Planner{Home: cfg.Home}, false, func() []string { return secrets.Clean(os.Environ()) })
	defer host.Close()
	pool := mcp.New(mcp.Config{Home: cfg.Home, Servers: map[string]mcp.Server{name: cfg.MCP[name]}, Host: host, AllowPrivate: cfg.Security.AllowPrivate})
	defer pool.Close()
	if first != nil {
		if err := first(pool); err != nil {
			return nil, err
		}
	}
	return pool.Test(ctx, name)
}

// RemoveServer takes one out of the settings, and forgets the login to it.
func RemoveServer(ctx context.Context, home, name string) error {
	cfg, err := settings.Load(home)
	if err == nil {
		err = knowsServer(cfg, name)
	}
	if err != nil {
		return err
	}
	err = config.Edit(ctx, home, func(doc *config.Document) error { return doc.Delete("mcp_servers." + name) })
	return errors.Join(err, mcp.Logout(home, name))
}
