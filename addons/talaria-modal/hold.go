package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	modal "github.com/modal-labs/modal-client/go"
)

const (
	lifetime = 24 * time.Hour // the most that Modal allows
	// Without heartbeats, as when this program is killed, Modal ends the sandbox after idleTimeout.
	heartbeat   = 2 * time.Minute
	idleTimeout = 5 * heartbeat
)

func hold(ctx context.Context, client *modal.Client, args []string) error {
	flags := flag.NewFlagSet("hold", flag.ContinueOnError)
	image := flags.String("image", "", "the image's name in a registry")
	cpu := flags.Float64("cpu", 0, "cores")
	memory := flags.Int("memory", 0, "memory in MB")
	network := flags.Bool("network", true, "allow the network")
	snapshot := flags.String("snapshot", "", "a file that names the snapshot to begin from, and is given the one made at the end")
	if err := flags.Parse(args); err != nil {
		return err
	}
	wanted, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		release()
	}()

	app, err := client.Apps.FromName(wanted, "talaria", &modal.AppFromNameParams{CreateIfMissing: true})
	if err != nil {
		return err
	}
	start, err := startingImage(wanted, client, *image, *snapshot)
	if err != nil {
		return err
	}
	sandbox, err := client.Sandboxes.Create(wanted, app, start, &modal.SandboxCreateParams{
		Command: []string{"sh", "-c", "while :; do sleep 3600; done"},
		CPU:     *cpu, CPULimit: *cpu, MemoryMiB: *memory, MemoryLimitMiB: *memory,
		BlockNetwork: !*network, Timeout: lifetime, IdleTimeout: idleTimeout,
	})
	if err != nil {
		return fmt.Errorf("creating a sandbox from %s: %w", *image, err)
	}
	fmt.Println(sandbox.SandboxID)
	err = keepAlive(wanted, sandbox)

	ctx, cancel := context.WithTimeout(ctx, 80*time.Second)
	defer cancel()
	if err == nil && *snapshot != "" {
		err = save(ctx, sandbox, *snapshot)
	}
	_, endErr := sandbox.Terminate(ctx, nil)
	return errors.Join(err, endErr)
}

func startingImage(ctx context.Context, client *modal.Client, name, snapshotFile string) (*modal.Image, error) {
	id, err := os.ReadFile(snapshotFile)
	if errors.Is(err, os.ErrNotExist) {
		return client.Images.FromRegistry(name, nil), nil
	} else if err != nil {
		return nil, err
	}
	image, err := client.Images.FromID(ctx, strings.TrimSpace(string(id)), nil)
	if _, gone := errors.AsType[modal.NotFoundError](err); gone {
		err = fmt.Errorf("the saved files are gone (%w); delete %s to start afresh", err, snapshotFile)
	}
	return image, err
}

// keepAlive returns when ctx ends, or in time to save a sandbox that is reaching its lifetime.
// It fails if the sandbox has ended.
func keepAlive(ctx context.Context, sandbox *modal.Sandbox) error {
	ctx, cancel := context.WithTimeout(ctx, lifetime-idleTimeout)
	defer cancel()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(heartbeat):
		}
		if _, err := sandbox.Exec(ctx, []string{"true"}, nil); err != nil {
			if code, _ := sandbox.Poll(ctx, nil); code != nil { // otherwise the network may come back
				return fmt.Errorf("the sandbox ended with the code %d", *code)
			}
		}
	}
}

func save(ctx context.Context, sandbox *modal.Sandbox, file string) error {
	image, err := sandbox.SnapshotFilesystem(ctx, &modal.SandboxSnapshotFilesystemParams{TTL: modal.NoExpiryTTL})
	if err != nil {
		return fmt.Errorf("saving the sandbox's files: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	draft := file + "." + sandbox.SandboxID
	if err := os.WriteFile(draft, []byte(image.ImageID+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, file)
}
