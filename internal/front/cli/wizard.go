package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/front/tui"
	"github.com/talaria/talaria/internal/termtext"
)

// choose asks for one of some choices, by number where nothing can be drawn.
func choose(ctx context.Context, title string, choices []command.Choice) (string, error) {
	if canDraw() {
		return tui.Choose(ctx, title, choices)
	}
	fmt.Println(title)
	for i, c := range choices {
		fmt.Println(termtext.Safe(fmt.Sprintf("%3d. %s  %s", i+1, c.Label, c.Detail)))
	}
	for {
		answer, err := input(ctx, "Number [1]", false)
		if n, _ := strconv.Atoi(answer); err != nil {
			return "", err
		} else if answer == "" || n >= 1 && n <= len(choices) {
			return choices[max(n-1, 0)].Value, nil
		}
	}
}

// input reads one line, and not a byte beyond it: the chat may be the next reader.
func input(ctx context.Context, label string, secret bool) (string, error) {
	fd := int(os.Stdin.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return "", usagef("nobody can be asked for %q; give it as a flag", label)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	fmt.Print(label, cond.If(secret, " (not shown)"), ": ")
	var line []byte
	read := make(chan error, 1)
	go func() {
		var err error
		if secret {
			line, err = term.ReadPassword(fd)
			fmt.Println()
		}
		for b := []byte{0}; !secret && err == nil && b[0] != '\n'; line = append(line, b[0]) {
			_, err = os.Stdin.Read(b)
		}
		read <- err
	}()
	select {
	case err = <-read:
	case <-ctx.Done():
		_ = term.Restore(fd, before) // the echo
		err = ctx.Err()
	}
	if err != nil {
		fmt.Println()
		return "", tui.ErrLeft
	}
	return strings.TrimSpace(string(line)), nil
}

// runSelf lends the terminal to another command of ours.
func runSelf(ctx context.Context, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("\"talaria %s\" did not finish: %w", strings.Join(args, " "), err)
	}
	return nil
}
