package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/bench/kit"
)

// measure times a turn with no tools, and for an agent a turn of many steps.
func (s *subject) measure(ctx context.Context, server *server, record bool) error {
	began, took, seen, err := s.run(ctx, server, "hi", 0)
	if err != nil || !record {
		return err
	}
	s.first, s.turn = append(s.first, millis(seen.arrivals[0].Sub(began))), append(s.turn, millis(took))
	if s.isFloor {
		return nil
	}
	s.bytes = append(s.bytes, float64(len(seen.bodies[0])))
	if _, _, seen, err = s.run(ctx, server, "run the steps", steps); err != nil {
		return err
	}
	s.step = append(s.step, millis(seen.arrivals[steps].Sub(seen.arrivals[0]))/steps)
	if seen.memory > 0 {
		s.memory, s.own = append(s.memory, seen.memory), append(s.own, seen.own)
	}
	return nil
}

// measurePrefix finds the share of a long turn's input that repeats the start of the request before.
func (s *subject) measurePrefix(ctx context.Context, server *server) error {
	_, _, seen, err := s.run(ctx, server, "run the steps", prefixSteps)
	if err != nil {
		return err
	}
	var before []byte
	repeated, total := 0, 0
	for _, body := range seen.bodies {
		// In the order in which providers cache them, whatever the order of the keys.
		var r struct{ Tools, System, Instructions, Messages, Input json.RawMessage }
		if err := json.Unmarshal(body, &r); err != nil {
			return err
		}
		input, same := slices.Concat(r.Tools, r.System, r.Instructions, r.Messages, r.Input), 0
		for same < min(len(input), len(before)) && input[same] == before[same] {
			same++
		}
		before, repeated, total = input, repeated+same, total+len(input)
	}
	s.prefix = []float64{100 * float64(repeated) / float64(total)}
	return nil
}

func (s *subject) run(ctx context.Context, server *server, prompt string, calls int) (time.Time, time.Duration, *turn, error) {
	home, url := s.home, server.URL
	if s.overTLS {
		url = server.secure.URL
	}
	fill := strings.NewReplacer("{url}", url, "{home}", home, "{prompt}", prompt).Replace
	work := filepath.Join(home, "work")
	err := os.MkdirAll(work, 0o700)
	if err == nil && s.config != "" {
		err = os.WriteFile(filepath.Join(home, "config.yaml"), []byte(fill(s.config)), 0o600)
	}
	if err != nil {
		return time.Time{}, 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.argv[0])
	for _, arg := range s.argv[1:] {
		cmd.Args = append(cmd.Args, fill(arg))
	}
	var out strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr = work, &out, &out
	cmd.Env = append(kit.Env(home), "SSL_CERT_FILE="+server.roots, "CURL_CA_BUNDLE="+server.roots)

	seen := server.expect(calls)
	began := time.Now()
	if err = cmd.Start(); err == nil {
		seen.pid.Store(int64(cmd.Process.Pid))
		err = cmd.Wait()
	}
	took := time.Since(began)
	if server.expect(0); err != nil || len(seen.arrivals) <= calls || seen.echoed != calls {
		return began, took, nil, errors.Join(err, fmt.Errorf("%d requests and %d of %d steps\n%s", len(seen.arrivals), seen.echoed, calls, &out))
	}
	return began, took, seen, nil
}

func (s *subject) measureShell(ctx context.Context) error {
	began := time.Now()
	for range steps {
		if _, err := exec.CommandContext(ctx, "bash", "-c", "echo step").Output(); err != nil {
			return err
		}
	}
	s.step = append(s.step, millis(time.Since(began))/steps)
	return nil
}
