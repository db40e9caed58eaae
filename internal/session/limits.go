package session

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/talaria/talaria/core"
)

const (
	warnAtRepeat    = 3
	stopAtRepeat    = 5
	warnAtStepsLeft = 5

	maxResultBytes = 50_000
	minResultBytes = 1_000

	summarise = " Call no more tools. Tell the user what is done, what is not, and what to do next."
)

type signature [sha256.Size]byte

// repeats counts each pair of call and result since the last new pair. Running
// the same failing test after each new edit is therefore no loop, and going
// round a cycle of calls is one.
type repeats struct {
	seen   map[signature]bool
	counts map[signature]int
	worst  int
}

func (r *repeats) add(call core.Call, result core.Result) {
	sig := sign(call, result)
	if r.seen == nil {
		r.seen = map[signature]bool{}
	}
	if !r.seen[sig] {
		r.seen[sig], r.counts, r.worst = true, map[signature]int{}, 0
	}
	r.counts[sig]++
	r.worst = max(r.worst, r.counts[sig])
}

func sign(call core.Call, result core.Result) signature {
	args := []byte(call.Args)
	var parsed any
	if json.Unmarshal(args, &parsed) == nil {
		args, _ = json.Marshal(parsed) // spacing and key order make no new call
	}
	h := sha256.New()
	fmt.Fprintf(h, "%s\x00%s\x00%s", call.Name, args, result.Text)
	for _, image := range result.Images {
		h.Write(image.Data)
	}
	return signature(h.Sum(nil))
}

// limit returns the request for a closing summary, once the turn has to stop.
func (t *Turn) limit(maxSteps int) (core.Nudge, bool) {
	switch {
	case t.ending != "":
	case t.repeats.worst >= stopAtRepeat:
		return core.Nudge{Ends: core.EndLoop, Text: "You keep repeating a call with the same result, so this turn ends here." + summarise}, true
	case t.steps >= maxSteps:
		return core.Nudge{Ends: core.EndMaxSteps, Text: "This turn has used all its steps." + summarise}, true
	}
	return core.Nudge{}, false
}

// Warnings are the notes that go with a result which is about to be committed.
func (t *Turn) Warnings(call core.Call, result core.Result, maxSteps int) []string {
	var notes []string
	if n := t.repeats.counts[sign(call, result)] + 1; n >= warnAtRepeat {
		notes = append(notes, fmt.Sprintf("This call has now given the same result %d times. Try something else, or say what blocks you.", n))
	}
	if maxSteps-t.steps == warnAtStepsLeft && len(t.unfinished()) == 1 {
		notes = append(notes, fmt.Sprintf("%d steps are left in this turn. Finish what matters most.", warnAtStepsLeft))
	}
	return notes
}

// ResultBudget is how many bytes each result of the newest reply may take. At
// three to four bytes a token, one result fills about a seventh of the window
// and all of them together twice that.
func (t *Turn) ResultBudget(window int) int {
	return min(max(window/max(len(t.calls), 2), minResultBytes), maxResultBytes)
}
