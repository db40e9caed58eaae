// Bench measures an agent's own cost, against a loopback model server that
// answers at once, beside two floors and any peers that it is given.
//
//	go run ./bench [-runs N] [-peer 'NAME=COMMAND']...
//
// See docs/performance.md for the method and for how to write a peer's command.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

const steps = 20

// subject is a command to measure. {url}, {home} and {prompt} in its arguments
// stand for the server, a scratch home and the message.
type subject struct {
	name    string
	argv    []string
	config  string // written to config.yaml in its home
	isAgent bool

	first, turn, step, memory, bytes []float64
}

func main() {
	log.SetFlags(0)
	runs := flag.Int("runs", 15, "how many times to measure each")
	binary := flag.String("talaria", "", "the binary to measure (default: build this checkout)")
	var peers []*subject
	flag.Func("peer", "another agent, as `NAME=COMMAND`; can be repeated", func(value string) error {
		name, command, ok := strings.Cut(value, "=")
		if !ok {
			return fmt.Errorf("write it as NAME=COMMAND")
		}
		peers = append(peers, &subject{name: name, argv: []string{"/bin/sh", "-c", command}, isAgent: true})
		return nil
	})
	flag.Parse()
	if err := bench(context.Background(), *binary, max(*runs, 1), peers); err != nil {
		log.Fatal(err)
	}
}

func bench(ctx context.Context, binary string, runs int, peers []*subject) error {
	dir, err := os.MkdirTemp("", "talaria-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary == "" {
		binary = filepath.Join(dir, "talaria")
		build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/talaria/talaria/cmd/talaria")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
	}
	curl := &subject{name: "curl (floor)", argv: []string{
		"curl", "-sSf", "{url}/v1/chat/completions", "-d", `{"model":"m","messages":[{"role":"user","content":"{prompt}"}]}`,
	}}
	shell := &subject{name: "bash -c (floor)"}
	agents := append([]*subject{{
		name: "talaria", argv: []string{binary, "-z", "{prompt}"}, isAgent: true,
		config: "model:\n  provider: custom\n  default: bench\n  base_url: {url}/v1\n  context_length: 128000\n",
	}}, peers...)

	server := startServer()
	defer server.Close()
	// The subjects take turns, so that drift hits them all alike. Run 0 warms up.
	for run := range runs + 1 {
		for i, s := range append([]*subject{curl}, agents...) {
			if err := s.measure(ctx, server, filepath.Join(dir, fmt.Sprint("home", i)), run > 0); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		if err := shell.measureShell(ctx); err != nil {
			return err
		}
	}
	return report(curl, shell, agents)
}

func report(curl, shell *subject, agents []*subject) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "medians\tto first request\tone turn\tone step\tpeak memory\tfirst request")
	for _, s := range append([]*subject{curl, shell}, agents...) {
		turn, step := cell(s.turn, "%.1f ms"), cell(s.step, "%.2f ms")
		if s.isAgent {
			turn += fmt.Sprintf(" (%.1fx curl)", median(s.turn)/median(curl.turn))
			step += fmt.Sprintf(" (%.1fx bash)", median(s.step)/median(shell.step))
		}
		fmt.Fprintln(w, strings.Join([]string{s.name, cell(s.first, "%.1f ms"), turn, step, cell(s.memory, "%.1f MB"), cell(s.bytes, "%.0f bytes")}, "\t"))
	}
	return w.Flush()
}

func cell(values []float64, format string) string {
	if len(values) == 0 {
		return "-"
	}
	return fmt.Sprintf(format, median(values))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
