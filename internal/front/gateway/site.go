package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/board"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/front/api"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/secrets"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
)

// terminal is the speaker whose turns a gateway leaves alone.
const terminal = "cli"

// site is one profile that is being served.
type site struct {
	*gateway
	name, home string
	rt         *talaria.Runtime
	db         *store.Store
	office     *post.Office
	log        *slog.Logger
	unlock     func()
	bots       []*bot
	host       backend.Backend // for scripts
	scheduler
	board   board.Board
	opening sync.Mutex // the board
	// door is the HTTP API, and shut says why it cannot listen.
	door *api.Server
	shut string

	// current are the settings as they are on disk, so that a change of who is allowed counts at once.
	current     atomic.Pointer[settings.Settings]
	stamp, seen string
	stale       bool
	// These are from the last look.
	failure  string
	backlogs []store.Backlog

	crews
	parked, received, turns atomic.Int64
}

func openSite(g *gateway, home string) (_ *site, err error) {
	s := &site{gateway: g, home: home, unlock: func() {}}
	s.stamp = s.settingsStamp()
	cfg, err := settings.Load(home)
	if err != nil {
		return nil, err
	}
	s.current.Store(cfg)
	if s.rt, err = talaria.Open(g.work, talaria.Options{Home: home, Patience: cfg.Approvals.GatewayTimeout, Chats: len(g.sites) > 0}); err != nil {
		return nil, err
	}
	if s.db, err = cfg.Store(g.work); err != nil {
		return nil, errors.Join(err, s.rt.Close())
	}
	_, s.name = config.Locate(home)
	s.log = s.rt.Log().With("component", "gateway")
	s.hire()
	s.office = cfg.Office(s.db, s.log)
	s.host = local.New(&sandbox.Planner{Home: home}, false, func() []string { return secrets.Clean(os.Environ()) })
	s.book = cfg.Jobs(s.office)
	s.slots = make(chan struct{}, cmp.Or(cfg.Cron.Parallel, defaultParallel))
	if err := s.buildDoor(cfg); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *site) settings() *settings.Settings { return s.current.Load() }

// lock tries for a moment, as others take it briefly to see whether we are there.
func (s *site) lock() error {
	for range 50 {
		if unlock, err := store.TryHomeLock(s.home, s.role()); unlock != nil || err != nil {
			if unlock != nil {
				s.unlock = unlock
			}
			return err
		}
		keyed.Sleep(s.work, 20*time.Millisecond)
	}
	return errors.New("locked")
}

// enlist comes before any site starts, as one profile's chats may be routed to another.
func (s *site) enlist() error {
	for _, p := range s.office.Enabled() {
		s.bots = append(s.bots, &bot{site: s, Platform: p})
	}
	err := s.queue.Join()
	if s.queue.Shared() {
		s.door.Elsewhere = s.drivers.Wake
	}
	return err
}

func (s *site) start() error {
	for _, warning := range s.rt.Warnings() {
		s.Say("Warning: " + warning)
	}
	if s.db.Cluster != nil {
		s.listening.Go(func() { s.db.KeepSyncing(s.intake) })
	}
	if s.Dashboard != "" {
		s.openDoor()
		return nil
	} else if err := s.queue.Serve(s.intake); err != nil {
		return err
	} else if s.queue.Shared() {
		s.Say(fmt.Sprintf("This is the node %s of the cluster at %s.", s.db.Cluster.Node, s.db.Cluster.Where()))
	}
	for _, b := range s.bots {
		s.listening.Go(b.listen)
	}
	if s.bots == nil && s == s.sites[0] && !s.door.Enabled && !s.queue.Shared() {
		s.Say(`No chat platform is set up, so only the scheduled jobs will run. To add one: talaria gateway setup`)
	}
	s.openDoor()
	s.listening.Go(func() { s.rt.Tend(s.intake) })
	s.log.Info("started", "profile", s.name)
	return nil
}

func (s *site) close() error {
	s.queue.Close()
	defer s.unlock()
	return errors.Join(s.door.Close(), s.host.Close(), s.office.Close(), s.rt.Close(), s.closeBoard(), s.db.Close())
}

// look finds work that nothing in this process has announced: another's, or that of an earlier life.
func (s *site) look(ticks int) {
	const second, minute, hour = 4, 240, 14400
	if s.reread(); s.Dashboard != "" {
		return
	}
	if ticks%second == 0 && s.shut != "" {
		s.openDoor()
	}
	err := s.queue.Trouble()
	if s.backlogs = nil; err == nil && s.queue.Leads() {
		if s == s.sites[0] {
			_, err = s.dispatch(s.settings().Kanban)
		}
		if err = errors.Join(err, s.schedule(true), s.carryAll()); ticks%second == 0 {
			err = errors.Join(err, s.resume(ticks%minute == 0))
		}
	}
	if ticks%hour == hour-1 {
		err = errors.Join(err, s.office.Tidy(s.work))
	}
	if s.failure = ""; err != nil {
		s.failure = s.rt.Mask(err.Error())
	}
}

func (s *site) resume(thoroughly bool) error {
	lanes, err := s.db.WaitingLanes(s.work)
	err = errors.Join(err, s.lanes.Ensure(lanes...))
	if s.queue.Shared() {
		left, failure := s.leftRequests("")
		sessions := make([]string, len(left))
		for i, r := range left {
			sessions[i] = r.Session
		}
		err = errors.Join(err, failure, s.drivers.Ensure(sessions...))
	}
	waiting, failure := s.db.Addressed(s.work)
	var sessions []string
	for id, speakers := range waiting {
		if slices.ContainsFunc(speakers, func(from core.Speaker) bool { return from.ID != terminal }) {
			sessions = append(sessions, id)
		}
	}
	if err = errors.Join(err, failure); thoroughly {
		behind, failure := s.db.Unrelayed(s.work)
		for _, id := range behind {
			if now, _ := s.rt.Status(s.work, id); now.From.ID != terminal && (now.Goal.State != core.GoalActive || now.Goal.By.ID != terminal) {
				sessions = append(sessions, id)
			}
		}
		err = errors.Join(err, failure)
	}
	return errors.Join(err, s.relays.Ensure(sessions...))
}

func (s *site) carryAll() error {
	backlogs, err := s.db.Backlogs(s.work)
	chats := make([]string, len(backlogs))
	for i, b := range backlogs {
		chats[i] = b.String()
	}
	s.backlogs = backlogs
	return errors.Join(err, s.couriers.Ensure(chats...))
}

func (s *site) carry(to store.Target) {
	to.Thread = ""
	if s.couriers.Wake(to.String()); s.intake.Err() != nil { // it takes no more jobs, and may be the last node
		s.couriers.WakeHere(to.String())
	}
}

// send stores a letter, and has it carried.
func (s *site) send(ctx context.Context, key string, to store.Target, c post.Content) error {
	defer s.carry(to)
	return s.office.Post(ctx, key, to, c, false)
}

func stampOf(path string) string {
	if info, err := os.Stat(path); err == nil {
		return fmt.Sprint(info.ModTime().UnixNano(), info.Size())
	}
	return "none"
}

func (s *site) settingsStamp() string {
	return stampOf(filepath.Join(s.home, config.YAMLFile)) + stampOf(filepath.Join(s.home, config.EnvFile))
}

// reread takes up settings that have changed. Those that do not parse leave the old ones in force.
func (s *site) reread() {
	stamp := s.settingsStamp()
	if settled := stamp == s.seen; stamp == s.stamp || !settled { // an editor may be in the middle of saving
		s.seen = stamp
		return
	}
	s.stamp = stamp
	cfg, err := settings.Load(s.home)
	if s.stale = err == nil; err != nil {
		s.refuse(err)
		return
	}
	s.current.Store(cfg)
}
