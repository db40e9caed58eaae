package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

const recordPrefix = "turn-"

// record is a snapshot as it is stored: a line of JSON, then the named files.
type record struct {
	Snapshot
	// Tree is the hash of what the walk found, unless the snapshot is partial.
	Tree string `json:"tree"`
	// State is a hash of the same without the unknown entries, which come and go with every build.
	State string `json:"state"`

	name   string
	named  tree
	walked tree // nil until loadTree
}

func recordName(session string, turn int64) string {
	return recordPrefix + digest(fmt.Appendf(nil, "%d %s", turn, session))[:32]
}

// lookup says what was at a path.
func (r *record) lookup(path string) entry {
	if e, ok := r.named[path]; ok {
		return e
	}
	if e, ok := r.walked[path]; ok {
		return e
	}
	if r.walked == nil {
		return entry{kind: unknown}
	}
	for parent := range parents(path) {
		if r.walked[parent].kind == unknown {
			return entry{kind: unknown}
		}
	}
	return entry{kind: absent}
}

// includes reports whether restoring r does all that restoring other would.
func (r *record) includes(other *record) bool {
	for path, e := range other.named {
		if r.named[path] != e {
			return false
		}
	}
	return r.State == other.State
}

func parseRecord(data []byte) (r *record, err error) {
	r = new(record)
	head, named, _ := bytes.Cut(data, []byte("\n"))
	if json.Unmarshal(head, r) != nil || !r.Partial && !isDigest(r.Tree) {
		return nil, errDamaged
	}
	r.named, err = parseTree(string(named))
	return r, err
}

func (s *shelf) readRecord(name string) (*record, error) {
	data, err := os.ReadFile(s.file(name))
	if err != nil {
		return nil, err
	}
	r, err := parseRecord(data)
	if err != nil {
		return nil, err
	}
	r.name = name
	return r, nil
}

func (s *shelf) writeRecord(r *record) error {
	head, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return s.write(r.name, slices.Concat(head, []byte("\n"), r.named.encode()))
}

func (s *shelf) loadTree(r *record) error {
	if r.Partial || r.walked != nil {
		return nil
	}
	data, err := s.get(r.Tree)
	if err == nil {
		r.walked, err = parseTree(string(data))
	}
	return err
}

// records returns those of the newest snapshots, up to limit. A record that a newer neighbour
// includes has no number: it is kept so that its turn is not taken again.
func (s *shelf) records(limit int) ([]*record, error) {
	files, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var records []*record
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), recordPrefix) {
			continue
		}
		if r, err := s.readRecord(file.Name()); err == nil {
			records = append(records, r)
		} else if !errors.Is(err, errDamaged) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	slices.SortFunc(records, func(a, b *record) int { return b.Time.Compare(a.Time) })
	shown := new(record)
	for i, r := range records {
		if i > 0 && shown.includes(r) {
			continue
		}
		if shown.Number == limit {
			return records[:i], nil
		}
		r.Number, shown = shown.Number+1, r
	}
	return records, nil
}

func (s *shelf) listed(limit int) ([]*record, error) {
	records, err := s.records(limit)
	return slices.DeleteFunc(records, func(r *record) bool { return r.Number == 0 }), err
}
