package clip_test

import (
	"bytes"
	"io"
	"testing"
	"testing/iotest"

	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/testkit"
)

func TestABoundedReaderGivesItsLimitAndFailsOnOneByteMore(t *testing.T) {
	data, err := io.ReadAll(clip.Bounded(bytes.NewReader(make([]byte, 1<<20)), 1<<20))
	testkit.OK(t, err)
	testkit.Equal(t, len(data), 1<<20)
	data, err = io.ReadAll(clip.Bounded(iotest.DataErrReader(bytes.NewReader(make([]byte, 1<<20+1))), 1<<20))
	testkit.Fails(t, err, "limit of 1 MiB")
	testkit.Equal(t, len(data), 1<<20)
}
