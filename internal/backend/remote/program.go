package remote

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// findProgram returns the path of the first of the programs that is installed.
func findProgram(fix string, names ...string) (string, error) {
	for _, name := range names {
		if found, err := exec.LookPath(name); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH; %s", strings.Join(names, " or "), fix)
}

// program is a client on this machine, and the end of what it wrote to standard error.
type program struct {
	*exec.Cmd
	ctx    context.Context
	stderr tail
}

func newProgram(ctx context.Context, name string, args ...string) *program {
	p := &program{Cmd: exec.CommandContext(ctx, name, args...), ctx: ctx}
	p.Stderr = &p.stderr
	p.SysProcAttr = detached()
	p.WaitDelay = time.Second
	return p
}

// relay runs a client that connects its streams to a shell on the far side.
func (p *program) relay(stdin *os.File, stdout io.Writer) error {
	// Unlike a pipe of exec's own, this one is not cut off by WaitDelay while a slow reader drains it.
	output, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	p.Stdin, p.Stdout = stdin, w
	p.Cancel = nil // it gets until WaitDelay to pass on the end of its input
	err = p.Start()
	_ = w.Close()
	if err != nil {
		return err
	}
	defer context.AfterFunc(p.ctx, func() { _ = output.Close() })() // a shared ssh connection holds it too
	copied := make(chan struct{})
	go func() {
		_, _ = io.Copy(stdout, output)
		_ = output.Close()
		close(copied)
	}()
	err = p.Wait()
	<-copied
	return p.explain(err)
}

// explain prefers what the program said to its exit status.
func (p *program) explain(err error) error {
	if said := strings.Join(strings.Fields(string(p.stderr)), " "); err != nil && said != "" {
		return errors.New(said)
	}
	return err
}

type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-2000):]
	return len(p), nil
}

// A holder is a program that keeps a sandbox alive until its input ends, which it
// does however Talaria ends.
type holder struct {
	id    string
	input io.Closer
	ended chan struct{}
	err   error
}

// hold starts a holder, and waits for the line with the sandbox's id that says it is ready.
func hold(ctx context.Context, p *program) (*holder, error) {
	input, err := p.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := p.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.Start(); err != nil {
		return nil, err
	}
	h := &holder{input: input, ended: make(chan struct{})}
	ready := make(chan string, 1)
	go func() {
		defer close(h.ended)
		if line, err := bufio.NewReader(output).ReadString('\n'); err == nil {
			ready <- strings.TrimSpace(line)
		}
		h.err = p.explain(p.Wait())
	}()
	select {
	case h.id = <-ready:
		return h, nil
	case <-h.ended:
		return nil, fmt.Errorf("the sandbox did not start: %w", cmp.Or(h.err, io.ErrUnexpectedEOF))
	case <-ctx.Done():
		_ = input.Close() // killed instead, it could leave a sandbox half made
		return nil, ctx.Err()
	}
}

func (h *holder) alive() bool { return h != nil && !isClosed(h.ended) }

// release ends the sandbox, and waits until it has gone.
func (h *holder) release() error {
	if !h.alive() {
		return nil
	}
	_ = h.input.Close()
	select {
	case <-h.ended:
		return h.err
	case <-time.After(90 * time.Second):
		return fmt.Errorf("the sandbox %s is still shutting down", h.id)
	}
}
