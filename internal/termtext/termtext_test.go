package termtext

import (
	"strings"
	"testing"
)

func FuzzSafe(f *testing.F) {
	f.Add("\x1b]52;c;x\x07a\x1b[2J\u009b\x1b\x1b[[m\r\x9b")
	f.Fuzz(func(t *testing.T, text string) {
		if safe := Safe(text); strings.ContainsAny(safe, "\x1b\x07\r\b\u009b\u009d") || Safe(safe) != safe {
			t.Errorf("%q gave %q", text, safe)
		}
	})
}
