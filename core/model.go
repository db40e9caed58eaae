package core

import "context"

// Model produces the next assistant message. Retries and fallbacks are Models
// that wrap Models.
type Model interface {
	// Generate returns a whole message or an error, never part of a message. It
	// may call emit, which is never nil, until it returns. It must not change
	// req, must return soon after ctx ends, and may be called concurrently.
	Generate(ctx context.Context, req Request, emit func(Delta)) (Message, error)
}

// ModelFunc makes a function a [Model].
type ModelFunc func(ctx context.Context, req Request, emit func(Delta)) (Message, error)

// Generate calls f.
func (f ModelFunc) Generate(ctx context.Context, req Request, emit func(Delta)) (Message, error) {
	return f(ctx, req, emit)
}

// Request is a conversation so far. Within a session, each request extends the
// one before it, until a [Compaction] or a [Rewind].
type Request struct {
	Session  string
	System   string
	Tools    []ToolSpec
	Messages []Message
	// TextOnly forbids calls. The tools stay listed, to keep the cached prefix.
	TextOnly bool
}
