package kit

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"strings"
)

const apiKey = "the-key-of-the-benchmark"

// Gateway is one that serves the HTTP API.
type Gateway struct {
	*exec.Cmd
	URL string
}

// Serve starts one.
func Serve(ctx context.Context, binary, home string) (*Gateway, error) {
	g := &Gateway{Cmd: exec.CommandContext(ctx, binary, "gateway", "run")}
	g.Env = append(Env(home), "API_SERVER_PORT=0", "API_SERVER_KEY="+apiKey)
	log, _ := g.StderrPipe() // nothing else has it
	if err := g.Start(); err != nil {
		return nil, err
	}
	var said []string
	for lines := bufio.NewScanner(log); lines.Scan(); said = append(said, lines.Text()) {
		if _, g.URL, _ = strings.Cut(lines.Text(), "listens on "); g.URL != "" {
			go func() { _, _ = io.Copy(io.Discard, log) }() // or a full pipe would stop it
			return g, nil
		}
	}
	return nil, errors.Join(errors.New(strings.Join(said, "\n")), g.Wait())
}

// Kill ends it at once.
func (g *Gateway) Kill() {
	_ = g.Process.Kill() // it may have ended
	_ = g.Wait()
}

// Complete posts a chat completion, and returns the answer as it came.
func (g *Gateway) Complete(ctx context.Context, body string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, g.URL+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+apiKey)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	return string(answer), err
}
