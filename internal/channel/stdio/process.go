package stdio

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"
)

const (
	grace         = time.Second
	logsPerMinute = 100
)

// process is one life of a program. Its cause says why that ended.
type process struct {
	name     string
	patience time.Duration
	life     context.Context
	end      context.CancelCauseFunc
	// greeted is closed once hello has been answered or has failed, and gone once nothing is left running.
	greeted, gone chan struct{}

	input   chan request
	lastID  atomic.Int64
	waiting sync.Map // waiters by id
}

type waiter struct {
	replies chan reply
	left    chan struct{}
}

func (a *adapter) start() (*process, error) {
	if err := os.MkdirAll(a.dir, 0o700); err != nil {
		return nil, err
	}
	p := &process{name: a.program.Name, patience: a.patience, greeted: make(chan struct{}), gone: make(chan struct{}), input: make(chan request, 64)}
	p.life, p.end = context.WithCancelCause(context.Background())
	cmd := exec.CommandContext(p.life, a.program.Command[0], a.program.Command[1:]...)
	output, written := io.Pipe()
	var stderr lastWords
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = cmp.Or(a.program.Folder, a.dir), a.env, written, &stderr
	cut, err := tether(cmd)
	if err != nil {
		return nil, err
	}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		cmd.Cancel, cmd.WaitDelay = stdin.Close, grace // it is asked first, and then killed
		err = cmd.Start()
	}
	if err != nil {
		cut()
		return nil, err
	}
	go func() {
		defer close(p.gone)
		_ = cmd.Wait() // the state says it
		cut()
		_ = written.CloseWithError(fmt.Errorf("ended (%v)%s", cmd.ProcessState, &stderr))
	}()
	go func() {
		p.fail(p.read(output, maxLine, a.log))
		_ = output.Close()
	}()
	go p.feed(stdin)
	go p.greet(a.dir)
	return p, nil
}

func (p *process) fail(err error) { p.end(fmt.Errorf("%s %w", p.name, err)) }

func (p *process) greet(dir string) {
	defer close(p.greeted)
	if r, err := p.call(context.Background(), request{Op: "hello", Version: version, Dir: dir}, nil); err != nil {
		p.end(err)
	} else if r.Version != version {
		p.fail(fmt.Errorf("speaks version %d of the protocol, and this Talaria %d; update the older one", r.Version, version))
	}
}

// feed is the only writer, so that a program that does not read holds up no caller.
func (p *process) feed(stdin io.Writer) {
	for encoder := json.NewEncoder(stdin); ; {
		select {
		case req := <-p.input:
			_ = encoder.Encode(req) // its exit or its silence says more than a broken pipe
		case <-p.life.Done():
			return
		}
	}
}

func (p *process) write(ctx context.Context, req request) error {
	select {
	case p.input <- req:
	case <-p.life.Done():
	case <-ctx.Done():
	}
	return cmp.Or(context.Cause(p.life), ctx.Err())
}

// read hands each line to the call that it belongs to, and returns why it cannot go on.
func (p *process) read(output io.Reader, limit int, log *slog.Logger) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, limit)
	var minute time.Time
	for logged := 0; lines.Scan(); {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		r, err := parse(lines.Bytes())
		if err != nil {
			return err
		} else if r.Op == "log" {
			if time.Since(minute) > time.Minute {
				minute, logged = time.Now(), 0
			}
			if logged++; logged <= logsPerMinute {
				log.Warn(fmt.Sprintf("%.1000s", r.Text), "program", p.name)
			}
		} else if w, ok := p.waiting.Load(r.ID); ok {
			select {
			case w.(waiter).replies <- r:
			case <-w.(waiter).left:
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("wrote a line of over %d MiB", limit>>20)
	}
	return lines.Err()
}

func (p *process) call(ctx context.Context, req request, meanwhile func(*process, reply) error) (reply, error) {
	req.ID = p.lastID.Add(1)
	w := waiter{make(chan reply), make(chan struct{})}
	p.waiting.Store(req.ID, w)
	defer p.waiting.Delete(req.ID)
	defer close(w.left)
	silence := time.AfterFunc(p.patience, func() { p.fail(fmt.Errorf("hung: it said nothing about %q for %v", req.Op, p.patience)) })
	defer silence.Stop()
	if err := p.write(ctx, req); err != nil {
		return reply{}, err
	}
	for {
		select {
		case <-ctx.Done():
			return reply{}, fmt.Errorf("%s has not finished %q: %w", p.name, req.Op, ctx.Err())
		case <-p.life.Done():
			return reply{}, context.Cause(p.life)
		case r := <-w.replies:
			switch {
			case r.Op == "done":
				return r, nil
			case r.Op == "error":
				return reply{}, r.failure()
			case meanwhile == nil:
				continue
			}
			silence.Reset(p.patience)
			if err := meanwhile(p, r); err != nil {
				if ctx.Err() == nil { // a gateway that is stopping still has replies to send
					p.end(err)
				}
				return reply{}, err
			}
		}
	}
}

// lastWords keeps the end of standard error, where a crash is explained.
type lastWords []byte

func (l *lastWords) Write(data []byte) (int, error) {
	*l = append(*l, data...)
	*l = (*l)[max(len(*l)-400, 0):]
	return len(data), nil
}

func (l *lastWords) String() string {
	if words := bytes.Fields(bytes.ToValidUTF8(*l, nil)); len(words) > 0 {
		return ": " + string(bytes.Join(words, []byte(" ")))
	}
	return ""
}
