package dashboard

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/board"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/profile"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
)

func boardRoutes() routes {
	return routes{"/board": visit.boardPage, "/board/{task}": visit.boardTaskPage}
}

// boardView is what a board's page and its tasks' pages have in common.
type boardView struct {
	board.Listing
	byID     map[string]store.Task
	profile  string
	profiles []string
	served   bool
	mask     func(string) string
}

func boardAsk[T any](v visit, r board.Request) (T, error) {
	reply, err := board.Do(v.ctx, v.Runtime.Home(), settings.OpenStore, r)
	if errors.Is(err, board.ErrNotFound) {
		err = fmt.Errorf("%w: the task or its board may have been removed", errNotFound)
	}
	value, _ := reply.Value.(T)
	return value, err
}

func (v visit) boardView(slug string) (boardView, error) {
	listing, err := boardAsk[board.Listing](v, board.Request{Action: "list", Board: slug, All: true})
	root, name := config.Locate(v.Runtime.Home())
	b := boardView{listing, map[string]store.Task{}, name, profile.Root(root).Names(), v.Store.Served(v.ctx), v.Runtime.Mask}
	for _, t := range b.Tasks {
		b.byID[t.ID] = t
	}
	return b, err
}

func (v visit) boardPage() (page, error) {
	b, err := v.boardView(v.query("board"))
	if err != nil {
		return page{}, err
	}
	all, err := boardAsk[[]store.Board](v, board.Request{Action: "boards"})
	return page{title: "Board", body: boardColumns(b, all, v.query("archived") == "true"), assets: []string{"board.css", "board.js"}, wide: true}, err
}

func (v visit) boardTaskPage() (page, error) {
	d, err := boardAsk[board.Detail](v, board.Request{Action: "show", Task: v.r.PathValue("task")})
	if err != nil {
		return page{}, err
	}
	b, err := v.boardView(d.Task.Board)
	return page{title: b.mask(d.Task.Title), body: boardTask(b, d), assets: []string{"board.css", "board.js"}}, err
}

// column has the tasks in the order in which they would start, or else the last to be done first.
func (b boardView) column(status string) []store.Task {
	tasks := slices.DeleteFunc(slices.Clone(b.Tasks), func(t store.Task) bool { return t.Status != status })
	slices.SortStableFunc(tasks, func(x, y store.Task) int { return y.Completed.Compare(x.Completed) })
	return tasks
}

// titleOf falls back on the id for an archived task that is past the listing's limit.
func (b boardView) titleOf(id string) string {
	if t, listed := b.byID[id]; listed {
		return b.mask(t.Title)
	}
	return id
}

// awaitable are the tasks that it would make sense for one to wait for.
func (b boardView) awaitable(by store.Task) []store.Task {
	return slices.DeleteFunc(slices.Clone(b.Tasks), func(t store.Task) bool {
		return t.ID == by.ID || t.Status == board.Archived || slices.Contains(by.Parents, t.ID) || slices.Contains(by.Children, t.ID)
	})
}

func boardAddress(slug string) string { return "/board?board=" + slug }

func boardName(b store.Board) string {
	if b.Slug == "default" && strings.EqualFold(b.Name, b.Slug) {
		return "Board"
	}
	return b.Name
}

// boardLabel names a status, or an attempt's outcome.
func boardLabel(status string) string {
	if status == board.Todo {
		return "Waiting"
	}
	return strings.ToUpper(status[:1]) + status[1:]
}

func boardMeaning(status string) string {
	return map[string]string{
		board.Triage: "Held until you decide", board.Todo: "Follows other tasks", board.Scheduled: "Put aside for later", board.Ready: "Starts once assigned",
		board.Blocked: "Needs a person", board.Done: "Lets others follow", board.Archived: "Off the board",
	}[status]
}
