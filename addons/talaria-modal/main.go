// Command talaria-modal is how Talaria reaches Modal's sandboxes. It is a program of its own
// so that only those who use Modal pay for its SDK.
//
//	talaria-modal hold -image IMAGE [flags]   print a new sandbox's id, and keep it until input ends
//	talaria-modal exec ID COMMAND...          run a command in it, with these streams and its exit code
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	modal "github.com/modal-labs/modal-client/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// ownFailure is the exit code that "docker exec" also keeps for itself.
const ownFailure = 125

func main() {
	signal.Ignore(syscall.SIGPIPE) // there is cleaning up to do when Talaria has died
	code, err := run(context.Background(), os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, explain(err))
		code = ownFailure
	}
	os.Exit(code)
}

func run(ctx context.Context, args []string) (code int, err error) {
	if len(args) < 2 || args[0] != "hold" && (args[0] != "exec" || len(args) < 3) {
		return 0, errors.New("usage: talaria-modal hold -image IMAGE [flags] | exec ID COMMAND [ARGUMENTS]")
	}
	client, err := modal.NewClient()
	if err != nil {
		return 0, err
	}
	defer client.Close()
	if args[0] == "hold" {
		return 0, hold(ctx, client, args[1:])
	}
	return execute(ctx, client, args[1], args[2:])
}

func explain(err error) error {
	if status.Code(err) == codes.Unauthenticated || strings.Contains(err.Error(), "missing credentials") {
		return fmt.Errorf("%w; set MODAL_TOKEN_ID and MODAL_TOKEN_SECRET, or run `modal token new`", err)
	}
	return err
}

func execute(ctx context.Context, client *modal.Client, id string, command []string) (int, error) {
	sandbox, err := client.Sandboxes.FromID(ctx, id, nil)
	if err != nil {
		return 0, err
	}
	process, err := sandbox.Exec(ctx, command, nil)
	if err != nil {
		return 0, err
	}
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		// A command may end without reading its input. If the connection is at fault, the output fails too.
		_, _ = io.Copy(process.Stdin, os.Stdin)
		_ = process.Stdin.Close()
	}()
	var diagnostics sync.WaitGroup
	diagnostics.Go(func() { _, _ = io.Copy(os.Stderr, process.Stderr) })
	if _, err := io.Copy(os.Stdout, process.Stdout); err != nil {
		if errors.Is(err, syscall.EPIPE) {
			<-fed // Talaria has died, and the command learns of it from the end of its input
		}
		return 0, err
	}
	diagnostics.Wait()
	return process.Wait(ctx, nil)
}
