package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

// list is a source whose ids are positions, from 1.
type list []string

func (l *list) DocsAfter(ctx context.Context, id int64, n int) ([]Doc, int64, error) {
	var ids []int64
	for ; id < int64(len(*l)) && len(ids) < n; id++ {
		ids = append(ids, id+1)
	}
	docs, err := l.Docs(ctx, ids)
	return docs, id, err
}

func (l *list) Docs(_ context.Context, ids []int64) (docs []Doc, _ error) {
	for _, id := range ids {
		docs = append(docs, Doc{ID: id, Text: (*l)[id-1], Weight: 1, Tags: []string{[]string{"even", "odd"}[id%2]}})
	}
	return docs, nil
}

func (l *list) Stamp(_ context.Context, id int64) (string, error) {
	return strings.Join((*l)[max(min(int(id), len(*l))-1, 0):min(int(id), len(*l))], ""), nil
}

func indexOf(t testing.TB, texts ...string) *Index {
	dir := t.TempDir()
	return &Index{Path: dir + "/search.db", LockPath: dir + "/lock", Source: (*list)(&texts)}
}

func find(t testing.TB, x searcher, q Query) (ids []int64) {
	q.Limit = cmp.Or(q.Limit, 10)
	hits, err := x.Search(t.Context(), q)
	testkit.OK(t, err)
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	return ids
}

var samples = []string{
	"Invoices lose their cents when rounded.",
	"Their cents? They lose nothing.",
	"func getUserProfile(id string) // see chat-send, my_app.config.ts",
	"我们明天去面包展览会，用Go写代码",
	"Café Müller 🎂 ПРИВЕТ ＦＵＬＬ Łódź Straße Ёлка",
	"東京タワーへ行きます 서울에서 만나요",
	"To be OR NOT to be; C++ is an option",
}

func testQueries(t *testing.T, x searcher) {
	for query, want := range map[string][]int64{
		"lose their cents": {1, 2}, `"lose their cents"`: {1}, "“their cents”": {2, 1}, `"cents lose"`: nil,
		"invoic*": {1}, "ro*": {1}, `"lose the"*`: {1}, "userprof": {3}, "SERPROFILE id": {3}, "app.conf": {3}, "pp.config.t": {3}, "chat-send": {3},
		"面包展览会": {4}, "面包": {4}, "包": {4}, "包面": nil, "go": {4}, "用go写": {4}, "タワー": {6}, "서울": {6},
		"cafe muller": {5}, "Cafe\u0301": {5}, "🎂": {5}, "привет": {5}, "full": {5}, "lodz strasse елка": {5}, "müller OR": {5},
		"id": {3}, "is": {7}, "ce": nil, "C++": {7},
		"invoices OR müller": {1, 5}, "cents NOT invoices": {2}, "cents AND nothing": {2}, "OR": {7}, "NOT": {7, 2}, "be OR": {7},
		`"unclosed their`: nil, `cents"`: {2, 1}, "* ( ^ :": nil, "": nil, "words: NEAR(a b)": nil, "_odd": nil,
	} {
		if got := find(t, x, Query{Text: query}); !slices.Equal(got, want) {
			t.Errorf("%q finds %v, want %v", query, got, want)
		}
	}
	testkit.Equal(t, find(t, x, Query{Text: "cents", Tags: [][]string{{"odd"}}}), []int64{1})
	testkit.Equal(t, find(t, x, Query{Text: "their cents", Sort: "oldest", Limit: 1}), []int64{1})
	_, err := x.Search(t.Context(), Query{Text: strings.Repeat("a", MaxQuery+1)})
	testkit.Fails(t, err, "limit")
}

func testOldMatchIsFoundBehindManyNearMisses(t *testing.T, of func(...string) searcher) {
	texts := []string{strings.Repeat("padding ", 100) + "the reconfigured kestrel flies " + strings.Repeat("padding ", 100)}
	for i := range 500 {
		texts = append(texts, fmt.Sprintf("flies the config%d", i))
	}
	x := of(texts...)
	for _, query := range []string{"config kestrel", `"kestrel flies"`, "recon* flies", "figur"} {
		hits, err := x.Search(t.Context(), Query{Text: query, Limit: 5})
		testkit.OK(t, err)
		testkit.Equal(t, len(hits), 1)
		testkit.Contains(t, hits[0].Snippet, "…", "reconfigured kestrel flies")
	}
	testkit.Equal(t, len(find(t, x, Query{Text: "conf*"})), 10)
}

func TestIndexOfOtherTextsIsRebuilt(t *testing.T) {
	x := indexOf(t, "old words")
	testkit.OK(t, x.Update(t.Context()))
	x.Source = &list{"new words"}
	testkit.Equal(t, find(t, x, Query{Text: "new"}), []int64{1})
}

func TestRemovalThatIsCutShortLeavesTheTextFindable(t *testing.T) {
	x := indexOf(t, "first", "second")
	testkit.OK(t, x.Update(t.Context()))
	testkit.Fails(t, x.Remove(t.Context(), func() ([]int64, error) { return []int64{1}, nil }, func() (int64, error) { return 0, errors.New("crash") }), "crash")
	testkit.Equal(t, find(t, x, Query{Text: "first"}), []int64{1})
}

// Any text is a valid query, and a text finds itself.
func FuzzQuery(f *testing.F) {
	for _, seed := range append(samples, `a" OR * NOT "b"* -c`, "\x00\xff") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), MaxQuery-2)]
		x := indexOf(t, "another", text)
		find(t, x, Query{Text: text})
		phrase := `"` + strings.NewReplacer(`"`, " ", "“", " ", "”", " ").Replace(text) + `"`
		if spaced(text) != " " && !slices.Contains(find(t, x, Query{Text: phrase}), 2) {
			t.Errorf("%q does not find itself", text)
		}
	})
}

func TestRemovedTextLeavesNoTraceInASmallIndexOrALargeOne(t *testing.T) {
	for _, others := range []int{1, 2 * erasingCost} {
		texts := []string{"a quixotical 面包 message"}
		for i := range others {
			texts = append(texts, fmt.Sprint("a message ", i))
		}
		x := indexOf(t, texts...)
		testkit.OK(t, x.Update(t.Context()))
		testkit.Contains(t, testkit.Read(x.Path), "quixotical")
		testkit.OK(t, x.Remove(t.Context(), func() ([]int64, error) { return []int64{1}, nil }, func() (int64, error) { return int64(len(texts)), nil }))
		testkit.Lacks(t, testkit.Read(x.Path), "xot", "面")
		testkit.Equal(t, len(find(t, x, Query{Text: "essag", Limit: 2000})), others)
	}
}
