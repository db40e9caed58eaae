package post

import (
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestAFileTooManyIsNamedInTheText(t *testing.T) {
	c := Compose(strings.Repeat("MEDIA:a.txt ", maxParcels)+"MEDIA:last.txt", func(string) ([]byte, error) { return []byte("a"), nil })
	testkit.Equal(t, len(c.Files), maxParcels)
	testkit.Equal(t, c.Text, "(last.txt was not sent: a message takes 20 files)")
}
