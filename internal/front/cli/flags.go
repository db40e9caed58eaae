package cli

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/termtext"
)

// chatFlags are the flags of "talaria" and of "talaria chat".
type chatFlags struct {
	talaria.Options
	prompt   string
	prompted bool
	quiet    bool
	json     bool
	latest   bool
	resume   string
	at       int64
	source   string
	job      string
	connect  string
	toolsets []string
	skills   []string
	images   []string

	worktree, verbose, bare, tellID bool
	// plain and rich choose the chat.
	plain, rich bool
}

func chatCommand(name, short string) *cobra.Command {
	var f chatFlags
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs}
	flags := cmd.Flags()
	flags.StringVarP(&f.prompt, "oneshot", "z", "", "run one turn and print only the answer")
	flags.StringVarP(&f.prompt, "query", "q", "", "run one turn, showing its progress")
	flags.BoolVarP(&f.quiet, "quiet", "Q", false, "print only the answer, and the session's id on stderr")
	flags.BoolVar(&f.json, "json", false, "print the turn's events as JSON Lines")
	flags.BoolVarP(&f.latest, "continue", "c", false, "continue the latest session")
	flags.StringVarP(&f.resume, "resume", "r", "", "continue the session with this `ID` or title")
	flags.Int64Var(&f.at, "at", 0, "with -c or -r: go on from message `N`, in a branch")
	flags.StringVarP(&f.ModelName, "model", "m", "", "the model for this run")
	flags.StringVar(&f.Provider, "provider", "", "the provider for this run")
	flags.StringSliceVarP(&f.toolsets, "toolsets", "t", nil, "the toolsets of a new session, separated by commas")
	flags.StringSliceVarP(&f.skills, "skills", "s", nil, "load these skills into a new session, separated by commas")
	flags.StringArrayVar(&f.images, "image", nil, "attach the image at this `PATH`; can be repeated")
	flags.IntVar(&f.MaxTurns, "max-turns", 0, "the most model calls in one turn (default agent.max_turns)")
	flags.StringVar(&f.source, "source", "cli", "the `TAG` under which a new session is filed")
	flags.StringVar(&f.job, "job", "", "count a new session towards the spending cap of the job with this `NAME`")
	flags.BoolVar(&f.Yolo, "yolo", false, "approve everything that would be asked about")
	flags.BoolVarP(&f.worktree, "worktree", "w", false, "work in a new git worktree, on a branch of its own")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show what the tools return")
	flags.BoolVar(&f.bare, "ignore-rules", false, "leave the soul, the memory and the project's files out of a new session")
	flags.BoolVar(&f.tellID, "pass-session-id", false, "tell the model its session's id")
	flags.BoolVar(&f.AcceptHooks, "accept-hooks", false, "run the hooks that you have not yet agreed to")
	flags.BoolVar(&f.SafeMode, "safe-mode", false, "as --ignore-rules, and with no plugin or MCP server")
	flags.StringVar(&f.connect, "connect", "", "chat with the agent whose API is at this `URL`, with the key in TALARIA_API_KEY")
	flags.BoolVar(&f.plain, "cli", false, "chat in plain lines, with no drawing")
	flags.BoolVar(&f.rich, "tui", false, "draw the chat, whatever display.interface says")
	flags.Bool("checkpoints", false, "they are on unless the settings say otherwise")
	flags.Lookup("checkpoints").Hidden = true
	completeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.check(cmd, args); err != nil {
			return err
		}
		return f.run(cmd.Context(), flags.Changed("oneshot"))
	}
	return cmd
}

func (f *chatFlags) check(cmd *cobra.Command, args []string) error {
	changed := cmd.Flags().Changed
	if f.latest && f.resume == "" && len(args) == 1 {
		f.latest, f.resume, args = false, args[0], nil
	}
	f.prompted = changed("oneshot") || changed("query")
	local := ""
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"connect", "continue", "resume", "verbose", "tui", "profile"}, flag.Name) {
			local = flag.Name
		}
	})
	switch {
	case changed("connect") && (local != "" || f.connect == ""):
		return usagef("--connect takes an address, and goes only with -c, -r and -v: the rest is that agent's to choose")
	case len(args) > 0:
		cmd.SuggestionsMinimumDistance = 2
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return usagef("unknown command %q; did you mean %q?", args[0], similar[0])
		}
		return usagef(`%q is not a command; to send a message, write: talaria -z "your message"`, args[0])
	case changed("oneshot") && changed("query"):
		return usagef("give the message with -z or with -q, not both")
	case f.latest && f.resume != "", changed("resume") && f.resume == "":
		return usagef("give -c for the latest session, or -r with a session's id")
	case changed("toolsets") && (f.latest || f.resume != ""):
		return usagef("a session keeps the tools that it began with; leave out -t, or start a new session")
	case changed("skills") && (f.latest || f.resume != ""):
		return usagef("a session keeps the prompt that it began with; send /NAME to use a skill in it")
	case f.worktree && (f.latest || f.resume != ""):
		return usagef("a session keeps the workspace that it began with; leave out -w, or start a new session")
	case changed("at") && (f.at < 1 || !f.latest && f.resume == ""):
		return usagef(`--at takes a message's number from "talaria sessions show", and needs -c or -r`)
	case changed("max-turns") && f.MaxTurns < 1:
		return usagef("--max-turns must be at least 1")
	case len(f.images) > engine.MaxImages:
		return usagef("a message takes at most %d images", engine.MaxImages)
	}
	return nil
}

func warn(rt *talaria.Runtime) {
	for _, warning := range rt.Warnings() {
		fmt.Fprintln(os.Stderr, "Warning:", termtext.Safe(warning))
	}
}

// modelFlags repeats this run's choice of model.
func (f *chatFlags) modelFlags() (flags string) {
	if f.Provider != "" {
		flags = " --provider " + strconv.Quote(f.Provider)
	}
	if f.ModelName != "" {
		flags += " -m " + strconv.Quote(f.ModelName)
	}
	return flags
}

// checkSkills speaks up before the first message does.
func (f *chatFlags) checkSkills(rt *talaria.Runtime) error {
	for _, name := range f.skills {
		all := rt.Skills()
		i := slices.IndexFunc(all, func(s talaria.Skill) bool { return skills.Same(s.Name, path.Base(name)) })
		if i < 0 {
			return usagef("there is no skill %q; see: talaria skills list", name)
		} else if len(all[i].Problems) > 0 {
			fmt.Fprintf(os.Stderr, "Warning: the skill %s may not work: %s\n", all[i].Name, termtext.Safe(strings.Join(all[i].Problems, "; ")))
		}
	}
	return nil
}
