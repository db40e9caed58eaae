package gateway

import (
	"context"
	"io"
	"strings"

	"github.com/talaria/talaria/internal/front/api"
	"github.com/talaria/talaria/internal/front/dashboard"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
)

// DashboardLock is held in a home by a dashboard that runs by itself.
const DashboardLock = "dashboard"

// role names the lock and the file of requests, so that a dashboard and a gateway can run side by side.
func (o Options) role() string {
	if o.Dashboard == "" {
		return store.GatewayLock
	}
	return DashboardLock
}

func (s *site) buildDoor(cfg *settings.Settings) error {
	options, err := api.Configure(cfg, s.Dashboard)
	s.door = &api.Server{
		Options: options, Runtime: s.rt, Store: s.db, Jobs: s.book, Pages: dashboard.Mount, Vet: s.vet, Bots: s.troubles, Trouble: s.queue.Trouble,
		Metrics: func(w io.Writer) { ReadHealth(s.home).WriteMetrics(w) },
		Health:  func() (any, []string) { h := ReadHealth(s.home); return h, h.Troubles() },
	}
	return err
}

// openDoor is tried again while it fails, and disturbs nothing else meanwhile.
func (s *site) openDoor() {
	address, err := "", error(nil)
	if s.door.Enabled {
		address, err = s.door.Start(s.work, s.intake)
	}
	if err != nil {
		if s.shut != err.Error() && s.Dashboard == "" {
			s.Say("Warning: " + err.Error())
		}
		s.shut = err.Error()
		return
	}
	s.shut = ""
	local := strings.NewReplacer("//0.0.0.0:", "//127.0.0.1:", "//[::]:", "//127.0.0.1:").Replace(address)
	if err := s.db.SetMark(s.work, addressMark(s.db, s.role()), local); err != nil || address == "" {
		return // the store's failure shows at the next look
	} else if s.Dashboard == "" {
		s.Say("The API listens on " + address)
		s.Say(`For a link to the dashboard there: talaria dashboard --status`) // this goes to a service's log, where a link must not
	} else if path, err := api.NewLink(s.work, s.db); err == nil {
		s.Dashboard = strings.TrimPrefix(address, "http://") // a port that was any stays the same
		s.Opened(local + path)
	}
}

func addressMark(db *store.Store, role string) string {
	if db.Cluster != nil {
		role += ":" + db.Cluster.Node
	}
	return "address:" + role
}

// DashboardAddress returns where a home's pages are served, or "".
func DashboardAddress(ctx context.Context, db *store.Store, home string) string {
	for _, role := range []string{store.GatewayLock, DashboardLock} {
		if address, _ := db.Mark(ctx, addressMark(db, role)); address != "" && store.HeldInHome(home, role) {
			return address
		}
	}
	return ""
}
