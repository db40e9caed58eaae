package remote

import (
	"bufio"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/talaria/talaria/internal/testkit"
)

func FuzzMessagesAmongOutput(f *testing.F) {
	const mark = "\x1eMARK "
	f.Add("text\x1e\x1eMAR\x1e")
	f.Fuzz(func(t *testing.T, output string) {
		if strings.Contains(output, mark) {
			t.Skip()
		}
		l := &link{mark: []byte(mark), out: bufio.NewReader(iotest.OneByteReader(strings.NewReader(output + mark + "exit 1\nlate")))}
		var got strings.Builder
		verb, rest, err := l.next(&got)
		testkit.OK(t, err)
		testkit.Equal(t, []string{got.String(), verb, rest}, []string{output, "exit", "1"})
	})
}

// FuzzAnswers checks that nothing the far side says can crash or hang us.
func FuzzAnswers(f *testing.F) {
	f.Add([]byte("41ed 0 0 ./a//\n81a4 1 2 ./a/b c//\n81a4 1 2 /a//\n81a4"))
	f.Add([]byte("export A='1'\n\x00/tmp\x00declare -x A=\"2\"\n"))
	f.Fuzz(func(t *testing.T, answer []byte) {
		parseState(string(answer))
		unpack(answer, func(string, []byte) {})
		for _, info := range parseListing(answer) {
			testkit.Lacks(t, "/"+info.path+"/", "//", "/../")
		}
	})
}
