package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/talaria/talaria/internal/board"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/profile"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
)

// boardPoll is how often a stream looks for changes, as any process may make them.
const boardPoll = 200 * time.Millisecond

func boardRoutes() []route {
	const ok, created = http.StatusOK, http.StatusCreated
	return []route{
		handle("GET /api/board/boards", scopeAdmin, ok, "List the task boards, and the profiles that a task can be given to", (*call).listBoards),
		handle("POST /api/board/boards", scopeAdmin, created, "Create a board", (*call).createBoard),
		handle("GET /api/board/events?after", scopeAdmin, ok, "Follow every board's changes as events, from Last-Event-ID or after", (*call).followBoards),
		handle("GET /api/board/tasks?board&status&assignee&tenant&archived", scopeAdmin, ok, "List a board's tasks, with their links and counts", (*call).listTasks),
		handle("POST /api/board/tasks", scopeAdmin, created, "Create a task", (*call).createTask),
		handle("GET /api/board/tasks/{id}", scopeAdmin, ok, "Read a task, with its comments, history and runs", func(c *call, _ none) (board.Detail, error) {
			return askBoard[board.Detail](c, board.Request{Action: "show"})
		}),
		handle("PATCH /api/board/tasks/{id}", scopeAdmin, ok, "Change a task", (*call).editTask),
		handle("POST /api/board/tasks/{id}/move", scopeAdmin, ok, "Move a task to a status", changeTask(func(m taskMove) board.Request {
			return board.Request{Action: "move", Status: m.Status, Text: m.Summary, Result: m.Result}
		})),
		handle("POST /api/board/tasks/{id}/comments", scopeAdmin, created, "Comment on a task", changeTask(func(m taskComment) board.Request {
			return board.Request{Action: "comment", Text: m.Text}
		})),
		handle("POST /api/board/tasks/{id}/link", scopeAdmin, ok, "Have a task wait for another", changeLink("link")),
		handle("POST /api/board/tasks/{id}/unlink", scopeAdmin, ok, "Have it no longer wait", changeLink("unlink")),
	}
}

type boardList struct {
	Boards   []store.Board `json:"boards"`
	Profiles []string      `json:"profiles"`
}

type newBoard struct {
	Slug string `json:"slug"`
	Name string `json:"name,omitempty"`
}

type newTask struct {
	board.Fields
	Board   string   `json:"board,omitempty"`
	Status  string   `json:"status,omitempty"`
	Parents []string `json:"parents,omitempty"`
}

type taskMove struct {
	Status  string `json:"status"`
	Summary string `json:"summary,omitempty"`
	Result  string `json:"result,omitempty"`
}

type taskComment struct {
	Text string `json:"text"`
}

type taskLink struct {
	Parent string `json:"parent"`
}

// askBoard answers with the secrets masked.
func askBoard[T any](c *call, r board.Request) (T, error) {
	value, err := askBoardUnmasked[T](c, r)
	if err != nil {
		return value, err
	}
	return masked(c, value)
}

// masked returns a copy of a value, with the secrets in all its texts masked.
func masked[T any](c *call, value T) (safe T, _ error) {
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal([]byte(c.Runtime.Mask(string(data))), &safe)
	}
	return safe, err
}

func askBoardUnmasked[T any](c *call, r board.Request) (T, error) {
	r.Task = c.r.PathValue("id")
	reply, err := board.Do(c.ctx, c.Runtime.Home(), settings.OpenStore, r)
	if errors.Is(err, board.ErrNotFound) {
		err = refuse(http.StatusNotFound, "not_found", "%v", err)
	}
	value, _ := reply.Value.(T)
	return value, theirs(err)
}

func (c *call) listBoards(none) (boardList, error) {
	root, _ := config.Locate(c.Runtime.Home())
	boards, err := askBoard[[]store.Board](c, board.Request{Action: "boards"})
	return boardList{boards, profile.Root(root).Names()}, err
}

func (c *call) createBoard(b newBoard) (store.Board, error) {
	return askBoard[store.Board](c, board.Request{Action: "add board", Board: b.Slug, Text: b.Name})
}

func (c *call) listTasks(none) (board.Listing, error) {
	q := c.r.URL.Query()
	r := board.Request{Action: "list", Board: q.Get("board"), Status: q.Get("status"), All: q.Get("archived") == "true"}
	r.Assignee, r.Tenant = new(q.Get("assignee")), new(q.Get("tenant"))
	return askBoard[board.Listing](c, r)
}

func (c *call) createTask(t newTask) (store.Task, error) {
	return askBoard[store.Task](c, board.Request{Action: "create", Fields: t.Fields, Board: t.Board, Status: t.Status, Parents: t.Parents, Key: c.r.Header.Get("Idempotency-Key")})
}

func changeTask[In any](request func(In) board.Request) func(*call, In) (store.Task, error) {
	return func(c *call, in In) (store.Task, error) {
		if _, err := c.once("task_", false, func(*store.APIRequest) error {
			_, err := askBoard[store.Task](c, request(in))
			return err
		}); err != nil {
			return store.Task{}, err
		}
		d, err := askBoard[board.Detail](c, board.Request{Action: "show"})
		return d.Task, err
	}
}

// editTask puts back the secrets that its caller was shown masked.
func (c *call) editTask(f board.Fields) (store.Task, error) {
	now, err := askBoardUnmasked[board.Detail](c, board.Request{Action: "show"})
	for edited, stored := range map[*string]string{f.Title: now.Task.Title, f.Body: now.Task.Body} {
		if edited != nil && err == nil {
			*edited, err = c.revision(Editable{*edited, versionOfText(stored)})(stored)
		}
	}
	if err != nil {
		return store.Task{}, err
	}
	return changeTask(func(f board.Fields) board.Request { return board.Request{Action: "edit", Fields: f} })(c, f)
}

func changeLink(action string) func(*call, taskLink) (store.Task, error) {
	return changeTask(func(l taskLink) board.Request { return board.Request{Action: action, Parents: []string{l.Parent}} })
}

// followBoards begins with a "ready" event, after which no change is missed.
func (c *call) followBoards(none) (_ none, err error) {
	b, err := board.Open(c.ctx, c.Runtime.Home(), settings.OpenStore)
	if err != nil {
		return none{}, err
	}
	defer b.Store.Close()
	var last int64
	if from := cmp.Or(c.r.Header.Get("Last-Event-ID"), c.r.URL.Query().Get("after")); from == "" {
		err = b.Store.ReadCards(c.ctx, func(cards *store.Cards) error { last = cards.Revision(); return nil })
	} else if last, err = strconv.ParseInt(from, 10, 64); err != nil {
		err = invalid("Last-Event-ID and after take an event's id, or a listing's revision")
	}
	if err == nil {
		err = c.send(strconv.FormatInt(last, 10), "ready", none{})
	}
	for polls := 1; err == nil && keyed.Sleep(c.ctx, boardPoll); polls++ {
		var events []store.TaskEvent
		events, err = b.Since(c.ctx, last)
		if err = cmp.Or(err, c.recheck()); err == nil && len(events) > 0 {
			events, err = masked(c, events)
		}
		for i := 0; i < len(events) && err == nil; i++ {
			last = events[i].ID
			err = c.send(strconv.FormatInt(last, 10), "change", events[i])
		}
		if err == nil && polls%int(beatEvery/boardPoll) == 0 {
			err = c.write(":\n\n")
		}
	}
	return none{}, err
}
