package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/front/mcpserver"
	"github.com/talaria/talaria/internal/mcp"
	"github.com/talaria/talaria/internal/settings"
)

func mcpCommand() *cobra.Command {
	return group("mcp", "Use MCP servers, or be one",
		reporting("list", "List the servers and their tools", func(_ context.Context, rt *talaria.Runtime, _ []string) (report, error) {
			sets := slices.DeleteFunc(rt.Toolsets("cli"), func(set talaria.Toolset) bool { return !strings.HasPrefix(set.Name, "mcp-") })
			states, err := rt.MCPStates()
			for _, server := range states {
				if server.Status == "off" {
					sets = append(sets, talaria.Toolset{Name: "mcp-" + server.Name, Needs: "mcp_servers." + server.Name + ".enabled: true"})
				}
			}
			return report{sets, cmp.Or(command.ToolTable(sets), `There are no servers; see "talaria mcp add --help".`)}, err
		}),
		mcpAddCommand(),
		reportingInHome("test NAME", "Connect to a server, and list its tools", func(ctx context.Context, home string, args []string) (report, error) {
			return withServer(ctx, home, args[0], nil)
		}),
		reportingInHome("login NAME", "Log in to a server that uses OAuth", func(ctx context.Context, home string, args []string) (report, error) {
			person := new(addFlags).person(ctx)
			return withServer(ctx, home, args[0], func(pool *mcp.Pool) error {
				return pool.Login(ctx, args[0], func(page string) { person.Visit(page, "") }, typed)
			})
		}),
		reportingInHome("remove NAME", "Remove a server and its login", func(ctx context.Context, home string, args []string) (report, error) {
			return report{args[0], "Removed " + args[0] + "."}, command.RemoveServer(ctx, home, args[0])
		}),
		leaf("serve", "Offer the sessions, the memory and messaging to another agent, on standard input and output", func(cmd *cobra.Command, _ []string) error {
			return withRuntime(cmd.Context(), talaria.Options{SafeMode: true}, func(rt *talaria.Runtime) error { return mcpserver.Serve(cmd.Context(), rt) })
		}))
}

// withServer does something with one server, and then lists its tools.
func withServer(ctx context.Context, home, name string, first func(*mcp.Pool) error) (report, error) {
	cfg, err := settings.Load(home)
	if err != nil {
		return report{}, err
	}
	tools, err := command.TryServer(ctx, cfg, name, first)
	return report{tools, fmt.Sprintf("%s has %s: %.1000s", name, count(len(tools), "tool"), strings.Join(tools, ", "))}, err
}

func mcpAddCommand() *cobra.Command {
	var url, program, auth, transport string
	var args, env, headers []string
	cmd := reportingInHome("add NAME [COMMAND...]", "Add a server, and try it", func(ctx context.Context, home string, words []string) (report, error) {
		name := words[0]
		argv := slices.DeleteFunc(slices.Concat([]string{program}, args, words[1:]), func(word string) bool { return word == "" })
		server := command.NewServer{Name: name, URL: url, Auth: strings.TrimPrefix(auth, "header"), Transport: transport, Command: argv, Env: env, Headers: headers}
		if err := server.Check(); err != nil {
			return report{}, usageError{err}
		} else if err := server.Save(ctx, home); err != nil {
			return report{}, err
		} else if auth == "oauth" {
			return report{name, "Added. Now run: talaria mcp login " + name}, nil
		}
		r, err := withServer(ctx, home, name, nil)
		if err != nil {
			err = fmt.Errorf("%s is saved, and does not work yet: %w", name, err)
		}
		return r, err
	})
	flags := cmd.Flags()
	flags.StringVar(&url, "url", "", "the server's, if it is not a program")
	flags.StringVar(&program, "command", "", "the program, instead of the words after --")
	flags.StringArrayVar(&args, "args", nil, "an argument of it; can be repeated")
	flags.StringArrayVar(&env, "env", nil, "a `NAME=VALUE` for the program; can be repeated")
	flags.StringArrayVar(&headers, "header", nil, "a `NAME:VALUE` for each request; can be repeated")
	flags.StringVar(&auth, "auth", "", "oauth, if it needs a login")
	flags.StringVar(&transport, "transport", "", "sse, for an older server")
	return cmd
}
