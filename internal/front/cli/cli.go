// Package cli is the command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/front/tui"
	"github.com/talaria/talaria/internal/termtext"
)

// Exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitAtLimit     = 3
	exitInterrupted = 130
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs the command line and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if !cmd.Runnable() { // cobra would answer a mistyped verb with help, and success
			withoutVerb(cmd, func(cmd *cobra.Command, _ []string) error { return cmd.Help() })
		}
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "Error:", termtext.Safe(err.Error()))
	turn, _ := errors.AsType[*core.TurnError](err)
	switch _, usage := errors.AsType[usageError](err); {
	case usage, errors.Is(err, talaria.ErrNoToolset):
		fmt.Fprintf(os.Stderr, "See: %s --help\n", cmd.CommandPath())
		return exitUsage
	case errors.Is(err, errInterrupted), errors.Is(err, tui.ErrLeft):
		return exitInterrupted
	case turn != nil && turn.Reason != core.EndFailed, errors.Is(err, errGoalUnmet):
		return exitAtLimit
	}
	return exitFailed
}

func rootCommand() *cobra.Command {
	root := chatCommand("talaria", "Talaria is a persistent AI agent. With no arguments it opens a chat.")
	root.Version, root.SilenceErrors, root.SilenceUsage = command.Version(), true, true
	root.Flags().BoolP("version", "V", false, "print the version")
	// The variable reaches every part that looks for the home, and any talaria that a command starts.
	root.PersistentFlags().FuncP("profile", "p", "the `PROFILE` to use", func(name string) error { return os.Setenv(config.ProfileVariable, name) })
	_ = root.RegisterFlagCompletionFunc("profile", completeProfiles) // the flag is there
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.AddCommand(
		chatCommand("chat", "Chat, or run one turn with -q"),
		setupCommand(), modelCommand(), toolsCommand(), statusCommand(), doctorCommand(), logsCommand(), selfUpdateCommand(),
		gatewayCommand(), cronCommand(), kanbanCommand(), batchCommand(), pairingCommand(), sendCommand(), slackCommand(), webhookCommand(), whatsappCommand(),
		dashboardCommand(), apiCommand(), acpCommand(), mcpCommand(), pluginsCommand(), hooksCommand(),
		configCommand(), authCommand(), fallbackCommand(), moaCommand(), insightsCommand(),
		sessionsCommand(), promptSizeCommand(), backupCommand(), restoreCommand(), dbCommand(),
		memoryCommand(), skillsCommand(), profileCommand(), hermesCommand(), approvalsCommand(), secretsCommand(),
		leaf("version", "Print the version", func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "talaria version", command.Version())
			return err
		}),
	)
	addExamples(root)
	return root
}

// leaf makes a command whose arguments are those that use names: "set KEY [VALUE]".
func leaf(use, short string, run func(*cobra.Command, []string) error) *cobra.Command {
	most := len(strings.Fields(use)) - 1
	return &cobra.Command{Use: use, Short: short, RunE: run, Args: func(cmd *cobra.Command, args []string) error {
		if len(args) < most-strings.Count(use, "[") || len(args) > most && !strings.Contains(use, "...") {
			return usagef("write it as: %s %s", cmd.Parent().CommandPath(), use)
		}
		return nil
	}}
}

// group makes a command with verbs. With no verb it runs the first.
func group(name, short string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	withoutVerb(cmd, func(cmd *cobra.Command, _ []string) error { return verbs[0].RunE(cmd, nil) })
	cmd.Flags().AddFlagSet(verbs[0].Flags())
	cmd.AddCommand(verbs...)
	return cmd
}

// withoutVerb sets what a command does when given no verb, and has it refuse an unknown one.
func withoutVerb(cmd *cobra.Command, run func(*cobra.Command, []string) error) {
	cmd.Args, cmd.RunE = cobra.ArbitraryArgs, func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return usagef("%s has no verb %q", cmd.CommandPath(), args[0])
		}
		return run(cmd, nil)
	}
}

func withRuntime(ctx context.Context, opts talaria.Options, use func(*talaria.Runtime) error) error {
	rt, err := talaria.Open(ctx, opts)
	if err != nil {
		return err
	}
	return errors.Join(use(rt), rt.Close())
}
