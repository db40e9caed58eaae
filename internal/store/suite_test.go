package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/pgtest"
	"github.com/talaria/talaria/internal/spend"
	"github.com/talaria/talaria/internal/sqlite"
	"github.com/talaria/talaria/internal/testkit"
)

// suite is a new store, on either database.
type suite struct {
	*Store
	t   *testing.T
	url string
}

func newSuite(t *testing.T, home, url string) suite {
	s, err := Open(t.Context(), home, url)
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, s.Close()) })
	return suite{s, t, url}
}

func TestBothDatabasesBehaveAlike(t *testing.T) {
	pgtest.Each(t, func(t *testing.T, fresh func() string) {
		for name, test := range map[string]func(*testing.T, suite){
			"sessions": testSessions, "log": testLog, "odd texts": testOddTexts, "search": testSearch, "approvals": testApprovals, "learning": testLearning,
			"spending": testSpending, "api": testAPI, "chats": testChats, "outbox": testOutbox, "runs": testRuns, "board": testBoard, "together": testTogether,
		} {
			t.Run(name, func(t *testing.T) { test(t, newSuite(t, t.TempDir(), fresh())) })
		}
	})
}

// must panics in place of taking t, so that it can wrap a call.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func each[T, U any](all []T, part func(T) U) (parts []U) {
	for _, one := range all {
		parts = append(parts, part(one))
	}
	return parts
}

// hour is a time that both databases give back as it is.
func hour(n int) time.Time {
	return time.UnixMilli(1_700_000_000_000).Add(time.Duration(n) * time.Hour)
}

// noise is a text that cannot be compressed.
func noise(bytes int) (text string) {
	for len(text) < bytes {
		text += rand.Text()
	}
	return text[:bytes]
}

func said(role core.Role, text string) core.Message {
	return core.Message{Role: role, Parts: []core.Part{{Kind: core.PartText, Text: text}}}
}

func (s suite) ok(errs ...error) {
	s.t.Helper()
	testkit.OK(s.t, cmp.Or(errs...))
}

func (s suite) put(row Session, setup core.Setup, bodies ...core.Body) {
	s.t.Helper()
	var log []core.Entry
	for i, body := range append([]core.Body{setup}, bodies...) {
		log = append(log, core.Entry{Seq: int64(i + 1), Parent: int64(i), Time: hour(1), Body: body})
	}
	row.Created = hour(0)
	s.ok(s.Put(s.t.Context(), row, log))
}

func (s suite) ids(f Filter) string {
	return strings.Join(each(must(s.List(s.t.Context(), f)), func(row Session) string { return row.ID }), " ")
}

func (s suite) found(q Query) string {
	q.Limit, q.Sort = 10, "oldest"
	return strings.Join(each(must(s.Search(s.t.Context(), q)), func(h Hit) string { return fmt.Sprint(h.Session.ID, h.Seq) }), " ")
}

// dump is every row of some tables, spelt alike for both databases.
func (s suite) dump(tables ...string) (rows []string) {
	for _, table := range tables {
		all := must(s.db.QueryContext(s.t.Context(), "SELECT * FROM "+table+" ORDER BY 1, 2"))
		values := each(must(all.Columns()), func(string) any { return new(any) })
		for all.Next() {
			s.ok(all.Scan(values...))
			rows = append(rows, table+": "+strings.Join(each(values, func(place any) string {
				switch v := (*place.(*any)).(type) {
				case []byte:
					return string(v)
				case bool:
					if v {
						return "1"
					}
					return "0"
				default:
					return fmt.Sprint(v)
				}
			}), "|"))
		}
		s.ok(all.Err(), all.Close())
	}
	return rows
}

func (s suite) tables() []string {
	return must(query(s.t.Context(), s.Store, sqlite.Column[string],
		s.either("SELECT name FROM sqlite_schema WHERE type = 'table'", "SELECT tablename FROM pg_tables WHERE schemaname = current_schema AND tablename <> 'migrations'")))
}

func seqs(entries []core.Entry) []int64 {
	return each(entries, func(e core.Entry) int64 { return e.Seq })
}

func testSessions(t *testing.T, s suite) {
	ctx := t.Context()
	testkit.Equal(t, s.HasSessions(ctx), false)
	testkit.Contains(t, s.String(), s.either(File, "PostgreSQL at 127.0.0.1"))
	for i, title := range []string{"Élan Plan", "Élan plan #2", "Élan plan #10", "Élan planet", "Élan plan 2", "Élan plan #b"} {
		s.put(Session{ID: fmt.Sprint("s", i), Title: title, Updated: hour(9 - i)}, core.Setup{Source: "cli"})
	}
	s.put(Session{ID: "20240101_a", Updated: hour(1)}, core.Setup{Source: SubagentSource, Parent: "s0"})
	s.ok(s.Create(ctx, "20240101_b", core.Setup{Source: "api"}, hour(0)))
	testkit.Equal(t, s.Create(ctx, "s0", core.Setup{}, hour(0)), ErrExists)
	for want, f := range map[string]Filter{
		"s0 s1 s2": {Name: "Élan PLAN"}, "s1": {Name: "Élan plan #2"}, "20240101_a 20240101_b": {Name: "20240101_"}, "": {Name: "2024"}, "s0 s1 s2 s3 s4 s5": {Offset: -1},
		"s1 s2": {Source: "cli", Limit: 2, Offset: 1}, "20240101_a": {Source: SubagentSource, Parent: "s0"}, "s5 20240101_a 20240101_b": {Before: hour(5)},
	} {
		testkit.Equal(t, s.ids(f), want)
	}
	s.ok(s.Rename(ctx, "s3", "Mine", ByPerson), s.Rename(ctx, "s3", "A model's", ByModel))
	s.ok(s.Adopt(ctx, "s3", core.Setup{Dir: "/first"}), s.Adopt(ctx, "s3", core.Setup{Dir: "/second"}))
	testkit.Equal(t, must(s.Get(ctx, "s3")), Session{ID: "s3", Title: "Mine", Named: ByPerson, Source: "cli", Dir: "/first", Created: hour(0), Updated: hour(6)})
	_, err := s.Get(ctx, "none")
	testkit.Fails(t, err, "no such session")
	testkit.Equal(t, must(s.Sources(ctx)), []string{"cli", SubagentSource})
	stats := must(s.Stats(ctx))
	testkit.Equal(t, []any{stats.Sessions, stats.BySource["cli"], stats.Bytes > 0, s.HasSessions(ctx)}, []any{7, 6, true, true})
}

func testLog(t *testing.T, s suite) {
	ctx, long := t.Context(), said(core.RoleAssistant, strings.Repeat("long ", deflateAbove))
	s.put(Session{ID: "log"}, core.Setup{Source: "log"}, said(core.RoleUser, "one"), long, core.End{})
	for _, key := range []string{"k", "k", "l"} {
		testkit.Equal(t, must(s.Submit(ctx, "log", core.Input{Key: key, Op: core.Say{Text: "say " + key}}, hour(2))), 4)
	}
	_, err := s.Submit(ctx, "none", core.Input{Op: core.Say{}}, hour(2))
	testkit.Fails(t, err, "no such session")
	more := []core.Entry{
		{Seq: 5, Parent: 4, Time: hour(3), Body: said(core.RoleUser, "say k")},
		{Seq: 6, Parent: 5, Time: hour(3), Body: core.Ask{ID: "q", Expires: time.Now().Add(time.Hour)}},
	}
	s.ok(s.Append(ctx, "log", more, "k"))
	testkit.Fails(t, s.Append(ctx, "log", []core.Entry{{Seq: 7, Body: core.Resumed{}}, more[0]}, "l"), s.either("UNIQUE", "unique"))
	inbox := must(s.Inbox(ctx, "log"))
	testkit.Equal(t, []any{len(inbox), inbox[0].Key, must(s.Get(ctx, "log")).Title}, []any{1, "l", "say k"})
	testkit.Equal(t, must(s.Entries(ctx, "log", 2))[0], core.Entry{Seq: 3, Parent: 2, Time: hour(1), Body: long})
	var back []core.Entry
	for e, err := range s.Backwards(ctx, "log", 0) {
		back = append(back, must(e, err))
	}
	testkit.Equal(t, seqs(back), []int64{6, 5, 4, 3, 2, 1})
	testkit.Equal(t, []int64{must(s.Load(ctx, "log", 0)).Head, must(s.Load(ctx, "log", 3)).Head, must(s.BeforeLastTurn(ctx, "log"))}, []int64{6, 3, 4})
	testkit.Equal(t, seqs(must(s.Choices(ctx, "log"))), []int64{1})
	testkit.Equal(t, seqs(must(s.Around(ctx, "log", 3, 1))), []int64{2, 3, 5})
	testkit.Equal(t, seqs(must(s.RecentMessages(ctx, "log", 2))), []int64{5, 3})
	seq := func(n Notable) int64 { return n.Seq }
	testkit.Equal(t, each(must(s.OpenAsks(ctx, hour(0))), seq), []int64{6})
	testkit.Equal(t, each(must(s.Ends(ctx, hour(1))), seq), []int64{4})
}

func testOddTexts(t *testing.T, s suite) {
	ctx, odd, long, key := t.Context(), "before\x00 \xff\xfe after", noise(10_000), noise(2000)
	s.put(Session{ID: "odd", Title: odd}, core.Setup{Dir: odd}, core.Result{Output: core.Output{Text: "nul\x00byte " + long}})
	testkit.Equal(t, must(s.Entries(ctx, "odd", 1))[0].Body.(core.Result).Text, "nul\x00byte "+long)
	testkit.Equal(t, s.found(Query{Text: "nul\x00byte \xff"}), "odd2")
	testkit.Equal(t, s.ids(Filter{Name: odd}), "odd")
	s.ok(s.SetMark(ctx, odd, odd), s.Post(ctx, Letter{Key: key, Body: odd}, ""), s.Arrive(ctx, Arrival{Key: key, Lane: "odd", Body: odd}))
	for _, text := range []string{must(s.Mark(ctx, odd)), must(s.Letter(ctx, key)).Body, must(s.Arrivals(ctx, "odd"))[0].Body} {
		testkit.Contains(t, text, "before", "after")
	}
	must(s.Submit(ctx, "odd", core.Input{Key: key, Op: core.Say{Text: "a\x00b"}}, hour(1)))
	testkit.Equal(t, must(s.Inbox(ctx, "odd"))[0].Op.(core.Say).Text, "a\x00b")
	grant := Grant{Name: long, Session: "odd"}
	s.ok(s.Rename(ctx, "odd", long, ByPerson), s.Grant(ctx, grant), s.Grant(ctx, grant))
	testkit.Equal(t, s.ids(Filter{Name: long}), "odd")
	testkit.Equal(t, must(s.Standing(ctx, "odd")), []string{long})
	if s.Cluster != nil {
		testkit.Fails(t, s.SetMark(ctx, long, "x"), "2,000 bytes")
	}
}

func testSearch(t *testing.T, s suite) {
	ctx := t.Context()
	s.put(Session{ID: "a"}, core.Setup{Source: "cli"}, said(core.RoleUser, "the kestrel flies"), said(core.RoleAssistant, "a kestrel 面包展览会"), core.Result{Output: core.Output{Text: "getKestrelName"}})
	s.put(Session{ID: "b", Title: "quixotic"}, core.Setup{Source: "api", Dir: "quixotic"}, said(core.RoleUser, "quixotic kestrel"))
	s.put(Session{ID: "c"}, core.Setup{Source: ReviewSource}, said(core.RoleUser, "kestrel"))
	s.ok(s.Index(ctx))
	for want, q := range map[string]Query{
		"a2 a3 a4 b2": {Text: "kestrel"}, "a2": {Text: `"kestrel flies"`}, "a3": {Text: "包展"}, "a2 b2": {Text: "fl* OR quixotic"}, "a3 b2": {Text: `"kestrel" NOT flies`},
		"a3 a4": {Text: "estre", Roles: []core.Role{core.RoleAssistant, core.RoleTool}}, "b2": {Text: "kestrel", Source: "api"}, "a2 a3 a4": {Text: "kestrel", Session: "a"},
	} {
		testkit.Equal(t, s.found(q), want)
	}
	must(s.Submit(ctx, "b", core.Input{Key: "k", Op: core.Say{Text: "quixotic"}}, hour(1)))
	s.Decide(Decision{Session: "b", Reason: "quixotic"}, Grant{Session: "b", Name: "quixotic"})
	s.ok(s.Accept(ctx, APIRequest{ID: "quixotic", Session: "b"}), s.Bind(ctx, "b", "", Target{Chat: "quixotic"}, hour(1)), s.Delete(ctx, []string{"b", "none"}))
	testkit.Equal(t, s.found(Query{Text: "kestrel"}), "a2 a3 a4")
	testkit.Lacks(t, fmt.Sprint(s.dump(s.tables()...)), "quixotic")
}

func testApprovals(t *testing.T, s suite) {
	ctx, always, once := t.Context(), Grant{Name: "b", Time: hour(1)}, Grant{Name: "Z", Session: "asks", Time: hour(2)}
	s.put(Session{ID: "asks"}, core.Setup{})
	decision := Decision{Time: hour(1), Session: "asks", Tool: "terminal", Outcome: "allowed", Reason: "why"}
	s.Decide(decision, once)
	s.ok(s.Grant(ctx, always), s.Grant(ctx, always), s.Grant(ctx, Grant{Name: "lost", Session: "none"}))
	testkit.Equal(t, must(s.Decisions(ctx, -1)), []Decision{decision})
	testkit.Equal(t, must(s.Standing(ctx, "asks")), []string{"Z", "b"})
	testkit.Equal(t, must(s.Grants(ctx)), []Grant{always, once})
	s.ok(s.Withdraw(ctx, "asks", "Z"))
	testkit.Equal(t, []bool{must(s.Revoke(ctx, "Z", "")), must(s.Revoke(ctx, "", "b"))}, []bool{false, true})
}

func testLearning(t *testing.T, s suite) {
	ctx, change := t.Context(), Change{Time: hour(1), Kind: "memory", State: "proposed", Edit: "{}"}
	s.ok(s.AddChange(ctx, &change))
	change.State = "made"
	s.ok(s.SetChangeState(ctx, change.ID, change.State))
	testkit.Equal(t, must(s.Changes(ctx, ChangeFilter{ID: change.ID, Kind: "memory", State: "made"})), []Change{change})

	s.put(Session{ID: "owes"}, core.Setup{}, core.End{})
	s.Owe("owes", "review", hour(1), hour(5))
	s.Owe("owes", "review", hour(2), hour(6))
	testkit.Equal(t, must(s.Due(ctx, "review", hour(0), hour(5))), nil)
	s.Hasten("owes", "review", hour(3))
	testkit.Equal(t, must(s.Due(ctx, "review", hour(0), hour(5))), []string{"owes"})
	s.ok(s.Append(ctx, "owes", []core.Entry{{Seq: 3, Body: core.Result{}}, {Seq: 4, Body: core.End{}}}, ""), s.Settle(ctx, "owes", "review", 2, hour(7)))
	testkit.Equal(t, must(s.Followup(ctx, "owes", "review")), Followup{Done: 2, Turns: 1, Calls: 1})
	testkit.Equal(t, must(s.Due(ctx, "review", hour(7), hour(7))), []string{"owes"})
}

func testSpending(t *testing.T, s suite) {
	ctx, scope := t.Context(), spend.Scope{Session: "s", Turn: 2, Source: "cron", Job: "j"}
	s.ok(s.Record(ctx, spend.Call{Scope: scope, Time: hour(0), Model: "free", Usage: core.Usage{Input: 1}}),
		s.Record(ctx, spend.Call{Scope: scope, Time: hour(24), Model: "paid", Usage: core.Usage{Input: 2, Cost: 0.5}, Priced: true}))
	for by, want := range map[string]string{"": "[ 2 3 0.5]", "model": "[paid 1 2 0.5 free 1 1 0]", "job": "[j 2 3 0.5]", "day": "[2023-11-14 1 1 0 2023-11-15 1 2 0.5]"} {
		totals := must(s.Totals(ctx, spend.Query{By: by, Session: "s", Turn: 2, Source: "cron", Job: "j", Since: hour(0).UTC()}))
		testkit.Equal(t, fmt.Sprint(each(totals, func(t spend.Total) string { return fmt.Sprint(t.Group, " ", t.Calls, t.Input, t.Cost) })), want)
	}
	s.ok(s.UseCredential(ctx, "c", hour(1)), s.UseCredential(ctx, "c", hour(2)), s.RestCredential(ctx, "c", hour(3), "429"))
	testkit.Equal(t, must(s.Credentials(ctx))["c"], CredentialState{"c", 2, hour(2).UnixNano(), hour(3), "429"})
}

func testAPI(t *testing.T, s suite) {
	ctx, key := t.Context(), APIKey{Name: "n", Digest: "d", Scopes: []string{"a", "b"}, Created: hour(1)}
	testkit.Equal(t, []bool{must(s.AddAPIKey(ctx, key)), must(s.AddAPIKey(ctx, key))}, []bool{true, false})
	testkit.Equal(t, [][]APIKey{must(s.APIKeys(ctx, "")), must(s.APIKeys(ctx, "d")), must(s.APIKeys(ctx, "x"))}, [][]APIKey{{key}, {key}, nil})
	testkit.Equal(t, []bool{must(s.RevokeAPIKey(ctx, "n")), must(s.RevokeAPIKey(ctx, "n"))}, []bool{true, false})

	r := APIRequest{ID: "r", Client: "c", Digest: "d", Session: "api", Thread: "t", Time: hour(1), Head: 1, Open: true}
	s.put(Session{ID: "api"}, core.Setup{})
	must(s.Submit(ctx, "api", core.Input{Key: "r", Op: core.Say{}}, hour(1)))
	s.ok(s.Accept(ctx, r), s.Accept(ctx, r))
	testkit.Equal(t, must(s.APIRequests(ctx, r, -1)), []APIRequest{r})
	testkit.Equal(t, []bool{must(s.ContinueRequest(ctx, "r")), must(s.ContinueRequest(ctx, "r"))}, []bool{true, false})
	s.CloseRequest("r")
	s.ok(s.WithdrawRequest(ctx, r), s.ForgetRequest(ctx, "r"))
	now := must(s.APIRequests(ctx, APIRequest{Thread: "t"}, 1))[0]
	testkit.Equal(t, []any{now.ID == "r", now.Open, now.Withdrawn, len(must(s.Inbox(ctx, "api")))}, []any{false, false, true, 0})

	s.ok(s.AddTicket(ctx, "old", hour(0)), s.AddTicket(ctx, "new", time.Now().Add(time.Hour)))
	testkit.Equal(t, []bool{must(s.TakeTicket(ctx, "old")), must(s.TakeTicket(ctx, "new")), must(s.TakeTicket(ctx, "new"))}, []bool{false, true, false})
}

func testChats(t *testing.T, s suite) {
	ctx, to := t.Context(), Target{"telegram", "7", "1"}
	for _, key := range []string{"a", "a", "b", "c"} {
		s.ok(s.Arrive(ctx, Arrival{Key: key, Lane: "lane", Time: hour(2), Body: key}, [2]string{"place:" + key, key}))
	}
	testkit.Equal(t, must(s.WaitingLanes(ctx)), []string{"lane"})
	waiting := must(s.Arrivals(ctx, "lane"))
	waiting[0].Body, waiting[0].Begun = "ab", true
	s.ok(s.Begin(ctx, waiting[0], waiting[1].ID))
	testkit.Equal(t, must(s.Arrivals(ctx, "lane")), []Arrival{waiting[0], waiting[2]})
	s.put(Session{ID: "chat"}, core.Setup{})
	s.ok(s.Bind(ctx, "", "lane", to, hour(0)), s.Bind(ctx, "chat", "lane", to, hour(1)), s.Handled(ctx, waiting[0], true), s.SetDraft(ctx, "chat", "m"))
	testkit.Equal(t, must(s.Lane(ctx, "lane")), Lane{"chat", hour(2), hour(2)})
	s.ok(s.Append(ctx, "chat", []core.Entry{{Seq: 2, Body: core.Resumed{}}}, ""))
	testkit.Equal(t, must(s.Unrelayed(ctx)), []string{"chat"})
	s.ok(s.Relayed(ctx, "chat", 2))
	testkit.Equal(t, must(s.Route(ctx, "chat")), Route{to, 2, "m"})
	must(s.Submit(ctx, "chat", core.Input{Key: "k", From: core.Speaker{ID: "ann"}, Op: core.Say{}}, hour(1)))
	testkit.Equal(t, must(s.Addressed(ctx)), map[string][]core.Speaker{"chat": {{ID: "ann"}}})
	s.ok(s.SetMark(ctx, "place:b", ""), s.SetMark(ctx, "place:Z", "z"), s.SetMark(ctx, "places", "other"), s.Forget(ctx, hour(3), hour(0)))
	testkit.Equal(t, must(s.Marks(ctx, "place:")), []string{"z", "a", "c"})
	testkit.Equal(t, []bool{must(s.Arrived(ctx, "a")), must(s.Arrived(ctx, "c"))}, []bool{false, true})
}

func testOutbox(t *testing.T, s suite) {
	ctx, to, key := t.Context(), Target{"slack", "C1", ""}, func(l Letter) string { return l.Key }
	for _, name := range []string{"m:2", "m:2", "m:1"} {
		s.ok(s.Post(ctx, Letter{Key: name, Target: to, Body: "hi", Mirror: name == "m:1"}, ""))
	}
	testkit.Equal(t, each(must(s.Letters(ctx, "m:")), key), []string{"m:1", "m:2"})
	testkit.Equal(t, each(must(s.Mirrored(ctx, to, hour(0), time.Now().Add(time.Hour), 5)), key), []string{"m:1"})
	first := must(s.NextLetter(ctx, to))
	first.State, first.Parts, first.Error = Failed, 1, "gone"
	s.ok(s.Track(ctx, first))
	testkit.Equal(t, must(s.Letter(ctx, "m:2")), first)
	s.ok(s.Resend(ctx, first))
	testkit.Contains(t, fmt.Sprint(each(must(s.Backlogs(ctx)), func(b Backlog) string { return fmt.Sprint(b.Chat, "=", b.Count) })), "C1=2")
	first.State = Sent
	s.ok(s.Track(ctx, first))
	testkit.Equal(t, []string{must(s.Letter(ctx, "m:2")).Body, must(s.NextLetter(ctx, to)).Key}, []string{"", "m:1"})
}

func testRuns(t *testing.T, s suite) {
	ctx, plan := t.Context(), Schedule{Job: "j", Spec: "hourly", Zone: "UTC", Next: hour(1)}
	s.ok(s.Reschedule(ctx, []Schedule{plan}), s.Reschedule(ctx, []Schedule{{Job: "j", Spec: "hourly"}}))
	testkit.Equal(t, must(s.Schedules(ctx))["j"], plan)
	s.ok(s.Claim(ctx, []Claim{{"j", hour(1), hour(2)}}), s.Trigger(ctx, "j", hour(1)))
	run := must(s.OpenRuns(ctx))[0]
	run.Began, run.Ended, run.State, run.Text = hour(1), hour(2), "error", "why"
	s.ok(s.SaveRun(ctx, run, Letter{Key: "told", Body: "why"}))
	testkit.Equal(t, []any{must(s.Runs(ctx, "j", 5)), must(s.EndedRuns(ctx, hour(2))), must(s.Failures(ctx, "j")), must(s.Letter(ctx, "told")).Body}, []any{[]Run{run}, []Run{run}, 1, "why"})
	s.ok(s.Trigger(ctx, "j", hour(3)), s.Forget(ctx, hour(0), hour(9)), s.Unschedule(ctx, "j"))
	testkit.Equal(t, each(must(s.Runs(ctx, "", -1)), func(r Run) time.Time { return r.Due }), []time.Time{hour(3)})
	testkit.Equal(t, len(must(s.Schedules(ctx))), 0)
}

func testBoard(t *testing.T, s suite) {
	ctx, run := t.Context(), TaskRun{Task: "a", Attempt: 1, Session: "worker", Began: hour(1)}
	task := Task{ID: "b", Key: "b", Board: "Work", Family: "f", Title: "t", Status: "todo", Assignee: "me", Tenant: "x", Priority: 2, Skills: []string{"x", "y"}, Untrusted: true, Created: hour(1)}
	s.ok(s.ChangeCards(ctx, func(c *Cards) error {
		c.PutBoard("Work", "Old")
		c.PutBoard("Work", "New")
		c.ChooseBoard("Work")
		for _, id := range []string{"a", "b", "c"} {
			c.Put(Task{ID: id, Key: id, Board: "Work", Family: "f"})
			c.Record(TaskEvent{Board: "Work", Task: id, Kind: "comment", Text: "nul\x00", Owed: true})
		}
		c.Put(task)
		c.Link("a", "b")
		c.Link("b", "c")
		c.Link("a", "c")
		c.Unlink("a", "c")
		c.PutRun(TaskRun{Task: "a", Attempt: 1})
		c.PutRun(run)
		c.Told(c.Revision())
		return nil
	}))
	testkit.Fails(t, s.ChangeCards(ctx, func(c *Cards) error { c.DropBoard("Work"); c.Link("no", "such"); return nil }), s.either("FOREIGN", "foreign"))
	task.Parents, task.Children, task.Waiting, task.Comments = []string{"a"}, []string{"c"}, []string{"a"}, 1
	s.ok(s.ReadCards(ctx, func(c *Cards) error {
		testkit.Equal(t, c.Boards(), []Board{{"Work", "New", true, 3}, {"default", "Default", false, 0}})
		testkit.Equal(t, c.Tasks(TaskFilter{"b", "b", "Work", "todo", "me", "x", true, true, 5}), []Task{task})
		testkit.Equal(t, each(c.Tasks(TaskFilter{Limit: 5}), func(t Task) string { return t.ID }), []string{"b", "a", "c"})
		testkit.Equal(t, []bool{c.Leads("a", "c"), c.Leads("a", "a"), c.Leads("c", "a")}, []bool{true, true, false})
		testkit.Equal(t, []int{int(c.Kin("f")), len(c.Owed()), len(c.Events("a")), len(c.EventsAfter(1))}, []int{3, 2, 1, 2})
		testkit.Equal(t, [][]TaskRun{c.Runs("a"), c.OpenRuns(), {c.RunOf("worker")}}, [][]TaskRun{{run}, {run}, {run}})
		return nil
	}))
	s.ok(s.ChangeCards(ctx, func(c *Cards) error {
		c.PutBoard("gone", "Gone")
		c.Put(Task{ID: "d", Board: "gone", Family: "g"})
		c.DropBoard("gone")
		testkit.Equal(t, []int64{c.Kin("g"), c.Revision()}, []int64{0, 3})
		return nil
	}))
}

// testTogether has two processes share a home, or on PostgreSQL two homes a database.
func testTogether(t *testing.T, s suite) {
	ctx, other := t.Context(), newSuite(t, s.either(s.home, t.TempDir()), s.url)
	s.ok(s.Reschedule(ctx, []Schedule{{Job: "j", Next: hour(1)}}))
	var all sync.WaitGroup
	for i, by := range []suite{s, other, s, other} {
		all.Go(func() {
			testkit.Equal(t, by.Claim(ctx, []Claim{{"j", hour(1), hour(2)}}), nil)
			for id := range 40 { // these share a setup, which goes with the last of them
				name := fmt.Sprint(i, "-", id)
				testkit.Equal(t, by.Create(ctx, name, core.Setup{}, hour(0)), nil)
				testkit.Equal(t, by.write(ctx, func(ctx context.Context, tx *sql.Tx) error { // as Delete, which would wait for SQLite's other writers
					_, err := by.deleteRows(ctx, tx, []string{name})
					return err
				}), nil)
			}
		})
	}
	all.Wait()
	testkit.Equal(t, []int{len(must(s.Runs(ctx, "j", 5))), must(s.Schedules(ctx))["j"].Completed, len(s.dump("setups"))}, []int{1, 1, 0})

	_, unlock, err := s.Lock(ctx, "name")
	s.ok(err)
	_, second, err := other.TryLock(ctx, "name")
	testkit.Equal(t, []any{second == nil, err, other.Held(ctx, "name"), other.Served(ctx)}, []any{true, nil, true, false})
	unlock()
	_, unlock, err = other.Lock(ctx, "name")
	s.ok(err)
	unlock()
	testkit.Equal(t, s.Held(ctx, "name"), false)
}
