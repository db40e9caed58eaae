package store

import (
	"database/sql/driver"
	"fmt"
	"strings"
	"time"
)

// Task is a card on a board.
type Task struct {
	ID       string `json:"id"`
	Board    string `json:"board"`
	Title    string `json:"title"`
	Body     string `json:"body,omitempty"`
	Status   string `json:"status"`
	Assignee string `json:"assignee"`
	Tenant   string `json:"tenant,omitempty"`
	Priority int    `json:"priority"`
	// Workspace is "scratch", "dir:PATH" or "worktree:PATH", and Dir the folder that its last worker had.
	Workspace  string   `json:"workspace"`
	Dir        string   `json:"dir,omitempty"`
	Skills     []string `json:"skills"`
	MaxRuntime int      `json:"max_runtime_seconds,omitempty"`
	MaxRetries int      `json:"max_retries,omitempty"`
	Failures   int      `json:"failures"`
	// Summary says what was done, or why it is not going on.
	Summary  string `json:"summary,omitempty"`
	Result   string `json:"result,omitempty"`
	Metadata string `json:"metadata,omitempty"`
	// Untrusted says that a turn which had read strangers' text has written on it.
	Untrusted bool      `json:"untrusted,omitempty"`
	Created   time.Time `json:"created"`
	Completed time.Time `json:"completed,omitzero"`

	Key    string `json:"-"`
	Family string `json:"-"`
	Asker  Asker  `json:"-"`

	// These are only read. Waiting are the parents that are not complete.
	Parents  []string `json:"parents"`
	Children []string `json:"children"`
	Waiting  []string `json:"waiting_for"`
	Comments int      `json:"comment_count"`
}

// Asker is a chat, and the profile whose outbox reaches it.
type Asker struct {
	Profile string
	Target
}

const taskColumns = "id, board, key, family, title, body, status, assignee, tenant, priority, workspace, dir, skills, max_runtime, max_retries, " +
	"failures, summary, result, metadata, untrusted, created, completed, profile, platform, chat, thread"

func (t *Task) fields() []any {
	return []any{
		&t.ID, &t.Board, &t.Key, &t.Family, &t.Title, &t.Body, &t.Status, &t.Assignee, &t.Tenant, &t.Priority, &t.Workspace, &t.Dir, words{&t.Skills}, &t.MaxRuntime, &t.MaxRetries,
		&t.Failures, &t.Summary, &t.Result, &t.Metadata, &t.Untrusted, millis{&t.Created}, millis{&t.Completed}, &t.Asker.Profile, &t.Asker.Platform, &t.Asker.Chat, &t.Asker.Thread,
	}
}

// words is a list, stored with commas between.
type words struct{ into *[]string }

func (w words) Value() (driver.Value, error) { return strings.Join(*w.into, ","), nil }

func (w words) Scan(value any) error {
	text, _ := value.(string)
	*w.into = strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
	return nil
}

func (m millis) Value() (driver.Value, error) { return toMillis(*m.into), nil }

// put inserts a row, or replaces the one that has its key.
func (c *Cards) put(table, key, columns string, values []any) {
	places := make([]string, len(values))
	for i := range places {
		places[i] = fmt.Sprint("$", i+1)
	}
	c.exec(fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s) ON CONFLICT (%s) DO UPDATE SET (%[2]s) = (%[3]s)", table, columns, strings.Join(places, ", "), key), values...)
}

// Put stores a task.
func (c *Cards) Put(t Task) { c.put("tasks", "id", taskColumns, t.fields()) }

// TaskFilter narrows a listing. Empty fields match everything.
type TaskFilter struct {
	ID, Key, Board, Status, Assignee, Tenant string
	// Open leaves out the archived, and Assigned those that are nobody's.
	Open, Assigned bool
	Limit          int
}

// Tasks returns them in the order in which they would start, the archived last.
func (c *Cards) Tasks(f TaskFilter) []Task {
	var where conditions
	where.add(f.ID != "", "id = ?", f.ID)
	where.add(f.Key != "", "key = ?", f.Key)
	where.add(f.Board != "", "board = ?", f.Board)
	where.add(f.Status != "", "status = ?", f.Status)
	where.add(f.Assignee != "", "assignee = ?", f.Assignee)
	where.add(f.Tenant != "", "tenant = ?", f.Tenant)
	where.add(f.Open, "status <> ?", "archived")
	where.add(f.Assigned, "assignee <> ?", "")
	order := "priority DESC, number"
	if f.Status == "" {
		order = "status = 'archived', " + order
	}
	return collect(c, func(t *Task) []any {
		return append(t.fields(), words{&t.Parents}, words{&t.Children}, words{&t.Waiting}, &t.Comments)
	}, "SELECT "+taskColumns+`,
		(SELECT string_agg(parent, ',') FROM task_links WHERE child = t.id),
		(SELECT string_agg(child, ',') FROM task_links WHERE parent = t.id),
		(SELECT string_agg(parent, ',') FROM task_links JOIN tasks p ON p.id = parent WHERE child = t.id AND p.completed = 0),
		(SELECT count(*) FROM task_events WHERE task = t.id AND kind = 'comment')
		FROM tasks t WHERE `+fmt.Sprintf("%s ORDER BY %s LIMIT %d", &where, order, max(f.Limit, 1)), where.args...)
}

// Kin counts the tasks of a family.
func (c *Cards) Kin(family string) int64 {
	return c.number("SELECT count(*) FROM tasks WHERE family = $1", family)
}

// Link makes child wait for parent.
func (c *Cards) Link(parent, child string) {
	c.exec("INSERT INTO task_links (parent, child) VALUES ($1, $2) ON CONFLICT DO NOTHING", parent, child)
}

// Unlink undoes that.
func (c *Cards) Unlink(parent, child string) {
	c.exec("DELETE FROM task_links WHERE parent = $1 AND child = $2", parent, child)
}

// Leads reports whether to is from, or comes after it by any chain of links.
func (c *Cards) Leads(from, to string) bool {
	return c.number(`WITH RECURSIVE later (id) AS (SELECT id FROM tasks WHERE id = $1 UNION SELECT child FROM task_links JOIN later ON parent = id)
		SELECT count(*) FROM later WHERE id = $2`, from, to) > 0
}

// TaskRun is one attempt at a task. One with no session was claimed by hand, and expires.
type TaskRun struct {
	Task    string    `json:"task"`
	Attempt int       `json:"attempt"`
	Profile string    `json:"profile"`
	Session string    `json:"session,omitempty"`
	Began   time.Time `json:"began"`
	Expires time.Time `json:"expires,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Outcome string    `json:"outcome,omitempty"`
	Note    string    `json:"note,omitempty"`
}

const runColumns = "task, attempt, profile, session, began, expires, ended, outcome, note"

func (r *TaskRun) fields() []any {
	return []any{&r.Task, &r.Attempt, &r.Profile, &r.Session, millis{&r.Began}, millis{&r.Expires}, millis{&r.Ended}, &r.Outcome, &r.Note}
}

// PutRun stores one.
func (c *Cards) PutRun(r TaskRun) { c.put("task_runs", "task, attempt", runColumns, r.fields()) }

func (c *Cards) runs(where string, args ...any) []TaskRun {
	return collect(c, (*TaskRun).fields, "SELECT "+runColumns+" FROM task_runs WHERE "+where, args...)
}

// Runs returns a task's, oldest first.
func (c *Cards) Runs(task string) []TaskRun { return c.runs("task = $1 ORDER BY attempt", task) }

// OpenRuns returns those that have not ended.
func (c *Cards) OpenRuns() []TaskRun { return c.runs("ended = 0") }

// RunOf returns the one that a session is the worker of, or else the zero one.
func (c *Cards) RunOf(session string) TaskRun {
	return append(c.runs("session = $1 AND session <> ''", session), TaskRun{})[0]
}
