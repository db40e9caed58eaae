package board

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/testkit"
)

func TestFieldsPastTheirLimitsAreRefused(t *testing.T) {
	long := func(n int) *string { return new(strings.Repeat("é", n+1)) }
	for want, r := range map[string]Request{
		"shorten it to 32000":           {Fields: Fields{Body: long(maxBody)}},
		"shorten it to 8000":            {Text: *long(maxNote)},
		"result":                        {Result: *long(maxBody)},
		"metadata":                      {Metadata: *long(maxNote)},
		"shorten it to 100":             {Author: *long(maxName)},
		"skills must be from 0 to 20":   {Fields: Fields{Skills: make([]string, maxSkills+1)}},
		"parents must be from 0 to 100": {Parents: make([]string, maxParents+1)},
		"from -1000 to 1000":            {Fields: Fields{Priority: new(maxPriority + 1)}},
		"retries must be from 0 to 100": {Fields: Fields{MaxRetries: new(maxRetries + 1)}},
		"to 604800":                     {TTL: maxRuntime + time.Second},
	} {
		testkit.Fails(t, r.check(), want)
	}
}

func TestAFullBoardTakesNoMore(t *testing.T) {
	home := t.TempDir()
	db, err := store.Open(t.Context(), home, "")
	testkit.OK(t, err)
	defer db.Close()
	testkit.OK(t, db.ChangeCards(t.Context(), func(c *store.Cards) error {
		for i := range maxTasks {
			c.Put(store.Task{ID: fmt.Sprint(i), Key: fmt.Sprint(i), Board: "default", Status: Todo})
		}
		for i := range maxBoards - 1 {
			c.PutBoard(fmt.Sprint(i), "full")
		}
		act := func(r Request) *act { return Board{Store: db, Root: home}.act(c, r) }
		_, err := act(Request{}).create()
		testkit.Fails(t, err, "2000 tasks, which is the limit")
		testkit.Fails(t, act(Request{Board: "more"}).checkSlug(false), "100 boards, which is the limit")
		testkit.Fails(t, act(Request{Board: strings.Repeat("x", 65)}).checkSlug(false), "up to 64")
		testkit.Fails(t, act(Request{Text: "more"}).comment(store.Task{Comments: maxComments}), "200 comments, which is the limit")
		child := store.Task{ID: "1", Board: "default", Parents: make([]string, maxParents)}
		testkit.Fails(t, act(Request{Parents: []string{"0"}}).link(child), "100 parents, which is the limit")
		return nil
	}))
}
