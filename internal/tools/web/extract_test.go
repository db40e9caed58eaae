package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf8"

	"github.com/talaria/talaria/internal/testkit"
)

const site = "https://site.example/docs/page"

func reader(transport http.RoundTripper) *Web {
	return &Web{Guarded: func() *http.Client { return &http.Client{Transport: transport} }}
}

func markdownOf(t *testing.T, contentType, body string) (string, error) {
	return reader(reply(200, body, "Content-Type", contentType)).Page(t.Context(), site)
}

func TestPagesBecomeCleanMarkdown(t *testing.T) {
	for name, c := range map[string]struct{ html, want string }{
		"the article alone": {`<title>T</title><nav><a href=/>Home</a></nav><main><h1>Head</h1><p>The <b>long</b> story.<script>x()</script>
			<p hidden>secret</main><footer>Legal</footer>`, "# Head\n\nThe **long** story."},
		"the body when the article is little of it": {`<article>Teaser</article><p>Most of the text is here.`, "Teaser\n\nMost of the text is here."},
		"an aside that is most of it":               {`<p>Hi</p><aside>Most of the text is here.</aside>`, "Hi\n\nMost of the text is here."},
		"a page of links":                           {`<nav><a href=a>A</a></nav>`, "[A](https://site.example/docs/a)"},
		"a base":                                    {`<title>T</title><base href=/v2/><a href=a>A</a> <a href="javascript:x">B</a>`, "# T\n\n[A](https://site.example/v2/a) B"},
		"images":                                    {`<img src=i.png alt=I> <img src="data:x" alt=J><img src=k.png>`, "![I](https://site.example/docs/i.png) J"},
		"code":                                      {"<pre><code class=language-go>if a &lt; b {\n\tc()\n}</code></pre>", "```go\nif a < b {\n\tc()\n}\n```"},
		"merged cells": {`<table><tr><th colspan=2>A<th>B<tr><td rowspan=2>1<td>x|y<td>3<tr><td>4<td>5</table>`,
			"| A |  | B |\n|---|---|---|\n| 1 | x\\|y | 3 |\n|  | 4 | 5 |"},
		"a table for layout": {`<table><tr><td><h1>A</h1><td>B<td>C</table>`, "# A\n\nB\n\nC"},
		"deep quotes":        {strings.Repeat("<blockquote>", 100) + "x", strings.Repeat("> ", maxIndent) + "x"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := markdownOf(t, "text/html", c.html)
			testkit.OK(t, err)
			testkit.Equal(t, got, c.want)
		})
	}
}

func TestTextComesInTheRightCharacters(t *testing.T) {
	padding := "<!--" + strings.Repeat(" ", 2000) + "-->"
	for _, c := range [][3]string{
		{"text/html; charset=windows-1251", "\xe4\xe0", "да"},
		{"text/html", "<meta charset=shift_jis>\x93\xfa\x96\x7b", "日本"},
		{"text/html", padding + "<meta charset='gbk'>\xd6\xd0", "中"},
		{"text/html", padding + "café", "café"},
		{"text/plain", "caf\xe9", "café"},
		{"text/plain", "\xff\xfeh\x00i\x00", "hi"},
		{"application/json", `{"a":"<b>é"}`, `{"a":"<b>é"}`},
		{"application/octet-stream", "<html><b>x</b>", "**x**"},
	} {
		got, err := markdownOf(t, c[0], c[1])
		testkit.OK(t, err)
		testkit.Equal(t, got, c[2])
	}
}

func TestWhatCannotBeReadIsRefusedWithTheReason(t *testing.T) {
	var unclosed strings.Builder
	for i := range 400 {
		fmt.Fprintf(&unclosed, "<b id=%d>", i)
	}
	for _, c := range [][3]string{
		{"image/png", "\x89PNG\r\n\x1a\n", "image/png"},
		{"text/html", "<script>app()</script>", "browser"},
		{"text/html", strings.Repeat("<div>", 600), "512"},
		{"text/html", "<p>" + unclosed.String() + strings.Repeat("<p>x", 5000), "too many elements to read: over 500000"},
		{"text/html", strings.Repeat("x", maxHTML+1), "5 MB"},
		{"text/plain", strings.Repeat("x", maxDownload+1), "25 MB"},
	} {
		_, err := markdownOf(t, c[0], c[1])
		testkit.Fails(t, err, c[2])
	}
	_, err := reader(nil).Page(t.Context(), "file:///notes.txt")
	testkit.Fails(t, err, "not a web address")
}

func TestALongTextIsCutBetweenCharacters(t *testing.T) {
	start := strings.Repeat("x", 2<<20-1)
	got, err := markdownOf(t, "text/plain", start+"é")
	testkit.OK(t, err)
	testkit.Equal(t, strings.TrimPrefix(got, start), "\n\n[The rest is over the limit of 2 MB of text.]")
}

func TestAPageThatIsDeclaredTooLargeIsNotRead(t *testing.T) {
	_, err := reader(reply(200, "x", "Content-Length", strconv.Itoa(25<<20+1))).Page(t.Context(), site)
	testkit.Fails(t, err, "limit of 25 MB")
}

type refusing struct{ err error }

func (r refusing) RoundTrip(*http.Request) (*http.Response, error) { return nil, r.err }

func TestTheGuardsRefusalIsPassedOn(t *testing.T) {
	refused := errors.New("refused")
	_, err := reader(refusing{refused}).Page(t.Context(), site)
	testkit.Equal(t, errors.Is(err, refused), true)
}

func TestASilentSiteIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := reader(stub(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })).Page(t.Context(), site)
		testkit.Fails(t, err)
	})
}

const pdf = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 99]/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 41>> stream
BT /F 12 Tf 9 50 Td (Hello, paper) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
%%EOF`

func TestAPDFIsReadWhateverItsLabel(t *testing.T) {
	testkit.Need(t, "pdftotext")
	got, err := markdownOf(t, "text/html", pdf)
	testkit.OK(t, err)
	testkit.Contains(t, got, "Hello, paper")
	_, err = markdownOf(t, "application/pdf", "%PDF-1.4 and no more")
	testkit.Fails(t, err, "damaged")
}

func TestWithoutPdftotextTheErrorNamesItsPackage(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := markdownOf(t, "application/pdf", pdf)
	testkit.Fails(t, err, "poppler-utils")
}

func TestPagingLosesNothingAndFetchesOnce(t *testing.T) {
	text, fetches := strings.Repeat("日本語", 500)+strings.Repeat("a line\n", 500), 0
	b := testkit.NewBench(t, reader(stub(func(w http.ResponseWriter, r *http.Request) {
		fetches++
		reply(200, text)(w, r)
	})).Set().Tools...)
	b.Budget = 1000
	var whole strings.Builder
	for offset, more := 0, true; more; {
		out := b.Call("web_extract", "urls", []string{site}, "offset", offset)
		testkit.Equal(t, len(out) <= b.Budget && utf8.ValidString(out), true)
		_, out, _ = strings.Cut(out, "\n\n")
		var next string
		out, next, more = strings.Cut(out, "\n[")
		whole.WriteString(out)
		_, next, _ = strings.Cut(next, "offset=")
		offset, _ = strconv.Atoi(strings.TrimSuffix(next, ".]"))
	}
	testkit.Equal(t, whole.String(), text)
	b.Fail("web_extract", "urls", []string{site}, "offset", len(text))
	testkit.Equal(t, fetches, 1)
	b.Call("web_extract", "urls", []string{site})
	testkit.Equal(t, fetches, 2)
}

func TestPagesShareTheBudgetAndFailAlone(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/long", reply(200, strings.Repeat("x", 9000)))
	mux.HandleFunc("/moved", reply(302, "", "Location", "/new/place"))
	mux.HandleFunc("/new/place", reply(200, "<title>T</title><a href=a>A</a>", "Content-Type", "text/html"))
	b := testkit.NewBench(t, reader(stub(mux.ServeHTTP)).Set().Tools...)
	b.Budget = 3000
	out, err := b.Try("web_extract", "urls", []string{"http://a.example/long", "http://a.example/moved", "http://a.example/gone"})
	testkit.OK(t, err)
	testkit.Equal(t, out.Untrusted && len(out.Text) > 2800 && len(out.Text) <= 3000, true)
	testkit.Contains(t, asJSON(out.Data), strings.Repeat("x", 9000),
		`{"url":"http://a.example/moved","title":"T","content":"[A](http://a.example/new/a)","error":null}`, `"error":"HTTP 404 Not Found"`)
	testkit.Contains(t, b.Fail("web_extract", "urls", make([]string, 6)), "1 to 5")
}

func TestTheCacheIsBounded(t *testing.T) {
	for size, want := range map[int]int{1: cachePages, cacheBytes / 4: 4} {
		var c cache
		for i := range 20 {
			c.put(cacheKey{url: strconv.Itoa(i)}, page{text: strings.Repeat("x", size)})
		}
		testkit.Equal(t, len(c.entries), want)
	}
}

func FuzzHTML(f *testing.F) {
	f.Add([]byte(`<base href=/><main><ol start=2><li><a href=x><img src=y alt=z></a></ol><table><td colspan=9>é<pre>a</pre></table>`))
	f.Fuzz(func(t *testing.T, body []byte) {
		p, _ := fromHTML(t.Context(), decode(body, ""), &url.URL{Scheme: "https", Host: "site.example"})
		testkit.Lacks(t, p.title, "\n")
	})
}

func FuzzCharset(f *testing.F) {
	f.Add([]byte("<?xml encoding='koi8-r'?>\xc4"), "text/xml")
	f.Fuzz(func(t *testing.T, body []byte, contentType string) {
		testkit.Equal(t, utf8.ValidString(decode(body, contentType)), true)
	})
}
