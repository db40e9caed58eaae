package llm

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
)

// Recovery is what an error calls for. A wrapper that cannot provide it passes
// the error on, and the next model is the last resort of the first four.
type Recovery int

// The recoveries.
const (
	Wait Recovery = iota
	NextKey
	Repair
	NextModel
	Compact
	GiveUp
)

// Cause is the kind of an [Error].
type Cause int

// The causes.
const (
	Transient Cause = iota
	Unreachable
	RateLimit
	Quota
	BadKey
	Refused // some part of the request
	UnknownModel
	NoTools
	Overflow
	TooLarge // in bytes
	Policy
)

var causes = map[Cause]struct {
	recovery Recovery
	advice   string
}{
	Transient:    {Wait, "Try again later, or add another model with: talaria fallback add"},
	Unreachable:  {Wait, "Check that the server is running, and model.base_url and your network."},
	RateLimit:    {Wait, "The provider is limiting requests. Try again later, or add a key with: talaria auth add"},
	Quota:        {NextKey, "The quota or credit is spent. Top it up, add a key (talaria auth add) or add a model (talaria fallback add)."},
	BadKey:       {NextKey, "Check the key."},
	Refused:      {Repair, "The server refused the request. Check model.api_mode, or try another model with -m."},
	UnknownModel: {NextModel, "Check the model's name (-m, or model.default), and model.base_url."},
	NoTools:      {NextModel, "This model or server cannot call tools. Choose another with -m, or run with: -t none"},
	Overflow:     {Compact, "The conversation does not fit the model's window. Try /compress or /new, or use a larger model."},
	TooLarge:     {Compact, "The request is too large for the server. Try /compress or /new, or send fewer images."},
	Policy:       {GiveUp, "The provider's rules forbid this request. Rephrase it."},
}

// Recovery says what the error calls for.
func (e *Error) Recovery() Recovery { return causes[e.Cause].recovery }

// Is tells the engine which errors call for compaction.
func (e *Error) Is(target error) bool {
	return target == core.ErrOverflow && e.Cause == Overflow || target == core.ErrTooLarge && e.Cause == TooLarge
}

// RecoveryOf is [Error.Recovery] for any error. It gives up on those of other kinds.
func RecoveryOf(err error) Recovery {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Recovery()
	}
	return GiveUp
}

// signs are read in order, before the status, because servers give almost any
// status to almost any cause.
var signs = []struct {
	cause    Cause
	statuses []int // nil for any
	text     func() *regexp.Regexp
}{
	{Refused, nil, pattern(`can only afford [1-9]\d{3}|` + opaqueRefused + `|` + imagesRefused)},
	{Transient, nil, pattern(`overloaded|tool_use_failed|failed to call a function|no instances available`)},
	{Quota, []int{429}, pattern(`per-?day|per day`)},
	{RateLimit, []int{0, 429}, pattern(`too many tokens|per-?min|per min|rate_limit_exceeded`)},
	{RateLimit, nil, pattern(`too many tokens, please wait|throttlingexception`)},
	{Quota, nil, pattern(`insufficient[_ ](quota|balance|credit|funds)|usage[_ ]limit|credit balance is too low|exceeded your current quota|key limit exceeded|spending limit`)},
	{BadKey, []int{0, 400}, pattern(`api key not valid|api_key_invalid|(invalid|incorrect)[_ ]api[_ ]key`)},
	{Overflow, []int{0, 400, 413, 422, 500}, pattern(strings.Join([]string{
		`(prompt|input) is too long`, `exceeds the context window`, `input token count.*exceeds the maximum`, `maximum prompt length is`,
		`reduce the length of the messages`, `maximum context length`, `prompt token count of`, `exceeds the available context size`,
		`greater than the context length`, `context window exceeds limit`, `exceeded model token limit`, `model_context_window_exceeded`,
		`max_model_len`, `context_length_exceeded`, `context size has been exceeded`, `exceed context limit`, `range of input length should be`,
	}, "|"))},
	{NoTools, nil, pattern(`does not support tools|support tool use|enable-auto-tool-choice|tools param requires`)},
	{UnknownModel, []int{0, 400, 403, 422}, pattern(`model_not_found|model_not_supported|not a valid model|invalid[_ ]model|unknown model|model not (exist|found)|model identifier is invalid`)},
	{Policy, []int{0, 400, 403}, pattern(`content[_ ](policy|filter|management policy)|_policy|usage policy|was flagged|data_residency`)},
}

func classify(e *Error) Cause {
	for _, sign := range signs {
		if (sign.statuses == nil || slices.Contains(sign.statuses, e.Status)) && sign.text().MatchString(e.body) {
			return sign.cause
		}
	}
	switch e.Status {
	case 0, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, 498, 499:
		return Transient
	case http.StatusUnauthorized, http.StatusForbidden:
		return BadKey
	case http.StatusPaymentRequired:
		return Quota
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone:
		return UnknownModel
	case http.StatusTooManyRequests:
		return RateLimit
	}
	switch bodiless := strings.TrimSpace(e.body) == ""; {
	case e.Status >= 500:
		return Transient
	case bodiless && (e.Status == http.StatusBadRequest || e.Status == http.StatusRequestEntityTooLarge):
		return Overflow // as Cerebras reports it
	case e.Status == http.StatusRequestEntityTooLarge:
		return TooLarge
	}
	return Refused
}
