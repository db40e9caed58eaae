package board

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/store"
)

const firstBoard = "default"

// board returns the one that the request names, or else the current one.
func (a *act) board() (store.Board, error) {
	for _, b := range a.Boards() {
		if strings.EqualFold(b.Slug, a.Board) || a.Board == "" && b.Current {
			return b, nil
		}
	}
	return store.Board{}, fmt.Errorf("%w board %.70q; see: talaria kanban boards list", ErrNotFound, a.Board)
}

func boardLine(b store.Board) string {
	return fmt.Sprintf("%s  %s (%d)%s", b.Slug, b.Name, b.Open, cond.If(b.Current, ", the current one"))
}

func (a *act) current() (Reply, error) {
	b, err := a.board()
	return Reply{Value: b, Text: boardLine(b)}, err
}

func (a *act) boards() (Reply, error) {
	all, lines := a.Boards(), []string{}
	for _, b := range all {
		lines = append(lines, boardLine(b))
	}
	return Reply{Value: all, Text: strings.Join(lines, "\n")}, nil
}

func (a *act) changeBoard() (Reply, error) {
	b, err := a.board()
	if a.Action == "add board" {
		b.Slug, err = strings.ToLower(a.Board), a.checkSlug(err == nil)
	}
	if err = cmp.Or(err, fits("name", a.Text, maxName)); err != nil {
		return Reply{}, err
	}
	a.Record(store.TaskEvent{Board: b.Slug, Kind: a.Action, Author: a.Author})
	switch a.Action {
	case "remove board":
		return Reply{Value: b, Text: "Removed the board " + b.Slug + "."}, a.removeBoard(b)
	case "switch board":
		a.ChooseBoard(b.Slug)
	default:
		a.PutBoard(b.Slug, cmp.Or(strings.Join(strings.Fields(a.Text), " "), b.Slug))
	}
	return a.current()
}

func (a *act) checkSlug(taken bool) error {
	switch slug := strings.ToLower(a.Board); {
	case slug == "" || len(slug) > 64 || slug[0] == '-' || strings.Trim(slug, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
		return fmt.Errorf("%.70q cannot name a board; use up to 64 letters, digits, - and _", a.Board)
	case taken:
		return fmt.Errorf("there is a board %s already; choose another name", slug)
	case len(a.Boards()) >= maxBoards:
		return fmt.Errorf("there are %d boards, which is the limit; remove one", maxBoards)
	}
	return nil
}

func (a *act) removeBoard(b store.Board) error {
	switch {
	case b.Slug == firstBoard:
		return errors.New("the default board stays; archive its tasks instead")
	case len(a.Tasks(store.TaskFilter{Board: b.Slug, Status: Running})) > 0:
		return fmt.Errorf("a task of %s is running; block it first", b.Slug)
	case b.Open > 0 && !a.All:
		return fmt.Errorf("%s still has tasks (%d); archive them, or add --delete", b.Slug, b.Open)
	case b.Current:
		a.ChooseBoard(firstBoard)
	}
	a.DropBoard(b.Slug)
	return nil
}
