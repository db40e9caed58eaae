package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/images"
	"github.com/talaria/talaria/internal/paths"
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
	toolsets []string
	skills   []string
	images   []string
}

func chatCommand(name, short string) *cobra.Command {
	var f chatFlags
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, Example: `  talaria -z "fix the failing tests"
  git diff | talaria -z "review this"
  talaria chat -c                 finish or continue the latest session
  talaria chat -c -q "now commit it"`}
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
	switch {
	case len(args) > 0:
		cmd.SuggestionsMinimumDistance = 2
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return usagef("unknown command %q; did you mean %q?", args[0], similar[0])
		}
		return usagef(`unexpected %q; to send a message, write: talaria -z "your message"`, args[0])
	case changed("oneshot") && changed("query"):
		return usagef("give the message with -z or with -q, not both")
	case f.latest && f.resume != "", changed("resume") && f.resume == "":
		return usagef("give -c for the latest session, or -r with a session's id")
	case changed("toolsets") && (f.latest || f.resume != ""):
		return usagef("a session keeps the tools that it began with; leave out -t, or start a new session")
	case changed("skills") && (f.latest || f.resume != ""):
		return usagef("a session keeps the prompt that it began with; send /NAME to use a skill in it")
	case changed("at") && (f.at < 1 || !f.latest && f.resume == ""):
		return usagef(`--at takes a message's number from "talaria sessions show", and needs -c or -r`)
	case changed("max-turns") && f.MaxTurns < 1:
		return usagef("--max-turns must be at least 1")
	case len(f.images) > engine.MaxImages:
		return usagef("a message takes at most %d images", engine.MaxImages)
	}
	return nil
}

func (f *chatFlags) run(ctx context.Context, answerOnly bool) error {
	say, err := f.message(ctx)
	if err != nil {
		return err
	}
	hasMessage := strings.TrimSpace(say.Text) != "" || say.Images != nil
	resuming := f.latest || f.resume != ""
	interactive := isTerminal(os.Stdin) && !f.prompted && !f.quiet && !f.json
	if !hasMessage && f.prompted {
		return usagef("the message is empty")
	}
	return withRuntime(ctx, f.Options, func(rt *talaria.Runtime) error {
		c := &conversation{rt: rt, flags: f, from: core.Speaker{ID: "cli"}}
		c.from.Attended = interactive || isTerminal(os.Stdin) && isTerminal(os.Stderr) && !f.json
		warn(rt)
		if err := f.checkSkills(rt); err != nil {
			return err
		}
		if resuming {
			if err := c.find(ctx); err != nil {
				return err
			}
		}
		model, err := rt.Model(ctx, c.id)
		if model.Found != "" {
			fmt.Fprintf(os.Stderr, "Using %s, found through %s.\n", model.Name, model.Found)
		}
		switch {
		case err != nil:
			return err
		case interactive:
			return c.chat(ctx, model.Name, say.Images)
		case say.Text == f.prompt && command.Is(rt, f.prompt):
			return c.oneCommand(ctx, f.prompt, answerOnly)
		case hasMessage:
			return c.oneTurn(ctx, answerOnly, func(ctx context.Context) events { return rt.Run(ctx, c.id, core.Input{From: c.from, Op: say}) })
		case resuming:
			if now, err := rt.Status(ctx, c.id); err != nil || f.at > 0 && !now.Open {
				return err // the branch waits for a message
			}
			return c.oneTurn(ctx, answerOnly, func(ctx context.Context) events { return rt.Resume(ctx, c.id) })
		}
		return usagef(`there is no message; write: talaria -z "your message", or run talaria in a terminal to chat`)
	})
}

// message joins the prompt, piped input and images.
func (f *chatFlags) message(ctx context.Context) (say core.Say, err error) {
	for _, path := range f.images {
		image, err := images.Load(paths.Abs(".", path))
		if err != nil {
			return say, fmt.Errorf("--image: %w", err)
		}
		say.Images = append(say.Images, image)
	}
	piped, err := readPiped(ctx)
	say.Text = cmp.Or(f.prompt, piped)
	if f.prompt != "" && piped != "" {
		say.Text += "\n\n<stdin>\n" + piped + "\n</stdin>"
	}
	return say, err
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
