//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/spend"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/testkit"
)

const sessionsHostile = "<img src=x onerror=alert(1)>"

func tryExport(s *served) {
	path := "GET /api/sessions/" + s.do(201, "POST /api/sessions", `{"title": "Wrens"}`).at("session.id") + "/export"
	testkit.Contains(s.t, s.do(200, path+"?format=md", "").at("text"), "# Wrens")
	s.do(400, path+"?format=pdf", "")
	s.do(404, "GET /api/sessions/none/export", "")
}

func sessionsStore(s *served) *store.Store {
	db, err := settings.OpenStore(s.t.Context(), s.home)
	testkit.OK(s.t, err)
	s.t.Cleanup(func() { _ = db.Close() })
	return db
}

// sessionsPut stores a session whose entries are two seconds apart, and whose title is its id.
func sessionsPut(t *testing.T, db *store.Store, id string, began time.Time, bodies ...core.Body) {
	var log []core.Entry
	for i, body := range bodies {
		log = append(log, core.Entry{Seq: int64(i + 1), Parent: int64(i), Time: began.Add(time.Duration(i) * 2 * time.Second), Body: body})
		if rewind, ok := body.(core.Rewind); ok {
			log[i].Parent = rewind.To
		}
	}
	testkit.OK(t, db.Put(t.Context(), store.Session{ID: id, Title: id, Created: began, Updated: began}, log))
}

func sessionsSaid(role core.Role, text string, usage core.Usage) core.Message {
	return core.Message{Role: role, Model: "anthropic/claude-sonnet-4-5", Usage: usage, Parts: []core.Part{{Kind: core.PartText, Text: text}}}
}

func TestASessionIsFoundRenamedBranchedExportedAndDeletedInTheBrowser(t *testing.T) {
	s := newServed(t, obliging())
	b := s.tab().visit("/sessions")
	b.sees("No sessions yet")
	b.shot("sessions-empty")
	s.ok("-z", "Plan a trip to Lisbon")
	s.ok("-z", `call delegate_task {"goal": "Count the barn owls `+sessionsHostile+`"}`)
	id := s.latest()
	s.do(200, "POST /api/sessions/"+id+"/chat", `{"message": "say There are twelve."}`)
	b.visit("/sessions").shot("sessions")

	b.press("/")
	b.do("page.keyboard.type('OWLS')")
	testkit.Equal(t, b.do("page.locator('mark').first().textContent()"), "owls")
	b.sees("barn owls " + sessionsHostile)
	b.shot("sessions-search")
	b.do("page.getByLabel('Source').selectOption('Subagent')")
	b.do("page.waitForURL(/source=subagent/)")
	testkit.Contains(t, b.do("page.locator('#sessions-found a').first().getAttribute('href')"), "/chat/sub_"+id, "?at=")
	b.fill("Search every message", "penguins")
	b.sees("No matches")

	b.visit("/sessions/" + id).click("Rename")
	b.fill("Title", strings.Repeat("long ", 30))
	b.press("Enter")
	b.sees("a title has 1 to 100 characters")
	b.fill("Title", "Owls "+sessionsHostile)
	b.press("Enter")
	b.do("page.getByRole('heading', {name: /^Owls <img/}).waitFor()")
	b.do("page.waitForLoadState()")
	b.do("page.getByRole('button', {name: 'Resume from here'}).nth(3).click()")
	b.do("page.waitForURL(/chat/)")
	_, branch, _ := strings.Cut(b.do("page.url()"), "/chat/")
	testkit.Equal(t, s.do(200, "GET /api/sessions/"+branch+"/messages", "").at("data.length"), "4")

	b.visit("/sessions/"+id).sees("Owls "+sessionsHostile+" #2", "Count the barn owls", "There are twelve.")
	testkit.Lacks(t, b.do("page.content()"), "unknown") // a model on this machine is free
	b.shot("session")
	b.click("Export")
	b.shot("session-export")
	testkit.Equal(t, b.do("Promise.all([page.waitForEvent('download'), page.getByRole('link', {name: 'Markdown'}).click()]).then(([file]) => file.suggestedFilename())"), id+".md")
	b.press("Escape")
	b.click("Delete")
	b.click("Delete for good")
	b.do("page.waitForURL('/sessions')")
	s.do(404, "GET /sessions/"+id, "")
	testkit.Contains(t, s.do(200, "GET /sessions/"+branch, "").at("text"), "4 steps")
}

func TestLongListsAndTimelinesComeInPages(t *testing.T) {
	const secret = "sesame-0123456789abcdef"
	s := newServed(t, obliging(), "SHOP_API_KEY="+secret)
	db, began := sessionsStore(s), time.Now().Add(-time.Hour)
	get := func(path string) string {
		_, main, _ := strings.Cut(s.do(200, "GET "+path, "").at("text"), "<main")
		return main
	}
	log := []core.Body{core.Setup{Source: "telegram", Parent: "long"}} // its own parent, as an import could have it
	for i := range 60 {
		sessionsPut(t, db, fmt.Sprintf("s%02d", i), began.Add(time.Duration(i)*time.Second), core.Setup{Source: "cli"})
		log = append(log, sessionsSaid(core.RoleUser, fmt.Sprintf("question %d: %s", i, secret), core.Usage{}),
			sessionsSaid(core.RoleAssistant, "answer", core.Usage{Input: 12_345, Output: 67, Cost: 0.25 * float64(i%2)}), core.End{Reason: core.EndDone})
	}
	sessionsPut(t, db, "long", began.Add(-time.Hour), append(log, core.Rewind{To: int64(len(log) - 3)})...)

	testkit.Contains(t, get("/sessions?page=x"), "/s59", "/s10", "?page=2")
	second := get("/sessions?source=cli&page=2")
	testkit.Contains(t, second, "/s09", "/s00", "?page=1&amp;source=cli")
	testkit.Lacks(t, second, "/s10", "/long", "Next")
	testkit.Contains(t, get("/sessions?page=99999999999"), "No sessions here")
	testkit.Contains(t, get("/sessions?q=question&page=9"), "3 of 3", "<mark>question</mark> ", "/chat/long?at=")
	testkit.Contains(t, get("/sessions?q="+strings.Repeat("x", 2001)), "limit of 2000 bytes", strings.Repeat("x", 2001))

	testkit.Contains(t, get("/sessions/long"), "121 steps", "question 24:", "2.0 s", "12.3K in, 67 out", "$0.25", "cost unknown")
	testkit.Lacks(t, get("/sessions/long"), "question 25:", "$0.00", "taken back")
	testkit.Contains(t, get("/sessions/long?page=3"), "question 50:", "taken back")
	export := s.do(200, "GET /api/sessions/long/export", "").at("text")
	testkit.Lacks(t, get("/sessions/long")+get("/sessions?q=question")+export, secret)
	testkit.Contains(t, bareUser(t).pipe(export, "sessions", "import", "-").stdout, "Imported 1 session")
}

func TestUsageIsChartedAgainstTheCapsAndAnUnknownPriceIsNotZero(t *testing.T) {
	// It is about noon there, so the day does not change under the test.
	offset := 12 - time.Now().UTC().Hour()
	s := newServed(t, obliging())
	s.kill()
	s.configure(fmt.Sprintf("timezone: Etc/GMT%+d\nspending: {per_day: 6, per_turn: 1}", -offset))
	s.up()
	db, now := sessionsStore(s), time.Now().In(time.FixedZone("", offset*3600))
	b := s.tab().visit("/usage")
	b.sees("No model calls in this range", "$0.00 of $6.00")
	b.shot("usage-empty")
	bill := func(daysAgo int, model, source, job string, cost float64) {
		tokens := int(cost*400_000) + 100_000
		testkit.OK(t, db.Record(t.Context(), spend.Call{
			Scope: spend.Scope{Source: source, Job: job, Task: "test"}, Time: now.AddDate(0, 0, -daysAgo), Model: model, Priced: cost > 0,
			Usage: core.Usage{Input: tokens, CacheRead: tokens * (90 - daysAgo*7%40) / 100, Output: tokens / 20, Cost: cost},
		}))
	}
	bill(1, "custom/"+sessionsHostile, "telegram", "", 0)
	b.visit("/usage").sees("No price is known for custom/" + sessionsHostile)
	testkit.Equal(t, b.do("page.locator('dd strong').first().textContent()"), "Unknown")
	for day := 3; day < 40; day++ {
		bill(day, []string{"anthropic/claude-sonnet-4-5", "openai/gpt-5-mini"}[day%3/2], []string{"cli", "telegram"}[day%2], "", float64(day*5%7)+0.5)
	}
	job := s.do(200, "POST /api/jobs", `{"name": "News digest", "schedule": "every 48h", "prompt": "the news"}`).at("job.id")
	bill(0, "openai/gpt-5-mini", "cron", job, 5.25)
	b.visit("/usage").sees("$5.25 of $6.00", "News digest", "$5.25 of $5.00", "Reached", "Up to $1.00", "Daily cap, $6.00")
	b.shot("usage")
	b.do("page.setViewportSize({width: 390, height: 800})")
	testkit.Equal(t, b.do("page.locator('main').evaluate(main => main.scrollWidth - main.clientWidth)"), "0")
	b.do("page.getByRole('table', {name: 'By source'}).scrollIntoViewIfNeeded()")
	b.shot("usage-tables")

	b.visit("/usage?days=7").sees("≥ $20.25")
	b.do("page.getByRole('link', {name: '365 days'}).focus()")
	b.press("Tab")
	for _, day := range []struct {
		ago  int
		says string
	}{{0, "$5.25"}, {1, "Unknown"}, {2, "no calls"}, {3, "$1.50"}} {
		want := now.AddDate(0, 0, -day.ago).Format("Mon 2 Jan: ") + day.says
		testkit.Equal(t, b.do("page.evaluate('[document.activeElement.ariaLabel, document.querySelector(`.reading`).textContent]')"), want+","+want)
		b.press("ArrowLeft")
	}
	testkit.Contains(t, s.do(404, "GET /usage?days=0", "").at("text"), "from 1 to 366 days")
}
