// Package engine drives sessions: it performs the steps that package session
// chooses, commits what came of them, and tells whoever is watching.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/session"
)

// ErrClosed is returned for work that is begun on, or stopped by, a closed engine.
var ErrClosed = errors.New("the runtime is closed")

// Store is the storage that the engine needs.
type Store interface {
	Submit(ctx context.Context, id string, in core.Input, now time.Time) (head int64, err error)
	Inbox(ctx context.Context, id string) ([]session.Pending, error)
	Append(ctx context.Context, id string, entries []core.Entry, takes string) error
	Entries(ctx context.Context, id string, after int64) ([]core.Entry, error)
	Load(ctx context.Context, id string, upTo int64) (session.State, error)
	BeforeLastTurn(ctx context.Context, id string) (int64, error)
	TryLock(ctx context.Context, id string) (held context.Context, unlock func(), err error)
}

// Config is what an engine works with. Every field but Peers is required.
type Config struct {
	Store Store
	Peers Peers
	// Preface returns what the model must be told before its next request, or "".
	Preface func(id string) string
	// Model returns the model to use and its context window in tokens.
	Model func(ctx context.Context, use session.Use) (model core.Model, window int, err error)
	// Find returns the tool that a call means in a session, and the call as that tool is to see it.
	Find func(core.Setup, core.Call) (core.Tool, core.Call, bool)
	Gate core.Gate
	// Decided is told of a verdict that has a reason, and of any answer to it, just before
	// the call runs or is refused.
	Decided   func(p core.Proposal, v core.Verdict, answer *core.Answer)
	Compactor Compactor
	// Judge says which state a goal should be in after a conversation, and why.
	Judge func(ctx context.Context, use session.Use, goal string, messages []core.Message) (core.GoalState, string, error)
	// Context returns the project files that apply to path and are not yet
	// known, with a note for each, and any warning for the user.
	Context func(workspace, path string, known func(file string) bool) (files, notes []string, warning string)
	// Recall returns a note to go with a message that begins a turn, or "".
	Recall func(id string, setup core.Setup, text string) string
	// Scratch holds one folder for each session.
	Scratch string

	MaxSteps        int
	ApprovalTimeout time.Duration
	QuestionTimeout time.Duration
	Now             func() time.Time
	Log             *slog.Logger
}

// Engine is safe for concurrent use.
type Engine struct {
	Config
	events  hub[live]
	wakes   hub[struct{}]
	drafts  drafts
	drivers atomic.Int64
	name    string // among its peers

	mu      sync.Mutex
	closed  context.Context
	close   context.CancelFunc
	running sync.WaitGroup
}

// New returns an engine. It listens to any peers, and starts nothing else.
func New(cfg Config) *Engine {
	e := &Engine{Config: cfg}
	e.closed, e.close = context.WithCancel(context.Background())
	if cfg.Peers != nil {
		e.name = rand.Text()[:10]
		context.AfterFunc(e.closed, cfg.Peers.Listen(e.hear))
	}
	return e
}

// Close stops every driver and waits for them. Their turns stay resumable.
func (e *Engine) Close() {
	e.mu.Lock()
	e.close()
	e.mu.Unlock()
	e.running.Wait()
}

// enter ties some work to the engine's life. The caller calls leave when done.
func (e *Engine) enter(ctx context.Context) (_ context.Context, leave func(), err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed.Err() != nil {
		return nil, nil, ErrClosed
	}
	e.running.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(e.closed, func() { cancel(ErrClosed) })
	return ctx, func() { detach(); cancel(nil); e.running.Done() }, nil
}

// Submit stores an input and wakes the session's driver.
func (e *Engine) Submit(ctx context.Context, id string, in core.Input) error {
	_, err := e.submit(ctx, id, &in)
	return err
}

func (e *Engine) submit(ctx context.Context, id string, in *core.Input) (head int64, err error) {
	if e.closed.Err() != nil {
		return 0, ErrClosed
	}
	if err := validate(*in); err != nil {
		return 0, err
	}
	if in.Key == "" {
		in.Key = rand.Text()[:16]
	}
	if head, err = e.Store.Submit(ctx, id, *in, e.Now()); err == nil {
		e.announce(signal{Session: id, Input: true})
	}
	return head, err
}

// Aside tells a session's watchers some news.
func (e *Engine) Aside(id, text string) {
	e.announce(signal{Session: id, After: anyHead, Delta: &core.Delta{Kind: core.DeltaAside, Text: text}})
}

// Drive does a session's work whenever there is some, until ctx ends.
func (e *Engine) Drive(ctx context.Context, id string) error {
	return e.drive(ctx, id, goal{reached: func(*session.State, session.Step) bool { return false }})
}

// Resume finishes a session's open turn and whatever waits in its inbox. The
// events begin with those of the newest turn, finished or not.
func (e *Engine) Resume(ctx context.Context, id string) iter.Seq2[core.Event, error] {
	return func(yield func(core.Event, error) bool) {
		after, err := e.Store.BeforeLastTurn(ctx, id)
		if err != nil {
			yield(core.Event{}, err)
			return
		}
		e.Work(ctx, id, after)(yield)
	}
}

// Work is Resume, with the events that follow the given entry.
func (e *Engine) Work(ctx context.Context, id string, after int64) iter.Seq2[core.Event, error] {
	return func(yield func(core.Event, error) bool) {
		e.driveAndFollow(ctx, id, after, yield, goal{reached: idle})
	}
}

// Follow is Work that leaves the driving to another.
func (e *Engine) Follow(ctx context.Context, id string, after int64) iter.Seq2[core.Event, error] {
	return func(yield func(core.Event, error) bool) {
		e.driveAndFollow(ctx, id, after, yield, goal{reached: idle, byOthers: true})
	}
}

func idle(s *session.State, next session.Step) bool {
	_, waits := next.(session.Wait)
	return waits && s.Turn == nil
}

// Run submits a message and yields the events from that message to its turn's End.
func (e *Engine) Run(ctx context.Context, id string, in core.Input) iter.Seq2[core.Event, error] {
	return func(yield func(core.Event, error) bool) {
		in := in
		if _, ok := in.Op.(core.Say); !ok {
			yield(core.Event{}, errors.New("only a Say begins a turn; use Submit for other inputs"))
			return
		}
		after, err := e.submit(ctx, id, &in)
		if err != nil {
			yield(core.Event{}, err)
			return
		}
		ours := false
		e.driveAndFollow(ctx, id, after, func(ev core.Event, err error) bool {
			var body core.Body
			if ev.Entry != nil {
				body = ev.Entry.Body
			}
			if m, ok := body.(core.Message); ok && m.Key == in.Key {
				ours = true
			}
			if !ours && err == nil {
				return true
			}
			_, ended := body.(core.End)
			return yield(ev, err) && !ended
		}, goal{reached: func(s *session.State, _ session.Step) bool { return s.Answered(in.Key) }})
	}
}
