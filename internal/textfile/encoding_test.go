package textfile

import (
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func FuzzDecodeThenEncodeGivesTheSameBytes(f *testing.F) {
	for _, seed := range []string{"plain", "\xef\xbb\xbfé", "caf\xe9 \x81\x80", "é and a stray \xff", "\xff\xfea\x00", "\xfe\xff\xd8\x00", "\xff\xfea"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, encoding := Decode(data)
		again, err := encoding.Encode(text)
		testkit.OK(t, err)
		testkit.Equal(t, string(again), string(data))
	})
}
