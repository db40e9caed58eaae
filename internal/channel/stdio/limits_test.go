package stdio

import (
	"bytes"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/testkit"
)

func TestAVastLineIsNotOfTheProtocol(t *testing.T) {
	_, err := parse([]byte(`{"op": "log"}` + strings.Repeat(" ", channel.MaxPosted)))
	testkit.Fails(t, err, "limit of 1 MiB")
}

func TestALineTooLongForADownloadEndsTheReading(t *testing.T) {
	testkit.Fails(t, new(process).read(bytes.NewReader(make([]byte, 1<<20+1)), 1<<20, nil), "over 1 MiB")
}
