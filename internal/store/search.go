package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/search"
	"github.com/talaria/talaria/internal/sqlite"
)

// indexEvery is how many entries gather before they are indexed in the background.
// A search takes in the rest first.
const indexEvery = 128

// searchers are the tools whose calls stay out of the index, or each search would find itself.
var searchers = []string{"session_search", "recall"}

// Query is a search. Empty fields match everything.
type Query struct {
	Text    string
	Session string
	Source  string
	Roles   []core.Role
	Sort    string
	Limit   int
	Context int
}

// Hit is a message or a result that was found.
type Hit struct {
	Session Session
	Seq     int64
	Snippet string
	Score   float64
	Around  []core.Entry
}

// Search finds messages, calls and results.
func (s *Store) Search(ctx context.Context, q Query) ([]Hit, error) {
	query := search.Query{Text: q.Text, Limit: q.Limit, Sort: q.Sort}
	var roles []string
	for _, role := range q.Roles {
		roles = append(roles, tag("role", string(role)))
	}
	if roles != nil {
		query.Tags = append(query.Tags, roles)
	}
	for kind, value := range map[string]string{"in": q.Session, "from": q.Source} {
		if value != "" {
			query.Tags = append(query.Tags, []string{tag(kind, value)})
		}
	}
	find := s.index.Search
	if s.Cluster != nil {
		find = search.Table{DB: s.db, Source: texts{s}}.Search
	}
	found, err := find(ctx, query)
	hits := make([]Hit, 0, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		hit, id := Hit{Snippet: found[i].Snippet, Score: found[i].Score}, ""
		err = s.db.QueryRowContext(ctx, "SELECT sessions.id, seq FROM entries JOIN sessions ON n = session WHERE entries.id = $1", found[i].ID).Scan(&id, &hit.Seq)
		if err == nil {
			hit.Session, err = s.Get(ctx, id)
		}
		if err == nil {
			hit.Around, err = s.Around(ctx, id, hit.Seq, q.Context)
			hits = append(hits, hit)
		} else if errors.Is(err, sql.ErrNoRows) || errors.Is(err, ErrNoSession) {
			err = nil // deleted meanwhile
		}
	}
	return hits, s.explain(err)
}

// ParseRoles reads roles that are separated by commas.
func ParseRoles(list string) (roles []core.Role, err error) {
	for name := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(list), ",", " ")) {
		if roles = append(roles, core.Role(name)); !slices.Contains([]string{"user", "assistant", "tool"}, name) {
			return nil, fmt.Errorf("%q is not a role; use user, assistant or tool", name)
		}
	}
	return roles, nil
}

// Index brings the search index up to date, as after an import.
func (s *Store) Index(ctx context.Context) error {
	if s.Cluster != nil {
		return nil // it is written with the entries
	}
	return s.explain(s.index.Update(ctx))
}

// tag is a word that says nothing of the value.
func tag(kind, value string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(kind+" "+value)))[:16]
}

// texts is the store as the index's source.
type texts struct{ *Store }

func (t texts) DocsAfter(ctx context.Context, id int64, n int) ([]search.Doc, int64, error) {
	last, err := query(ctx, t.Store, sqlite.Column[int64], "SELECT coalesce(max(id), $1) FROM (SELECT id FROM entries WHERE id > $1 ORDER BY id LIMIT $2) AS next", id, n)
	if err != nil || last[0] == id {
		return nil, id, err
	}
	docs, err := t.docs(ctx, "entries.id > $1 AND entries.id <= $2", id, last[0])
	return docs, last[0], err
}

func (t texts) Docs(ctx context.Context, ids []int64) ([]search.Doc, error) {
	list, _ := json.Marshal(append([]int64{}, ids...))
	return t.docs(ctx, "entries.id IN (SELECT CAST(value AS BIGINT) FROM "+t.either("json_each", "json_array_elements_text")+"($1))", string(list))
}

func (t texts) docs(ctx context.Context, where string, args ...any) ([]search.Doc, error) {
	docs, err := query(ctx, t.Store, func(rows *sql.Rows) (doc search.Doc, err error) {
		var session, source string
		var inherited bool // by a branch, whose entries keep their numbers and times
		e, err := scanEntryAnd(rows, &doc.ID, &session, &source, &inherited)
		doc = document(doc.ID, e.Body, session, source)
		doc.Origin, doc.IsCopy = fmt.Sprint(e.Seq, e.Time.UnixMicro()), inherited
		return doc, err
	}, "SELECT "+entryColumns+", entries.id, sessions.id, source, time < created FROM entries CROSS JOIN sessions WHERE n = session AND source <> '"+ReviewSource+"' AND kind IN ('message', 'result') AND "+where+" ORDER BY entries.id", args...)
	return slices.DeleteFunc(docs, func(doc search.Doc) bool { return doc.Text == "" }), err
}

func document(id int64, body core.Body, session, source string) search.Doc {
	role, text := searchable(body)
	doc := search.Doc{ID: id, Text: text, Tags: []string{tag("role", string(role)), tag("in", session), tag("from", source)}, Weight: 1}
	if role == core.RoleTool {
		doc.Weight = 0.5
	}
	return doc
}

func (t texts) Stamp(ctx context.Context, id int64) (string, error) {
	stamps, err := query(ctx, t.Store, sqlite.Column[string], "SELECT session || ' ' || seq || ' ' || time FROM entries WHERE id = $1", id)
	return strings.Join(stamps, ""), err
}

// searchable returns the text under which an entry is found. The index takes a text
// out by its words, so a change here needs a new version of the index.
func searchable(body core.Body) (core.Role, string) {
	switch body := body.(type) {
	case core.Result:
		if !body.Echo {
			return core.RoleTool, body.Text
		}
	case core.Message:
		parts := []string{body.Text()}
		for _, call := range body.Calls() {
			var args any = call.Args
			if _ = json.Unmarshal([]byte(call.Args), &args); !slices.Contains(searchers, call.Name) {
				parts = values(append(parts, call.Name), args)
			}
		}
		return body.Role, strings.TrimSpace(strings.Join(parts, " "))
	}
	return "", ""
}

// values appends a JSON value's texts and numbers, free of escapes.
func values(texts []string, v any) []string {
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			texts = values(texts, v[key])
		}
	case []any:
		for _, item := range v {
			texts = values(texts, item)
		}
	case string:
		texts = append(texts, v)
	case float64:
		texts = append(texts, strconv.FormatFloat(v, 'f', -1, 64))
	}
	return texts
}
