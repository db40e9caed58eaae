package clip

import (
	"fmt"
	"io"
	"net/http"
)

// Bounded reads r, and fails once it has more than limit bytes, a whole number of MiB.
// An [io.LimitReader] would pass such input off as one that was cut short.
func Bounded(r io.Reader, limit int64) io.Reader { return &bounded{r, limit, limit} }

// Body is a response's body, [Bounded]. If its declared length is too great, none of it is read.
func Body(resp *http.Response, limit int64) io.ReadCloser {
	b := &bounded{resp.Body, limit, limit}
	if resp.ContentLength > limit {
		b.left = -1
	}
	return struct {
		io.Reader
		io.Closer
	}{b, resp.Body}
}

type bounded struct {
	r           io.Reader
	limit, left int64
}

func (b *bounded) Read(p []byte) (n int, err error) {
	if b.left >= 0 {
		n, err = b.r.Read(p)
		n, b.left = int(min(int64(n), b.left)), b.left-int64(n)
	}
	if b.left < 0 {
		err = fmt.Errorf("it is over the limit of %d MiB", b.limit>>20)
	}
	return n, err
}
