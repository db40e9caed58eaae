// Package gateway is the daemon: it holds conversations on chat platforms, runs the scheduled jobs
// and the board's tasks, and serves the API.
//
// Each stage is stored before the next begins, and can be done again without harm:
//
//	platform → arrivals → a session's inbox → its log → outbox → platform
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/front/api"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/resident"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/textfile"
)

// What a running gateway can be asked.
const (
	Stop   = "stop"
	Reload = "reload"
)

const (
	// tick is how often it looks for the work of other processes.
	tick      = 250 * time.Millisecond
	restAfter = 5 * time.Second
	// sendGrace is how long a gateway that is done waits for its last letters.
	sendGrace = 5 * time.Second
)

// Options is how a gateway runs.
type Options struct {
	Home string
	// Requests carries [Stop] and [Reload]. A second Stop ends the wait for running turns.
	Requests chan string
	// Say is told what someone who watches should know.
	Say func(text string)
	// Dashboard is an address at which to serve the pages and the API, and nothing else. Opened is then given a link to them.
	Dashboard string
	Opened    func(link string)
}

func requestFile(home, role string) string { return filepath.Join(home, role+".request") }

// Request asks whatever holds a lock of a home to stop or to reload, from any process on any system.
func Request(home, lock, what string) error {
	return textfile.Write(requestFile(home, lock), []byte(what), 0o600)
}

// gateway is one life of the daemon, between two readings of the settings.
type gateway struct {
	Options
	// work ends when turns are to be left for the next life, and intake when nothing new is to begin.
	work, intake context.Context
	sites        []*site
	routes       []settings.Route
	started      time.Time
	listening    sync.WaitGroup
	reported     Health
	opened       bool
	// quiet counts the ticks since it last had work.
	quiet int
	// refused says why the settings on disk are not in force.
	refused string
}

// Run serves until it is asked to stop.
func Run(ctx context.Context, opts Options) error {
	_ = os.Remove(requestFile(opts.Home, opts.role())) // one that was left for an earlier gateway
	for first := true; ; first = false {
		g := &gateway{Options: opts, started: time.Now()}
		again, err := g.live(ctx)
		if opts.Dashboard = g.Dashboard; err != nil && !first && !g.opened { // the settings went wrong between the check and now
			opts.Say("Error: " + err.Error())
			g.work, g.sites = ctx, nil
			again, err = g.await(5*time.Second) != Stop, nil
		}
		if !again || err != nil {
			return err
		}
	}
}

func (g *gateway) live(ctx context.Context) (again bool, err error) {
	var endWork, endIntake context.CancelFunc
	g.work, endWork = context.WithCancel(ctx)
	g.intake, endIntake = context.WithCancel(g.work)
	defer func() {
		endIntake()
		endWork()
		g.listening.Wait()
		for _, s := range g.sites {
			err = errors.Join(err, s.close())
		}
	}()
	if err := g.open(); err != nil {
		return false, err
	}
	for _, s := range g.sites {
		if g.Dashboard != "" {
			break
		} else if err := s.enlist(); err != nil {
			return false, err
		}
	}
	for _, s := range g.sites {
		if err := s.start(); err != nil {
			return false, err
		} else if g.Dashboard != "" && s.shut != "" {
			return false, errors.New(s.shut)
		}
	}
	g.opened = true
	request := ""
	for ticks := 0; request == "" && ctx.Err() == nil; ticks++ {
		for _, s := range g.sites {
			s.look(ticks)
		}
		g.report(ticks)
		g.rest()
		if request = g.await(tick); request == Reload && !g.canReload() {
			request = ""
		}
	}
	endIntake()
	return g.drain(request) == Reload && ctx.Err() == nil, nil
}

// plan reads the settings of the home and of every profile that they name, and checks that they go together.
func (g *gateway) plan(load func(home string) (*settings.Settings, error)) (all []*settings.Settings, _ error) {
	first, err := load(g.Home)
	if err != nil {
		return nil, err
	} else if g.Dashboard != "" {
		_, err := api.Configure(first, g.Dashboard)
		return []*settings.Settings{first}, err
	}
	all, names, bots := []*settings.Settings{first}, first.Gateway.Profiles, map[string]string{}
	for _, route := range first.Gateway.Routes {
		if route.Platform == "" || route.Chat == "" || route.Profile == "" {
			return nil, errors.New("each of gateway.routes needs a platform, a chat_id and a profile")
		}
		names = append(names, route.Profile)
	}
	for _, name := range names {
		home, err := config.Home(first.Home, name)
		if err != nil {
			return nil, err
		} else if slices.ContainsFunc(all, func(cfg *settings.Settings) bool { return cfg.Home == home }) {
			continue
		}
		cfg, err := load(home)
		if all = append(all, cfg); err != nil {
			return nil, err
		}
	}
	for _, cfg := range all {
		if _, err := api.Configure(cfg, ""); err != nil {
			return nil, err
		}
		_, name := config.Locate(cfg.Home)
		if (cfg.Database.URL == "") != (first.Database.URL == "") {
			return nil, fmt.Errorf("the profiles of one gateway all need a database.url, or none, and %s differs; see \"talaria db migrate-to\"", name)
		}
		for _, p := range cfg.Post().Enabled() {
			credential := cmp.Or(cfg.Post().Credential(p), cfg.Home) + p.Name
			if other, taken := bots[credential]; taken {
				return nil, fmt.Errorf("the profiles %s and %s have the same %s; give each its own bot, or take it from one and use gateway.routes", other, name, p.Variables[0])
			} else if cfg != first && slices.ContainsFunc(first.Gateway.Routes, func(r settings.Route) bool { return r.Platform == p.Name && strings.EqualFold(r.Profile, name) }) {
				return nil, fmt.Errorf("gateway.routes: the profile %s has a %s bot of its own, so it cannot answer through another's", name, p.Title)
			}
			bots[credential] = name
		}
	}
	return all, nil
}

// canReload tries the settings out, as a gateway that has closed has no way back.
func (g *gateway) canReload() bool {
	all, err := g.plan(settings.Load)
	for i := 0; i < len(all) && err == nil; i++ {
		var trial *talaria.Runtime
		if trial, err = talaria.Open(g.work, talaria.Options{Home: all[i].Home}); err == nil {
			err = trial.Close()
		}
	}
	for _, s := range g.sites {
		s.stale = false
	}
	if err != nil {
		g.refuse(err)
	}
	return err == nil
}

func (g *gateway) refuse(err error) {
	g.refused = "the settings were not taken up: " + err.Error()
	g.Say("Warning: " + g.refused)
}

func (g *gateway) open() error {
	all, err := g.plan(settings.Load)
	if err != nil {
		return err
	}
	for _, cfg := range all {
		s, err := openSite(g, cfg.Home)
		if err != nil {
			return err
		}
		if g.sites = append(g.sites, s); s.lock() == nil {
			continue
		} else if g.Dashboard != "" {
			return errors.New(`a dashboard is running already; "talaria dashboard --status" prints a link to it`)
		}
		return fmt.Errorf("a gateway is serving the profile %s already; see \"talaria gateway status\", or add --replace", s.name)
	}
	// The profiles that chats are routed to answer through the first one's bots.
	if g.Dashboard == "" {
		g.routes = all[0].Gateway.Routes
	}
	for _, route := range g.routes {
		if line, err := g.sites[0].office.Line(route.Platform); err == nil { // its listener reports a failure
			g.profile(route.Profile).office.Borrow(route.Platform, line)
		}
	}
	return nil
}

func (g *gateway) profile(name string) *site {
	if i := slices.IndexFunc(g.sites, func(s *site) bool { return strings.EqualFold(s.name, name) }); i >= 0 {
		return g.sites[i]
	}
	return nil
}

// await returns a request, or "" if none comes for a while. Settings that have changed ask for a reload once nothing would be disturbed.
func (g *gateway) await(longest time.Duration) string {
	select {
	case request := <-g.Requests:
		return request
	case <-g.work.Done():
		return Stop
	case <-time.After(longest):
	}
	for _, s := range g.sites {
		if request, err := os.ReadFile(requestFile(s.home, g.role())); err == nil && os.Remove(requestFile(s.home, g.role())) == nil {
			if string(request) == Reload {
				return Reload
			}
			return Stop
		}
	}
	stale := slices.ContainsFunc(g.sites, func(s *site) bool { return s.stale })
	if stale && g.intake.Err() == nil && g.working() == 0 && !slices.ContainsFunc(g.sites, func(s *site) bool { return s.rt.Processes("") != nil }) {
		return Reload
	}
	return ""
}

// working counts what would be cut off. A turn that waits for an answer would not.
func (g *gateway) working() (n int) {
	for _, s := range g.sites {
		n += s.lanes.Len() + s.relays.Len() + s.drivers.Len() - int(s.parked.Load()) + s.runs.Len() + s.workers.Len() + s.samples.Len() + s.door.Working()
	}
	return n
}

// rest gives back the memory that starting, or a spell of work, has left.
func (g *gateway) rest() {
	if g.quiet++; g.working() > 0 {
		g.quiet = 0
	} else if g.quiet == int(restAfter/tick) {
		debug.FreeOSMemory()
		resident.Shed()
	}
}

// drain lets what is running end, and returns the request as it then stands.
func (g *gateway) drain(request string) string {
	patience := g.sites[0].settings().Agent.Drain
	if n := g.working(); n > 0 {
		g.Say(fmt.Sprintf("Waiting up to %v for running work (%d); what is left goes on at the next start.", patience, n))
	}
	for deadline := time.Now().Add(patience); g.working() > 0 && time.Now().Before(deadline) && g.work.Err() == nil; {
		if next := g.await(20 * time.Millisecond); next == Stop && request == Stop {
			return Stop
		} else if next == Stop {
			request = Stop
		}
	}
	sending := func(s *site) bool { return s.couriers.Len() > 0 }
	for deadline := time.Now().Add(sendGrace); slices.ContainsFunc(g.sites, sending) && time.Now().Before(deadline) && g.work.Err() == nil; {
		keyed.Sleep(g.work, 20*time.Millisecond)
	}
	g.Say(map[string]string{Stop: "Stopped.", Reload: "Reading the settings again."}[request])
	return request
}
