package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/talaria/talaria/internal/board"
	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
)

// openBoard does so when it is first asked. The first home's site has its store open already.
func (s *site) openBoard() (err error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.board.Store == nil && s.name == config.DefaultProfile {
		s.board = board.Board{Store: s.db, Root: s.home, Profile: s.name}
	} else if s.board.Store == nil {
		s.board, err = board.Open(s.work, s.home, settings.OpenStore)
	}
	return err
}

func (s *site) survey(o board.Options) (board.Survey, error) {
	if err := s.openBoard(); err != nil {
		return board.Survey{}, err
	}
	return s.board.Survey(s.work, o)
}

func (s *site) closeBoard() error {
	if s.board.Store == nil || s.board.Store == s.db {
		return nil
	}
	return s.board.Store.Close()
}

// dispatch does what the board needs, for every profile. Any number of gateways may, side by side.
func (s *site) dispatch(o board.Options) (begun []string, _ error) {
	found, err := s.survey(o)
	for _, e := range found.Owed {
		err = errors.Join(err, s.tell(e))
	}
	if !o.Dispatch {
		return nil, err
	}
	for _, run := range found.Running {
		if run.Session == "" && time.Now().After(run.Expires) {
			err = errors.Join(err, s.board.Fail(s.work, run, "its claim lapsed with no heartbeat", o))
		} else if run.Session != "" && !s.board.Store.Held(s.work, taskLock+run.Task) {
			begun = append(begun, run.Task)
		}
	}
	for _, t := range found.Next {
		run, failure := s.board.Claim(s.work, t.ID, o)
		if err = errors.Join(err, failure); run.Session != "" {
			begun = append(begun, t.ID)
		}
	}
	return begun, errors.Join(err, s.workers.Ensure(begun...))
}

// tell posts an outcome in the outbox of the profile that was asked. The key makes doing it twice harmless.
func (s *site) tell(e store.TaskEvent) error {
	t, _, err := s.board.Brief(s.work, e.Task)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("✅ Task %s is done: %s\n\n%s", verbatim(t.ID), verbatim(t.Title), clip.Ends(e.Text, 3000))
	if e.Kind == board.Blocked {
		text = fmt.Sprintf("⚠️ Task %s is blocked: %s\n\n%s\n\n/kanban unblock %[1]s lets it go on.", verbatim(t.ID), verbatim(t.Title), clip.Ends(e.Text, 3000))
	}
	if home, gone := config.Home(s.board.Root, t.Asker.Profile); gone == nil {
		db, err := settings.OpenStore(s.work, home)
		if err != nil {
			return err
		}
		err = (&post.Office{Store: db}).Post(s.work, fmt.Sprint("task:", t.ID, ":", e.ID), t.Asker.Target, post.Content{Text: text}, true)
		if err = errors.Join(err, db.Close()); err != nil {
			return err
		}
	}
	return s.board.Store.ChangeCards(s.work, func(c *store.Cards) error { c.Told(e.ID); return nil })
}

// Dispatch takes up the tasks that are ready or abandoned, with at most so many running, and waits for them.
// A gateway may be running or not.
func Dispatch(ctx context.Context, home string, most int, dry bool) (ids []string, err error) {
	s, err := openSite(&gateway{work: ctx, intake: ctx}, home)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.close(), ctx.Err()) }()
	o := s.settings().Kanban
	o.Dispatch, o.MaxInProgress = true, min(cmp.Or(most, o.MaxInProgress), o.MaxInProgress)
	if !dry {
		ids, err = s.dispatch(o)
		return append([]string{}, ids...), err
	}
	found, err := s.survey(o)
	ids = []string{}
	for _, t := range found.Next {
		ids = append(ids, t.ID)
	}
	return ids, err
}
