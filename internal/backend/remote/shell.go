package remote

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/talaria/talaria/internal/backend"
)

// bootstrap is the only shell text that travels as an argument. It runs the first line of its
// input, and nothing if that line was cut short. Having no single quote, it is easy to quote.
const bootstrap = `read -r s && eval "$(printf %b "$s")"`

// A transport reaches a shell on the far side.
type transport interface {
	// run runs sh -c [bootstrap] to its end, at most once. If this process dies, the
	// far side must see the end of stdin. The error says what went wrong and what to do.
	run(ctx context.Context, workspace string, stdin *os.File, stdout io.Writer) error
	// close is called once, when no run is left.
	close() error
}

// shell is a [backend.Backend] over a transport.
type shell struct {
	name      string
	transport transport
	dir       string
	makeDir   bool // the sandbox is ours, so dir is made if it is missing
	env       []string

	mu      sync.Mutex
	closed  bool
	links   map[*link]struct{}
	closing sync.Once
}

func (b *shell) Dir(string) string { return b.dir }

func (b *shell) Files(ctx context.Context, workspace string) backend.Files {
	return files{ctx, b, workspace, maxAnswerBytes}
}

func (b *shell) track(l *link) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return backend.ErrClosed
	}
	if b.links == nil {
		b.links = map[*link]struct{}{}
	}
	b.links[l] = struct{}{}
	return nil
}

func (b *shell) forget(l *link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.links, l)
}

func (b *shell) Close() (err error) {
	b.closing.Do(func() {
		var stops sync.WaitGroup
		b.mu.Lock()
		b.closed = true
		for l := range b.links {
			if l.process != nil {
				stops.Go(l.process.Stop)
			} else {
				stops.Go(func() { l.abort(backend.ErrClosed); <-l.ended })
			}
		}
		b.mu.Unlock()
		stops.Wait()
		err = b.transport.close()
	})
	return err
}

// A gate is a lock that can be waited for with a context, since its holder may be pulling an image.
type gate struct {
	once sync.Once
	held chan struct{}
}

func (g *gate) enter(ctx context.Context) error {
	g.once.Do(func() { g.held = make(chan struct{}, 1) })
	select {
	case g.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *gate) leave() { <-g.held }
