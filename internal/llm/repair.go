package llm

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/talaria/talaria/core"
)

const maxRepairs = 5

// Quirks is how a server departs from its format. The provider table has the
// known ones, and [Repairs] learns others from refusals.
type Quirks struct {
	// Omit names fields that it refuses.
	Omit []string `json:"omit,omitempty"`
	// Unversioned says that the base URL is whole, with no /v1 to add.
	Unversioned bool `json:"unversioned,omitempty"`
	// OutputLimit is the most output that it lets a request ask for.
	OutputLimit int `json:"output_limit,omitempty"`
	// CompletionTokens calls the cap max_completion_tokens.
	CompletionTokens bool `json:"completion_tokens,omitempty"`
	// PadReasoning wants reasoning_content on every assistant message.
	PadReasoning bool `json:"pad_reasoning,omitempty"`
	// ShortIDs wants call ids of nine letters and digits.
	ShortIDs bool `json:"short_ids,omitempty"`
	// SignedCalls wants a thought signature on calls, even those of other models.
	SignedCalls bool `json:"signed_calls,omitempty"`
	// ReasoningIDs wants reasoning items back with their ids.
	ReasoningIDs bool `json:"reasoning_ids,omitempty"`
	// ThinkingBudget takes a number of tokens, not an effort.
	ThinkingBudget bool `json:"thinking_budget,omitempty"`

	// The rest are not saved: they can change at any time, or are never learned.

	NoImages bool `json:"-"`
	// Unsigned sends no opaque data.
	Unsigned bool `json:"-"`
	// AlsoBearer wants the key as a bearer token too.
	AlsoBearer bool `json:"-"`
	// ToolNamespace wants tools grouped in a namespace.
	ToolNamespace bool `json:"-"`
	// Dialect is how chat requests ask for reasoning: "openrouter", "thinking",
	// "enable_thinking", or "" for reasoning_effort.
	Dialect string `json:"-"`
}

// Omits reports whether the server refuses a field.
func (q Quirks) Omits(field string) bool { return slices.Contains(q.Omit, field) }

// OutputCap returns the cap to send, or 0 for none.
func (e Endpoint) OutputCap(fallback int) int {
	limit := cmp.Or(e.MaxTokens, fallback, e.OutputLimit)
	return min(limit, cmp.Or(e.OutputLimit, limit))
}

// Repairs mends requests that a server refuses, and remembers what worked.
type Repairs struct {
	// Save is told of quirks that led to a reply.
	Save func(Quirks)

	mu      sync.Mutex
	learned *Quirks
}

// Wrap returns the repairing Call.
func (r *Repairs) Wrap(call Call) Call {
	return func(ctx context.Context, ep Endpoint, req core.Request, emit func(core.Delta)) (core.Message, error) {
		r.mu.Lock()
		ep.Quirks = *cmp.Or(r.learned, &ep.Quirks)
		r.mu.Unlock()
		var first error
		for attempt := 0; ; attempt++ {
			reply, err := call(ctx, ep, req, emit)
			failure, _ := errors.AsType[*Error](err)
			if err == nil && attempt > 0 {
				reply.Unsigned = ep.Unsigned
				r.learn(ep.Quirks)
			}
			if failure == nil || attempt == maxRepairs {
				return reply, err
			}
			before := ep
			told := mend(&ep, failure)
			if reflect.DeepEqual(before.Quirks, ep.Quirks) && before.MaxTokens == ep.MaxTokens {
				if failure.Cause == UnknownModel {
					return reply, cmp.Or(first, err) // the likelier address has the better explanation
				}
				return reply, err
			}
			if failure.Cause == UnknownModel {
				first = err
			}
			emit(Notice(told))
		}
	}
}

func (r *Repairs) learn(q Quirks) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q.Unsigned = false // that is one session's trouble, and its log records it
	if r.learned = &q; r.Save != nil {
		r.Save(q)
	}
}

const (
	opaqueRefused = `invalid.{0,12}signature.{0,12}thinking|thinking.{0,40}signature|signature.{0,40}thinking|invalid thought signature|` +
		`invalid_encrypted_content|content.{0,80}could not be verified|could not decrypt|thinking.{0,80}cannot be modified`
	imagesRefused = `image_url is only supported|support image|image input is not supported|not a multimodal model|` +
		`unknown variant .image_url|invalid_(base64_)?image|could not process image|image_(too|parse|file)`
)

var (
	refusesOpaque = pattern(opaqueRefused + `|could not be verified`)
	refusesImages = pattern(imagesRefused)
	wantsPadding  = pattern(`reasoning_content.{0,60}(passed back|is missing)|missing.{0,3}reasoning_content`)
	wantsShortIDs = pattern(`tool call id.{0,120}length of 9`)
	wantsIDs      = pattern(`(missing|required).{0,40}input\[\d+\]\.id`)
	affordable    = pattern(`can only afford (\d+)`)
	outputLimit   = pattern(`(?:> |at most |less than or equal to .?|max_tokens is \[1, |max_tokens should be \[1, )(\d+)`)
	refusesCap    = pattern(`max_(completion_|output_)?tokens`)
	word          = pattern(`[a-z_]+`)
)

// dispensable are the fields that a request can do without.
var dispensable = []string{
	"temperature", "stream_options", "reasoning_content", "reasoning_details", "extra_content", "reasoning_effort", "enable_thinking",
	"prompt_cache_key", "cache_control", "output_config", "phase", "display", "summary", "include", "thinking", "reasoning", "tool_choice",
}

// alsoCalled maps the words of some refusals to the field that they mean.
var alsoCalled = map[string][]string{
	"encrypted": {"include"}, "effort": {"output_config", "reasoning", "reasoning_effort"},
	"summaries": {"summary"}, "thinking": {"reasoning_effort"}, "reasoning": {"reasoning_effort"},
}

// mend changes the endpoint as the failure asks, if it can. It returns what the
// user should be told, which is nothing for a change that does not affect them.
func mend(ep *Endpoint, failure *Error) (notice string) {
	text := failure.body
	switch {
	case failure.Cause == UnknownModel:
		ep.Unversioned = ep.Unversioned || !hasVersion(ep.BaseURL)
	case failure.Cause != Refused:
	case strings.Contains(text, "missing a thought_signature"):
		ep.SignedCalls = true
	case refusesOpaque().MatchString(text):
		ep.Unsigned = true
	case refusesImages().MatchString(text):
		ep.NoImages = true
		return ep.Name() + " refused an image; going on without images"
	case wantsPadding().MatchString(text):
		ep.PadReasoning = true
	case wantsShortIDs().MatchString(text):
		ep.ShortIDs = true
	case wantsIDs().MatchString(text):
		ep.ReasoningIDs = true
	case affordable().MatchString(text):
		if ep.MaxTokens = number(affordable().FindStringSubmatch(text)); failure.endpoint.MaxTokens == ep.MaxTokens {
			failure.Cause = Quota
		}
		return "the credit is nearly spent; asking for a shorter reply"
	case strings.Contains(text, "adaptive") && !strings.Contains(text, "temperature"):
		ep.ThinkingBudget = !strings.Contains(text, "type.enabled")
	case refusesCap().MatchString(text):
		mendCap(ep, failure)
	default:
		omitNamed(ep, failure)
	}
	return ""
}

func mendCap(ep *Endpoint, failure *Error) {
	sent := func(field string) bool { return failure.sent(field) && strings.Contains(failure.body, field) }
	switch limit := number(outputLimit().FindStringSubmatch(failure.body)); {
	case limit > 0:
		ep.OutputLimit = limit
	case strings.Contains(failure.body, "maximum allowed number of output tokens"):
		ep.OutputLimit = max(ep.OutputCap(16_384)/2, 1024)
	case sent("max_tokens") && strings.Contains(failure.body, "max_completion_tokens"):
		ep.CompletionTokens = true
	case sent("max_completion_tokens") && !ep.Omits("max_tokens"):
		ep.CompletionTokens = false
	case sent("max_tokens"):
		ep.CompletionTokens, ep.Omit = true, append(slices.Clip(ep.Omit), "max_tokens")
	case sent("max_completion_tokens"), sent("max_output_tokens"):
		ep.Omit = append(slices.Clip(ep.Omit), "max_completion_tokens", "max_output_tokens")
	}
}

// omitNamed drops the first dispensable field that was sent and that the refusal names.
func omitNamed(ep *Endpoint, failure *Error) {
	var named []string
	for _, w := range word().FindAllString(strings.ToLower(failure.Message), -1) {
		named = append(append(named, w), alsoCalled[w]...)
	}
	for _, field := range dispensable {
		if slices.Contains(named, field) && failure.sent(field) && !ep.Omits(field) {
			ep.Omit = append(slices.Clip(ep.Omit), field)
			return
		}
	}
}

func number(match []string) (n int) {
	if match != nil {
		n, _ = strconv.Atoi(match[1])
	}
	return n
}
