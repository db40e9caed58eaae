package llmtest

import (
	"bytes"
	"fmt"
)

// Extends checks that each request begins with all of the one before, byte for
// byte. It overlooks only the brackets that closed the earlier history, what
// followed them, and Anthropic's cache markers, which have to move.
func Extends(requests []Request) error {
	unmarked := func(r Request) []byte {
		return bytes.ReplaceAll(r.Body, []byte(`,"cache_control":{"type":"ephemeral"}`), nil)
	}
	for i := 1; i < len(requests); i++ {
		before, after := unmarked(requests[i-1]), unmarked(requests[i])
		before = before[:bytes.LastIndexByte(before, ']')]
		if !bytes.HasPrefix(after, before) {
			at := 0
			for at < len(after) && before[at] == after[at] {
				at++
			}
			return fmt.Errorf("request %d differs from the one before at byte %d: %.80q, not %.80q", i+1, at, after[at:], before[at:])
		}
	}
	return nil
}
