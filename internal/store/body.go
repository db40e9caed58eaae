package store

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/postgres"
)

// Short bodies stay readable in the sqlite3 shell. Deflating them would gain little.
const deflateAbove = 1000

var (
	deflaters = sync.Pool{New: func() any { w, _ := flate.NewWriter(nil, flate.BestSpeed); return w }}
	inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}

	errUnreadable = errors.New("an entry cannot be read")
)

func encode(v any) (string, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return strings.TrimSuffix(b.String(), "\n"), err
}

// pack returns a body's JSON as it is stored. A zero byte marks it as deflated.
func pack(text string) any {
	if len(text) <= deflateAbove {
		return postgres.Readable(text)
	}
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	packed := bytes.NewBuffer([]byte{0})
	w.Reset(packed)
	_, _ = io.WriteString(w, text) // a buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}

func unpack(kind string, data []byte) (body core.Body, err error) {
	if packed, ok := bytes.CutPrefix(data, []byte{0}); ok {
		r := inflaters.Get().(io.Reader)
		defer inflaters.Put(r)
		_ = r.(flate.Resetter).Reset(bytes.NewReader(packed), nil) // it only sets fields
		data, err = io.ReadAll(r)
	}
	if err == nil {
		if body, err = core.DecodeBody(kind, data); body == nil {
			return nil, err // of a kind from a newer release
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return body, nil
}
