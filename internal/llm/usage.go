package llm

import (
	"cmp"

	"github.com/talaria/talaria/core"
)

// OpenAIUsage is token counts under every name that compatible servers give them.
type OpenAIUsage struct {
	Total             int          `json:"total_tokens"`
	Cost              float64      `json:"cost"`
	Prompt            int          `json:"prompt_tokens"`
	Input             int          `json:"input_tokens"`
	Completion        int          `json:"completion_tokens"`
	Output            int          `json:"output_tokens"`
	CacheHit          int          `json:"prompt_cache_hit_tokens"`
	Cached            int          `json:"cached_tokens"`
	PromptDetails     usageDetails `json:"prompt_tokens_details"`
	InputDetails      usageDetails `json:"input_tokens_details"`
	CompletionDetails usageDetails `json:"completion_tokens_details"`
	OutputDetails     usageDetails `json:"output_tokens_details"`
}

type usageDetails struct {
	Cached     int `json:"cached_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
	Reasoning  int `json:"reasoning_tokens"`
}

// Over returns these counts, and the old ones where these are absent. They are
// running totals, and never to be added up.
func (u *OpenAIUsage) Over(old core.Usage) core.Usage {
	if u == nil {
		return old
	}
	usage := core.Usage{
		Cost:       max(u.Cost, old.Cost),
		Input:      cmp.Or(u.Prompt, u.Input, old.Input),
		CacheRead:  cmp.Or(u.PromptDetails.Cached, u.InputDetails.Cached, u.CacheHit, u.Cached, old.CacheRead),
		CacheWrite: cmp.Or(u.PromptDetails.CacheWrite, u.InputDetails.CacheWrite, old.CacheWrite),
		Output:     cmp.Or(u.Completion, u.Output, old.Output),
		Reasoning:  cmp.Or(u.CompletionDetails.Reasoning, u.OutputDetails.Reasoning, old.Reasoning),
	}
	if u.Total > usage.Input+usage.Output && usage.Input > 0 {
		usage.Output = u.Total - usage.Input // Gemini and xAI leave reasoning out of the completion
	}
	return usage
}
