package stdio

import (
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/testkit"
)

func TestAVastLineIsNotOfTheProtocol(t *testing.T) {
	_, err := parse([]byte(`{"op": "log"}` + strings.Repeat(" ", channel.MaxPosted)))
	testkit.Fails(t, err, "limit of 1 MiB")
}
