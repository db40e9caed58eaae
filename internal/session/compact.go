package session

import (
	"maps"
	"slices"

	"github.com/talaria/talaria/core"
)

const (
	maxOverflows = 4
	maxUseless   = 2
	// leastRoom is what a conversation gets beside the prompt, whatever the threshold.
	leastRoom        = 6000
	maxSummaryTokens = 4000
)

// Compression is that section of the settings.
type Compression struct {
	Enabled bool `yaml:"enabled"`
	// Threshold is a share of the window, and TargetRatio the tail's share of that.
	Threshold    float64 `yaml:"threshold" min:"0.01" max:"1"`
	TargetRatio  float64 `yaml:"target_ratio" max:"1"`
	ProtectLast  int     `yaml:"protect_last_n"`
	ProtectFirst int     `yaml:"protect_first_n"`
	MaxMessages  int     `yaml:"hygiene_hard_message_limit"`
}

// DefaultCompression returns the defaults.
func DefaultCompression() Compression {
	return Compression{Enabled: true, Threshold: 0.5, TargetRatio: 0.2, ProtectLast: 20, ProtectFirst: 3, MaxMessages: 5000}
}

// Cut is a compaction that has been planned. If it has a checkpoint, that still
// lacks its texts.
type Cut struct {
	core.Compaction
	// Middle is what leaves the view. The checkpoint has the earlier summary.
	Middle []core.Message
	// Budget is how many bytes the summary may take.
	Budget int
	// Focus and Asked come from the user.
	Focus string
	Asked bool
	// Shortened says that even the newest messages did not fit whole.
	Shortened bool
}

// sizes are in estimated tokens, and leave out the prompt.
type sizes struct {
	room int // where compaction begins
	hard int // the most that can be sent
	tail int
}

func (s *State) sizes(o Compression, window int) sizes {
	whole := float64(window) / s.scale
	hard := int(whole*0.85) - s.fixed
	room := max(min(max(int(whole*o.Threshold)-s.fixed, leastRoom), hard), 0)
	return sizes{room, hard, int(whole * o.Threshold * o.TargetRatio)}
}

// Due plans the compaction that must come before the next request, if any.
func (s *State) Due(o Compression, window int) *Cut {
	z := s.sizes(o, window)
	// What would not shrink last time must grow before another try.
	settled := int(float64(s.settled)/s.scale) - s.fixed
	crowded := o.MaxMessages > 0 && len(s.messages) > max(o.MaxMessages, 2*(o.ProtectFirst+o.ProtectLast+2))
	over := s.size > max(z.room, min(settled+z.room/4, z.hard))
	if !o.Enabled || s.Turn.useless >= maxUseless || !over && !crowded {
		return nil
	}
	if crowded {
		z.tail = 0
	}
	return s.cut(o, z, s.tailStart(o.ProtectLast, z), crowded)
}

// Refused plans the compaction that follows a provider's refusal, unless too many
// have. Whatever the window was thought to be, the request was too much.
func (s *State) Refused(o Compression, window int, forBytes bool) *Cut {
	if !o.Enabled || s.Turn.overflows >= maxOverflows {
		return nil
	}
	cut := s.blanking()
	if !forBytes || cut == nil {
		z := s.sizes(o, window)
		z.room, z.hard = min(z.room, s.size/2), min(z.hard, s.size*2/3)
		cut = s.cut(o, z, s.tailStart(o.ProtectLast, z), false)
	}
	cut.Forced = true
	return cut
}

// Asked plans the compaction that the user asked for.
func (s *State) Asked(o Compression, window int, op core.Compact) *Cut {
	z := s.sizes(o, window)
	start := s.tailStart(0, sizes{})
	for i := len(s.messages) - 1; i >= s.head && op.Spare > 0; i-- {
		if start = i; s.messages[i].Key != "" {
			op.Spare--
		}
	}
	cut := s.cut(o, z, start, true)
	cut.Focus, cut.Asked = op.Focus, true
	return cut
}

// blanking drops the images of all but the newest message that has any, or else those too.
func (s *State) blanking() *Cut {
	var seqs []int64
	for _, m := range s.messages {
		if slices.ContainsFunc(m.Parts, func(p core.Part) bool { return p.Image != nil }) {
			seqs = append(seqs, m.Seq)
		}
		for _, r := range m.Results {
			if r.Images != nil {
				seqs = append(seqs, r.Seq)
			}
		}
	}
	if seqs == nil {
		return nil
	}
	newest := slices.Max(seqs)
	if len(seqs) == 1 {
		newest++
	}
	return &Cut{Compaction: core.Compaction{Blanked: newest}}
}

// tailStart finds the oldest message that stays as it is. It is never a result,
// and the newest step always stays.
func (s *State) tailStart(least int, z sizes) int {
	start, size := len(s.messages), 0
	for i := start - 1; i >= s.head; i-- {
		if size += s.messages[i].Tokens(); s.messages[i].Role == core.RoleTool {
			continue
		}
		if start < len(s.messages) && (size > z.room*2/5 || size > z.tail && len(s.messages)-start >= least) {
			break
		}
		start = i
	}
	return start
}

// cut clears the output before the tail, and if that is not enough plans a summary.
func (s *State) cut(o Compression, z sizes, tail int, summarise bool) *Cut {
	cut := &Cut{Compaction: core.Compaction{Cleared: s.seqAt(tail)}, Budget: 3 * min(max(z.room/6, 300), maxSummaryTokens)}
	cleared := s.compacted(cut.Compaction)
	if !summarise && cleared.size <= z.room*3/5 {
		return cut
	}
	opening := cleared.opening(min(o.ProtectFirst, tail), z.room/8)
	c := &core.Checkpoint{Opening: opening, Summary: s.checkpoint.Summary, Digest: s.checkpoint.Digest, Dir: s.Dir, States: maps.Clone(s.toolState)}
	tail = cut.keep(c, s, cleared.messages, tail, z.hard-tokens(opening)-cut.Budget/3)

	// The summary is made from the output as it was, not as it is about to be cleared.
	leaving := slices.Concat(s.checkpoint.Opening, s.checkpoint.Kept, s.messages[s.head:max(tail, s.head)])
	cut.Middle = slices.DeleteFunc(leaving, func(m core.Message) bool {
		return slices.ContainsFunc(slices.Concat(c.Opening, c.Kept), func(stays core.Message) bool { return stays.Seq == m.Seq })
	})
	if len(cut.Middle) > 0 || cut.Shortened {
		cut.Checkpoint = c
	}
	return cut
}

// keep fills in what stays after the summary, within room, and returns where the
// tail then starts. The request is the last to be touched.
func (cut *Cut) keep(c *core.Checkpoint, s *State, messages []core.Message, tail, room int) int {
	requests := func(before int64) (kept []core.Message) {
		for _, m := range s.requests {
			if m.Seq < before && !slices.ContainsFunc(c.Opening, func(open core.Message) bool { return open.Seq == m.Seq }) {
				kept = append(kept, thinned(m, core.Compaction{}))
			}
		}
		return kept
	}
	c.Keep = s.seqAt(tail)
	if c.Kept = requests(c.Keep); tokens(c.Kept)+tokens(messages[tail:]) <= room {
		return tail
	}
	c.Keep = s.Head + 1
	c.Kept = slices.Concat(c.Kept, messages[tail:])
	if cut.Shortened = shorten(c.Kept, room, core.RoleTool); tokens(c.Kept) > room && tail < len(messages) && tokens(messages[tail:tail+1]) > room/2 {
		c.Kept = requests(c.Keep) // the call itself is too long
	}
	cut.Shortened = shorten(c.Kept, room, core.RoleUser) || cut.Shortened
	return len(messages)
}

// opening returns up to count of the first messages, in whole steps and within room.
func (v *view) opening(count, room int) []core.Message {
	first := v.messages
	if v.head > 0 {
		first = first[:len(v.checkpoint.Opening)]
	}
	n := min(count, len(first))
	for n > 0 && (tokens(first[:n]) > room || n < len(first) && first[n].Role == core.RoleTool) {
		n--
	}
	return slices.Clone(first[:n])
}

func (s *State) seqAt(i int) int64 {
	if i < len(s.messages) {
		return s.messages[i].Seq
	}
	return s.Head + 1
}

// Measure completes a compaction with its sizes. One that would free next to
// nothing is emptied, unless the user asked for it: it would only cost the cache.
func (s *State) Measure(cut *Cut) (c core.Compaction, helps bool) {
	c = cut.Compaction
	after := s.compacted(c)
	c.Before, c.After = s.Tokens(), after.Tokens()
	if helps = !useless(c) || cut.Asked && c.Checkpoint != nil; !helps {
		c = core.Compaction{Before: c.Before, After: c.Before}
	}
	return c, helps
}

// GivesUp reports whether one more useless compaction is the last of this turn.
func (s *State) GivesUp() bool { return s.Turn != nil && s.Turn.useless == maxUseless-1 }

func useless(c core.Compaction) bool { return c.Before-c.After <= c.Before/100 && c.Blanked == 0 }
