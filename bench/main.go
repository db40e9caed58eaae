// Bench measures an agent's own cost, against a loopback model server that
// answers at once, beside two floors and any peers that it is given.
//
//	go run ./bench [-runs N] [-lived SCALE] [-peer 'NAME=COMMAND']...
//
// See docs/performance.md for the method and for how to write a peer's command.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/talaria/talaria/bench/kit"
)

const steps, prefixSteps = 20, 50

// subject is a command to measure. {url}, {home} and {prompt} in its arguments
// stand for the server, a scratch home and the message.
type subject struct {
	name             string
	argv             []string
	config           string // written to config.yaml in its home
	home             string
	isFloor, overTLS bool

	first, turn, step, memory, own, bytes, prefix []float64
}

func main() {
	runs := flag.Int("runs", 15, "how many times to measure each")
	lived := flag.Int("lived", 1, "the size of the lived-in home, in 100,000 messages with 200 skills and 5 MCP servers; 0 for none")
	var peers []*subject
	flag.Func("peer", "another agent, as `NAME=COMMAND`; can be repeated", func(value string) error {
		name, command, ok := strings.Cut(value, "=")
		if !ok {
			return fmt.Errorf("write it as NAME=COMMAND")
		}
		peers = append(peers, &subject{name: name, argv: []string{"/bin/sh", "-c", command}})
		return nil
	})
	kit.Main(func(ctx context.Context, binary, dir string) error {
		return bench(ctx, binary, dir, max(*runs, 1), *lived, peers)
	})
}

func bench(ctx context.Context, binary, dir string, runs, lived int, peers []*subject) error {
	const config = "model: {provider: custom, default: bench, base_url: '{url}/v1', context_length: 128000}\n"
	curl := []string{"curl", "-sSf", "{url}/v1/chat/completions", "-d", `{"model":"m","messages":[{"role":"user","content":"{prompt}"}]}`}
	talaria := []string{binary, "-z", "{prompt}"}
	all := append([]*subject{{name: "curl (floor)", argv: curl, isFloor: true}, {name: "talaria", argv: talaria, config: config}}, peers...)
	if lived > 0 {
		home := filepath.Join(dir, "lived")
		servers, stop, err := liveIn(ctx, home, lived)
		defer stop()
		if err != nil {
			return err
		}
		all = append(all, &subject{name: "talaria, lived in", argv: talaria, config: config + servers, home: home})
	}
	all = append(all, &subject{name: "curl, TLS (floor)", argv: curl, isFloor: true, overTLS: true}, &subject{name: "talaria, TLS", argv: talaria, config: config, overTLS: true})

	server, err := startServer(dir)
	if err != nil {
		return err
	}
	defer server.close()
	shell := &subject{name: "bash -c (floor)", isFloor: true}
	// The subjects take turns, so that drift hits them all alike. Run 0 warms up.
	for run := range runs + 1 {
		for i, s := range all {
			s.home = cmp.Or(s.home, filepath.Join(dir, fmt.Sprint("home", i)))
			if err = s.measure(ctx, server, run > 0); err == nil && run == runs && !s.isFloor {
				err = s.measurePrefix(ctx, server)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		if err := shell.measureShell(ctx); err != nil {
			return err
		}
	}
	return report(shell, all)
}

// report compares each agent with the curl before it.
func report(shell *subject, all []*subject) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "medians\tto first request\tone turn\tone step\tresident\tanonymous\tfirst request\trepeated")
	var curl *subject
	for _, s := range append([]*subject{shell}, all...) {
		turn, step := cell(s.turn, "%.1f ms"), cell(s.step, "%.2f ms")
		if s.isFloor {
			curl = s
		} else {
			turn += fmt.Sprintf(" (%.1fx curl)", kit.Median(s.turn)/kit.Median(curl.turn))
			step += fmt.Sprintf(" (%.1fx bash)", kit.Median(s.step)/kit.Median(shell.step))
		}
		fmt.Fprintln(w, strings.Join([]string{
			s.name, cell(s.first, "%.1f ms"), turn, step, cell(s.memory, "%.1f MB"), cell(s.own, "%.1f MB"), cell(s.bytes, "%.0f bytes"), cell(s.prefix, "%.1f%%"),
		}, "\t"))
	}
	return w.Flush()
}

func cell(values []float64, format string) string {
	if len(values) == 0 {
		return "-"
	}
	return fmt.Sprintf(format, kit.Median(values))
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
