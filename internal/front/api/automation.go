package api

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/pairing"
	"github.com/talaria/talaria/internal/settings"
)

const (
	maxServerBytes = 32 << 10
	// serverPatience leaves time for a server that is downloaded at its first start.
	serverPatience = time.Minute
)

func automationRoutes() []route {
	const ok = http.StatusOK
	return []route{
		handle("POST /api/pairing/approve", scopeAdmin, ok, "Let in whoever was given a code, as a member or an owner", (*call).automationAdmit),
		handle("POST /api/pairing/revoke", scopeAdmin, ok, "Shut a paired person out again", (*call).automationShutOut),
		handle("POST /api/mcp", scopeAdmin, ok, "Add an MCP server, if it can be reached", (*call).automationAddServer),
		handle("DELETE /api/mcp/{id}", scopeAdmin, ok, "Remove an MCP server and its login", func(c *call, _ none) (condition, error) {
			return c.settle(func(ctx context.Context, home string) error {
				return command.RemoveServer(ctx, home, c.r.PathValue("id"))
			})
		}),
		handle("POST /api/mcp/reconnect", scopeAdmin, ok, "Connect to every MCP server afresh", (*call).automationReconnect),
	}
}

func (c *call) automationPairings(platform string) (pairing.Book, error) {
	if _, known := c.Jobs.Lookup(platform); !known {
		return pairing.Book{}, invalid("there is no platform %.100q; name one such as telegram", platform)
	}
	return pairing.Book{Home: c.Runtime.Home(), Platform: platform, Store: c.Jobs.Store}, nil
}

func (c *call) automationAdmit(in struct {
	Platform string `json:"platform"`
	Code     string `json:"code"`
	Owner    bool   `json:"owner,omitempty"`
}) (condition, error) {
	book, err := c.automationPairings(in.Platform)
	if err == nil {
		_, err = command.Admit(c.ctx, c.Jobs.Office, book, in.Code, in.Owner)
	}
	return condition{Status: "ok"}, theirs(err)
}

func (c *call) automationShutOut(in struct {
	Platform string `json:"platform"`
	User     string `json:"user"`
}) (condition, error) {
	book, err := c.automationPairings(in.Platform)
	if err == nil {
		err = book.Revoke(c.ctx, fmt.Sprintf("%.1000s", in.User))
	}
	return condition{Status: "ok"}, theirs(err)
}

type automationServer struct {
	Name string `json:"name"`
	// Target is a URL, or a command in which double quotes hold words together.
	Target string `json:"target"`
	// Variables has lines of NAME=VALUE for a command, or of NAME: VALUE for a URL's headers.
	Variables string `json:"variables,omitempty"`
	// OAuth saves it untried, for "talaria mcp login".
	OAuth bool `json:"oauth,omitempty"`
}

func (in automationServer) parse() (s command.NewServer, err error) {
	if len(in.Target)+len(in.Variables) > maxServerBytes {
		return s, fmt.Errorf("a server is described in up to %d KiB; put the rest in a script", maxServerBytes>>10)
	}
	blank := func(text string) bool { return strings.TrimSpace(text) == "" }
	target, lines := strings.TrimSpace(in.Target), slices.DeleteFunc(strings.Split(in.Variables, "\n"), blank)
	if s.Name = strings.TrimSpace(in.Name); strings.HasPrefix(target, "http://") || strings.HasPrefix(target, "https://") {
		s.URL, s.Headers, s.Auth = target, lines, cond.If(in.OAuth, "oauth")
	} else if target != "" {
		words := csv.NewReader(strings.NewReader(target))
		words.Comma = ' '
		if s.Command, err = words.Read(); err != nil || strings.Contains(target, "\n") {
			return s, errors.New(`write the command on one line, with "double quotes" around each whole word that has spaces`)
		}
		s.Command, s.Env = slices.DeleteFunc(s.Command, blank), lines
	}
	return s, s.Check()
}

func (c *call) automationAddServer(in automationServer) (condition, error) {
	server, err := in.parse()
	if err != nil {
		return condition{}, theirs(err)
	}
	done, err := c.settle(func(ctx context.Context, home string) error {
		if cfg, err := settings.Load(home); err != nil {
			return err
		} else if _, taken := cfg.MCP[server.Name]; taken {
			return fmt.Errorf("there is a server named %s; remove it first, or choose another name", server.Name)
		}
		return server.Save(ctx, home)
	}, func(trial *settings.Settings) (err error) {
		if server.Auth == "" {
			ctx, cancel := context.WithTimeoutCause(c.ctx, serverPatience, errors.New("the server did not answer within a minute; check its address or its command"))
			defer cancel()
			if _, err = command.TryServer(ctx, trial, server.Name, nil); ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		return err
	})
	return done, settingsHide(err, slices.Concat(server.Env, server.Headers)...)
}

type automationReport struct {
	Report string `json:"report"`
}

func (c *call) automationReconnect(none) (automationReport, error) {
	defer c.holdSettings()()
	report, err := c.Runtime.ReloadMCP(c.ctx)
	return automationReport{report}, theirs(err)
}
