// Package archive holds the files in which things leave a home and come back:
// exported sessions, and backups.
package archive

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/store"
)

const (
	exportVersion   = 1
	maxSessionBytes = 1 << 30
)

// Session is one line of an export.
type Session struct {
	Version int `json:"talaria"`
	store.Session
	Entries []core.Entry `json:"entries"`
}

// WriteJSON writes the session as one line.
func (s Session) WriteJSON(w io.Writer) error {
	s.Version = exportVersion
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc.Encode(s)
}

// Read yields the sessions of an export, until the first that is not valid. foreign
// reads a line that is not of our format.
func Read(r io.Reader, foreign func(line []byte) (Session, bool)) iter.Seq2[Session, error] {
	return read(r, maxSessionBytes, foreign)
}

func read(r io.Reader, limit int64, foreign func(line []byte) (Session, bool)) iter.Seq2[Session, error] {
	return func(yield func(Session, error) bool) {
		limited := &io.LimitedReader{R: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
		dec := json.NewDecoder(limited)
		for n := 1; ; n++ {
			limited.N = limit
			var raw json.RawMessage
			var s Session
			err := dec.Decode(&raw)
			switch {
			case limited.N == 0:
				err = fmt.Errorf("it is over the limit of %g GiB", float64(limit)/(1<<30))
			case errors.Is(err, io.EOF) && n > 1:
				return
			case err != nil:
				err = fmt.Errorf("it is not JSON (%w); give a file from: talaria sessions export. For a backup, run: talaria import", err)
			default:
				s, err = parse(raw, foreign)
			}
			if err != nil {
				err = fmt.Errorf("session %d of the file: %w", n, err)
			}
			if !yield(s, err) || err != nil {
				return
			}
		}
	}
}

// An id names files, so it must be plain.
var plainID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w.-]{0,127}$`) })

func parse(raw []byte, foreign func([]byte) (Session, bool)) (s Session, err error) {
	switch err = json.Unmarshal(raw, &s); {
	case s.Version > exportVersion:
		return s, fmt.Errorf("it has format %d; update Talaria", s.Version)
	case s.Version < 1:
		var ok bool
		if s, ok = foreign(raw); !ok {
			return s, errors.New(`it is not a session, which begins {"talaria": 1; give a file from: talaria sessions export`)
		}
	case err != nil:
		return s, fmt.Errorf("it has been changed since it was exported: %w", err)
	}
	s.Title = fmt.Sprintf("%.100s", strings.Join(strings.Fields(s.Title), " "))
	return s, s.Check()
}

// Check reports what would keep the session from being stored and resumed.
func (s Session) Check() error {
	if !plainID().MatchString(s.ID) {
		return fmt.Errorf("its id %.40q must be letters, digits, dots, dashes and underscores", s.ID)
	}
	if len(s.Entries) == 0 {
		return errors.New("it has no entries")
	}
	var before int64
	for _, e := range s.Entries {
		if _, isSetup := e.Body.(core.Setup); e.Body == nil || isSetup != (before == 0) || isSetup != (e.Seq == 1) || e.Seq <= before || e.Parent >= e.Seq || e.Parent < 1 && !isSetup {
			return fmt.Errorf("its entry %d is out of order", e.Seq)
		}
		before = e.Seq
	}
	return nil
}
