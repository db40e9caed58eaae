package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/front/batch"
	"github.com/talaria/talaria/internal/queue"
	"github.com/talaria/talaria/internal/store"
)

// crews have one worker for each lane, job, task, sample, session and chat.
type crews struct {
	queue                                           *queue.Queue
	lanes, runs, workers, relays, drivers, couriers *queue.Kind
	samples                                         *queue.Kind
}

// shift is a site at one piece of work. In a cluster its work also ends when that has gone to another node.
type shift struct {
	*site
	work context.Context
}

// cutOff reports whether work has ended through no fault of its own, and is to go on later.
func (s shift) cutOff(err error) bool {
	return s.work.Err() != nil || errors.Is(err, store.ErrUnreachable)
}

func (s *site) hire() {
	s.queue = &queue.Queue{Work: s.work, Store: s.db, Log: s.log}
	add := func(name string, do func(shift, string) error) *queue.Kind {
		return s.queue.Add(name, func(ctx context.Context, key string) error { return do(shift{s, ctx}, key) })
	}
	s.lanes, s.runs, s.workers = add("message", shift.serve), add("cron", shift.run), add("task", shift.attempt)
	s.relays, s.drivers, s.couriers = add("chat", shift.relay), add("turn", shift.driveRequests), add("delivery", shift.deliver)
	s.samples = add(batch.Kind, func(s shift, id string) error { return batch.Serve(s.work, s.db, s.home, id) })
	s.relays.Near, s.drivers.Near, s.couriers.Near = s.nodeOfSession, s.nodeOfSession, s.nodeOfBot
}

func (s *site) nodeOfSession(ctx context.Context, id string) (string, error) {
	w, err := s.db.Whereabouts(ctx, id)
	return w.Node, err
}

// botFor returns the one that reaches a chat, which may be the first profile's, or nil.
func (s *site) botFor(chat string) *bot {
	for _, b := range slices.Concat(s.bots, s.sites[0].bots) {
		if strings.HasPrefix(chat, b.Name+":") {
			return b
		}
	}
	return nil
}

func (s *site) nodeOfBot(ctx context.Context, chat string) (string, error) {
	if b := s.botFor(chat); b != nil {
		return b.db.Cluster.Holder(ctx, queue.BotLock+b.Name)
	}
	return "", nil
}

// deliver leaves a chat's letters to the node that has its connection, if another has.
func (s shift) deliver(chat string) error {
	if s.queue.Shared() {
		if node, err := s.nodeOfBot(s.work, chat); err != nil || s.botFor(chat) == nil || node != "" && node != s.db.Cluster.Node {
			return err
		}
	}
	platform, id, _ := strings.Cut(chat, ":")
	return s.office.Carry(s.work, store.Target{Platform: platform, Chat: id})
}

// unannouncedAfter is when a request of the API has surely been submitted, if it ever will be.
const unannouncedAfter = 5 * time.Second

// leftRequests returns a session's open requests that are that old, or with "" those of all.
func (s *site) leftRequests(session string) ([]store.APIRequest, error) {
	open, err := s.db.APIRequests(s.work, store.APIRequest{Session: session, Open: true}, -1)
	return slices.DeleteFunc(open, func(r store.APIRequest) bool { return time.Since(r.Time) < unannouncedAfter }), err
}

// driveRequests does a session's work for the API of any node. It closes the requests, as the node that took them may have died.
func (s shift) driveRequests(id string) error {
	left, err := s.leftRequests(id)
	if err != nil {
		return err
	}
	waiter := waiter{site: s.site}
	defer waiter.park(false)
	after, err := s.db.BeforeLastTurn(s.work, id)
	if err != nil {
		return err
	}
	for ev, err := range s.rt.Work(s.work, id, after) {
		if err != nil && !errors.Is(err, talaria.ErrNoSession) {
			return err
		} else if ev.Entry != nil {
			_, asks := ev.Entry.Body.(core.Ask)
			waiter.park(asks)
		}
	}
	for _, r := range left {
		s.db.CloseRequest(r.ID)
	}
	return nil
}

// waiter counts a worker among the parked while its turn waits for an answer.
type waiter struct {
	site    *site
	waiting bool
}

func (w *waiter) park(waiting bool) {
	if waiting != w.waiting {
		w.site.parked.Add(cond.Pick[int64](waiting, 1, -1))
	}
	w.waiting = waiting
}
