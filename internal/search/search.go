package search

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/sqlite"
)

const (
	// MaxQuery is the longest query, in bytes.
	MaxQuery = 2000
	// pool is how many of the newest matches are ranked. Ranking them all would
	// cost in proportion to the whole history.
	pool = 100
	// maxChecked bounds how many texts are read for one query.
	maxChecked = 2000
	// maxExpansions is how many words a prefix or a substring may stand for.
	maxExpansions = 32
)

// Query is what to look for.
type Query struct {
	Text string
	// A hit has one tag from each list in Tags.
	Tags  [][]string
	Limit int
	// Sort is "newest" or "oldest". The default is best first.
	Sort string
}

// Hit is a text that was found.
type Hit struct {
	ID      int64
	Snippet string
	Score   float64

	doc     Doc
	pattern string
}

// Search returns whole words' matches, and if those are too few, substrings' too.
func (x *Index) Search(ctx context.Context, q Query) ([]Hit, error) {
	return search(q, func(f *finder) error {
		return x.with(ctx, true, func(o *opened) error {
			f.opened, f.seen, f.hits = o, map[int64]bool{}, nil
			if err := o.update(ctx); err != nil {
				return err
			}
			return f.both(func(loosely bool) error { return f.find(ctx, loosely) })
		})
	})
}

// search ranks what an index has found.
func search(q Query, find func(*finder) error) ([]Hit, error) {
	if len(q.Text) > MaxQuery {
		return nil, fmt.Errorf("the query is over the limit of %d bytes; use its rarest words", MaxQuery)
	}
	f := finder{Query: q, alternatives: parse(q.Text), whole: spaced(q.Text), seen: map[int64]bool{}}
	if f.alternatives == nil {
		return nil, nil
	}
	err := find(&f)
	hits := withoutCopies(f.hits)
	slices.SortFunc(hits, func(a, b Hit) int {
		switch q.Sort {
		case "oldest":
			return cmp.Compare(a.ID, b.ID)
		case "newest":
			return cmp.Compare(b.ID, a.ID)
		}
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(b.ID, a.ID))
	})
	hits = hits[:min(len(hits), q.Limit)]
	for i, hit := range hits {
		hits[i].Snippet = snippet(hit.doc.Text, hit.pattern)
	}
	return hits, err
}

// withoutCopies keeps one hit for a text: the original, or else the first copy found.
func withoutCopies(hits []Hit) []Hit {
	shown := map[[2]string]bool{}
	for _, hit := range hits {
		if !hit.doc.IsCopy {
			shown[[2]string{hit.doc.Origin, hit.doc.Text}] = true
		}
	}
	return slices.DeleteFunc(hits, func(hit Hit) bool {
		key := [2]string{hit.doc.Origin, hit.doc.Text}
		repeats := hit.doc.IsCopy && shown[key]
		shown[key] = true
		return repeats
	})
}

type finder struct {
	*opened
	Query
	alternatives [][]term
	whole        string // its words, in order
	seen         map[int64]bool
	hits         []Hit
}

// both looks for whole words, and then, if need be, for parts of words.
func (f *finder) both(find func(loosely bool) error) error {
	err := find(false)
	loosens := slices.ContainsFunc(slices.Concat(f.alternatives...), func(t term) bool { before, _ := t.open(true); return before })
	if err == nil && loosens && (len(f.hits) < f.Limit || f.Sort != "") {
		err = find(true)
	}
	return err
}

func (f *finder) order() string {
	if f.Sort == "oldest" {
		return "ASC"
	}
	return "DESC"
}

// check keeps the candidates that really match.
func (f *finder) check(ctx context.Context, source Source, ids []int64, loosely bool) error {
	docs, err := source.Docs(ctx, ids)
	if err != nil {
		return sourceError{err}
	}
	for _, doc := range docs {
		if hit, ok := f.rank(doc, loosely); ok || loosely {
			if f.seen[doc.ID] = true; ok {
				f.hits = append(f.hits, hit)
			}
		}
	}
	return nil
}

// find reads the index's candidates, newest first.
func (f *finder) find(ctx context.Context, loosely bool) error {
	match, err := f.choose(ctx, loosely)
	if match == "" {
		return err
	}
	rows, err := f.db.QueryContext(ctx, "SELECT rowid FROM places WHERE places MATCH $1 ORDER BY rowid "+f.order(), match)
	if err != nil {
		return err
	}
	defer rows.Close()
	wanted := len(f.hits) + max(pool, f.Limit)
	for more := true; more && len(f.hits) < wanted && len(f.seen) < maxChecked; {
		var ids []int64
		for len(ids) < pool && more {
			var id int64
			if more = rows.Next() && rows.Scan(&id) == nil; more && !f.seen[id] {
				ids = append(ids, id)
			}
		}
		if err := f.check(ctx, f.Source, ids, loosely); err != nil {
			return err
		}
	}
	return rows.Err()
}

// choose writes the query for FTS5. A part that very many words have is left for
// rank to check, if the other terms leave few texts. Otherwise it stands for the
// shortest of those words.
func (f *finder) choose(ctx context.Context, loosely bool) (string, error) {
	all := make([]needs, len(f.alternatives))
	for i, terms := range f.alternatives {
		for _, t := range terms {
			if err := all[i].add(ctx, f.db, t, loosely); err != nil {
				return "", err
			}
		}
	}
	wide, narrow := f.expression(all, false), f.expression(all, true)
	if wide == narrow {
		return wide, nil
	}
	many, err := sqlite.Query(ctx, f.db, sqlite.Column[int64], "SELECT rowid FROM places WHERE places MATCH $1 LIMIT 1 OFFSET $2", wide, pool)
	if many != nil {
		return narrow, err
	}
	return wide, err
}

func (f *finder) expression(all []needs, narrowly bool) string {
	var alternatives []string
	for _, n := range all {
		if narrowly || n.all == nil {
			n.all = slices.Concat(n.all, n.partial)
		}
		if len(n.all) > 0 && !n.impossible {
			alternatives = append(alternatives, "("+strings.Join(append([]string{"(" + strings.Join(n.all, " AND ") + ")"}, n.none...), " NOT ")+")")
		}
	}
	if alternatives == nil {
		return ""
	}
	var match strings.Builder
	match.WriteString("(" + strings.Join(alternatives, " OR ") + ")")
	for _, tags := range f.Tags {
		match.WriteString(` AND ("_` + strings.Join(tags, `" OR "_`) + `")`)
	}
	return match.String()
}

// needs is what one alternative demands of the index.
type needs struct {
	all, none []string
	// partial lists only some of the words that would do.
	partial    []string
	impossible bool
}

func (n *needs) add(ctx context.Context, db *sql.DB, t term, loosely bool) error {
	phrase := func(words []string) string { return `"` + strings.Join(words, " ") + `"` }
	if t.not {
		n.none = append(n.none, phrase(t.words)+cond.If(t.prefix, "*"))
		return nil
	}
	for i, word := range t.words {
		before, after := t.opens(i, loosely)
		if !before && !after || before && trigrams(word) == nil {
			continue // whole, or too short to look up; the text itself is checked
		}
		found, err := expand(ctx, db, word, before, after)
		if err != nil {
			return err
		}
		oneOf := `("` + strings.Join(found, `" OR "`) + `")`
		if n.impossible = n.impossible || found == nil; len(found) > maxExpansions {
			n.partial = append(n.partial, oneOf)
		} else {
			n.all = append(n.all, oneOf)
		}
	}
	if whole := t.whole(loosely); whole != nil {
		n.all = append(n.all, phrase(whole))
	}
	return nil
}

// expand returns the shortest words that have a part, and one more than may be used if there are more.
func expand(ctx context.Context, db *sql.DB, part string, before, after bool) ([]string, error) {
	glob, within, key := part, "word >= $1 AND word < $1 || x'ff'", part
	if after {
		glob += "*"
	}
	if before {
		glob, within, key = "*"+glob, "id IN (SELECT rowid FROM grams WHERE grams MATCH $1 LIMIT 5000)", `"`+strings.Join(trigrams(part), `" "`)+`"`
	}
	return sqlite.Query(ctx, db, sqlite.Column[string],
		"SELECT word FROM (SELECT word FROM vocabulary WHERE "+within+" LIMIT 5000) WHERE word GLOB $2 ORDER BY length(word) LIMIT $3", key, glob, maxExpansions+1)
}

// rank scores a text as BM25 would with equally rare terms. Whole words beat parts
// of words, and the query as it was typed beats both.
func (f *finder) rank(doc Doc, loosely bool) (hit Hit, ok bool) {
	text := spaced(doc.Text)
	length := 0.25 + 0.75*float64(len(text))/600
	for _, terms := range f.alternatives {
		score, pattern := 0.0, ""
		for _, t := range terms {
			count := float64(strings.Count(text, t.pattern(loosely)))
			if t.not {
				continue
			} else if count == 0 {
				score = math.Inf(-1)
			}
			score += count * 2.2 / (count + 1.2*length)
			if len(t.pattern(loosely)) > len(pattern) {
				pattern = t.pattern(loosely) // the longest is the likeliest to tell
			}
		}
		if score > 0 {
			hit, ok = Hit{ID: doc.ID, Score: hit.Score + score, doc: doc, pattern: pattern}, true
		}
	}
	if ok && strings.Contains(text, f.whole) {
		hit.Score, hit.pattern = hit.Score*2, f.whole
	}
	if ok && strings.Contains(doc.Text, strings.Trim(f.Text, `" `)) {
		hit.Score *= 1.5
	}
	if hit.Score *= doc.Weight; loosely {
		hit.Score /= 4
	}
	return hit, ok
}

// snippet is one line of the text around the pattern's first match.
func snippet(text, pattern string) string {
	const before, after = 80, 200
	all := spaced(text)
	index := strings.Count(all[:max(strings.Index(all, pattern), 0)+1], " ") - 1
	at := 0
	for at = range words(text) {
		if index--; index < 0 {
			break
		}
	}
	start, end := max(at-before, 0), min(at+after, len(text))
	line := strings.Join(strings.Fields(strings.ToValidUTF8(text[start:end], "")), " ")
	if start > 0 {
		line = "…" + line
	}
	if end < len(text) {
		line += "…"
	}
	return line
}
