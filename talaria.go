// Package talaria runs a persistent agent inside your program. It is the same
// runtime that the talaria command uses, and can share a home with it.
//
// Open a [Runtime], create a session, and range over the events of [Runtime.Run].
// Every step is on disk before the next begins, so after a crash
// [Runtime.Resume] carries on where the turn stopped.
package talaria

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/hooks"
	"github.com/talaria/talaria/internal/mcp"
	"github.com/talaria/talaria/internal/memory"
	"github.com/talaria/talaria/internal/plugins"
	"github.com/talaria/talaria/internal/policy"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/provider"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/tools"
	"github.com/talaria/talaria/internal/tools/browser"
	"github.com/talaria/talaria/internal/tools/media"
	"github.com/talaria/talaria/internal/tools/shell"
	"github.com/talaria/talaria/internal/tools/web"
)

// Errors to test for with [errors.Is].
var (
	ErrClosed    = engine.ErrClosed
	ErrNoSession = store.ErrNoSession
	ErrNoToolset = errors.New("unknown toolset")
)

// Options configures a [Runtime]. With the zero value it behaves as the talaria
// command does. A field that is set beats the settings.
type Options struct {
	// Home holds the settings and the database. The default is $TALARIA_HOME, or
	// else ~/.talaria.
	Home string
	// Profile chooses a home of its own below that one. With neither field set it is
	// $TALARIA_PROFILE, or else the one of "talaria profile use". To serve several,
	// open a Runtime for each.
	Profile string

	// Provider and ModelName choose a model, as --provider and -m do.
	Provider  string
	ModelName string
	// Model is your own model, to be used instead of any provider's. ModelName
	// then only labels it.
	Model core.Model
	// ContextWindow is the model's window in tokens.
	ContextWindow int
	// MaxTurns limits the model calls in one turn.
	MaxTurns int

	// Patience is the least time that a question waits for its answer.
	Patience time.Duration
	// Chats offers send_message even if this home has no bot of its own.
	Chats bool

	// Tools join the built-in ones, as the toolset "custom".
	Tools []core.Tool
	// SafeMode leaves out every plugin and MCP server.
	SafeMode bool
	// AcceptHooks runs the hooks of the settings that the user has not yet agreed to.
	AcceptHooks bool
	// Gate judges each call beside the built-in gate. The stricter verdict wins.
	Gate core.Gate
	// Yolo allows what a gate would ask about. What a gate denies stays denied, and the sandbox stays as it is.
	Yolo bool

	// BeforeCompaction is shown the messages that a summary is about to replace, so
	// that it can save what matters. The turn waits for it.
	BeforeCompaction func(ctx context.Context, session string, leaving []core.Message)
}

// Runtime runs sessions. It is safe for concurrent use, and any number of
// runtimes, in any number of processes, can share one home.
type Runtime struct {
	opts     Options
	settings *settings.Settings
	store    *store.Store
	engine   *engine.Engine
	models   *provider.Resolver
	toolsets tools.Sets
	enabled  map[string]core.Tool
	mcp      *mcp.Pool
	others   otherAgents
	plugins  []plugins.Plugin
	hooks    hooks.Runner
	problems []string // with those
	web      *web.Web
	media    *media.Media
	browser  *browser.Browser
	shell    *shell.Shell
	policy   policy.Policy
	close    func() error
	chores   *chores
	memory   memory.Memory
	skills   skills.Library
	remote   externalMemory
	office   *post.Office
	opened   time.Time
	backlog  atomic.Int32 // how many reviews from before it has made
	// These are by session: whose model was switched through this runtime, whose
	// title has been asked for, and whose last summary failed.
	switched, entitled, failedSummaries sync.Map
	chosenToolsets                      sync.Map // by source, since the settings were read
	loans                               sync.Map // by session, from editors
	enclosed                            sync.Map // by workspace
	whereabouts                         sync.Map // by session, while it is driven in a cluster
	known                               secretFiles
	curated                             sync.Map // by the day of the year
}

// Open reads the settings and opens the database, creating the home if need be.
// It makes no network request.
func Open(ctx context.Context, opts Options) (*Runtime, error) {
	home, err := config.Home(opts.Home, opts.Profile)
	if err != nil {
		return nil, err
	}
	cfg, err := settings.Load(home)
	if err != nil {
		return nil, err
	}
	db, err := cfg.Store(ctx)
	if err != nil {
		return nil, err
	}
	r := &Runtime{opts: opts, settings: cfg, store: db, opened: time.Now()}
	closeParts, err := r.wire()
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	r.close = sync.OnceValue(func() error {
		r.engine.Close()
		r.chores.close()
		r.remote.client.CloseIdleConnections()
		r.models.Close()
		return errors.Join(closeParts(), db.Close())
	})
	return r, nil
}

// Close stops all work and ends every process that a tool started. Unfinished
// turns stay resumable. Closing again does nothing.
func (r *Runtime) Close() error { return r.close() }

// Home is the folder that holds the settings and the database.
func (r *Runtime) Home() string { return r.settings.Home }

// Now is the time in the user's zone.
func (r *Runtime) Now() time.Time { return r.settings.Now() }

// Warnings are things about this home that its user should know.
func (r *Runtime) Warnings() []string {
	bare := map[policy.Setting]string{policy.Bare: noSandbox}[r.policy.Setting()]
	return slices.DeleteFunc(slices.Concat(r.unknownToolsets(), r.problems, []string{r.store.Warning, r.remote.problem, bare}), func(s string) bool { return s == "" })
}

// Run submits a [core.Say] and drives the session until that message's turn has
// ended. It yields the events from the message to the turn's [core.End]; a
// [core.Outcome] gathers the answer from them. If another process is driving the
// session, Run waits its turn. An input whose key has been seen is not submitted
// again, and Run yields the events of the first.
//
// A failed turn is an End entry, not an error. An error is the last value, and
// means that Run could not go on. If ctx ends or the caller stops ranging, the
// turn is left resumable; to end it, submit a [core.Cancel].
func (r *Runtime) Run(ctx context.Context, session string, in core.Input) iter.Seq2[core.Event, error] {
	return r.adopted(ctx, session, r.engine.Run(ctx, session, r.maskInput(in)))
}

// Resume finishes a session's open turn and any messages that wait behind it. It
// first yields the entries that the newest turn already has, finished or not.
// Otherwise it behaves as [Runtime.Run] does.
func (r *Runtime) Resume(ctx context.Context, session string) iter.Seq2[core.Event, error] {
	return r.adopted(ctx, session, r.engine.Resume(ctx, session))
}

// Submit stores an input for whichever process drives the session, now or later.
// When it returns nil the input is on disk. It may be called while ranging over
// events, to answer a [core.Ask] for instance.
// A [core.Switch] to a model that cannot be resolved is refused.
func (r *Runtime) Submit(ctx context.Context, session string, in core.Input) error {
	switch op := in.Op.(type) {
	case core.Switch:
		var err error
		if in.Op, err = r.pin(ctx, session, op); err != nil {
			return err
		}
	case core.Goal:
		op.Text, op.Budget = r.mask(op.Text), cmp.Or(max(op.Budget, 0), r.settings.Goals.MaxTurns)
		in.Op = op
	}
	return r.engine.Submit(ctx, session, r.maskInput(in))
}

// Drive does a session's work whenever there is some, and blocks until ctx ends
// or the runtime closes. With Submit and Watch it makes a chat. While it runs, the
// runtime also does what can wait: titles, and the reviews that are due in this home.
func (r *Runtime) Drive(ctx context.Context, session string) error {
	if err := r.adopt(ctx, session); err != nil {
		return err
	}
	defer r.chores.attend(session)()
	defer r.observe("on_session_finalize", session, nil)
	defer func() { r.store.Hasten(session, reviewTask, time.Now()) }() // the session has ended
	r.catchUp()
	return r.engine.Drive(ctx, session)
}

// Watch yields a session's entries that come after the given Seq, and then its
// events as they happen, in any process. It drives nothing, and ends with an
// error when ctx does.
func (r *Runtime) Watch(ctx context.Context, session string, after int64) iter.Seq2[core.Event, error] {
	return r.engine.Watch(ctx, session, after)
}

// NewTool makes a tool whose arguments are the fields of the struct T. A field is
// required unless its json tag has omitempty. Its jsonschema tag describes it, and
// its enum tag lists its values, separated by commas. A call with wrong arguments
// is explained to the model and never reaches run.
//
// effects may be nil, for the zero [core.Effects]. NewTool panics if T cannot be
// described in JSON Schema.
func NewTool[T any](
	name, description string,
	effects func(core.Invocation, T) (core.Effects, error),
	run func(context.Context, core.Invocation, T) (core.Output, error),
) core.Tool {
	return tools.New(name, description, effects, run)
}
