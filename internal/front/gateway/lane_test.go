package gateway

import (
	"testing"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/testkit"
)

func TestASessionIsResetAfterADayOrAQuietDailyBoundary(t *testing.T) {
	home := testkit.Write(t, t.TempDir(), "config.yaml", "timezone: UTC")
	s, err := openSite(&gateway{work: t.Context()}, home)
	testkit.OK(t, err)
	defer func() { testkit.OK(t, s.close()) }()
	at := func(day, hour, minute int) time.Time { return time.Date(2027, 1, day, hour, minute, 0, 0, time.UTC) }
	for _, c := range []struct {
		mode       string
		last, next time.Time
		open, want bool
	}{
		{"both", at(1, 9, 0), at(1, 23, 0), false, false}, {"both", at(1, 23, 0), at(2, 7, 0), false, true},
		{"both", at(2, 3, 55), at(2, 4, 5), false, false}, {"both", at(1, 23, 0), at(2, 7, 0), true, false},
		{"idle", at(1, 23, 0), at(2, 7, 0), false, false}, {"idle", at(1, 5, 0), at(2, 7, 0), false, true}, {"none", at(1, 5, 0), at(9, 7, 0), false, false},
	} {
		s.settings().Reset.Mode = c.mode
		seat := &seat{shift: shift{site: s}, stored: store.Arrival{Time: c.next}, lane: store.Lane{Session: "s", Active: c.last}}
		if seat.expired(talaria.Status{Open: c.open}) != c.want {
			t.Errorf("%+v", c)
		}
	}
}
