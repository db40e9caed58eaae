package schedule_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/schedule"
	"github.com/talaria/talaria/internal/testkit"
)

const (
	berlin   = "Europe/Berlin"
	newYork  = "America/New_York"
	lordHowe = "Australia/Lord_Howe" // changes by half an hour
	santiago = "America/Santiago"    // changes at midnight
)

// C1, C3
func TestCronRuns(t *testing.T) {
	for _, c := range []struct{ name, zone, expr, after, want string }{
		{"C1 over a weekend's change", berlin, "0 9 * * 1-5", "2026-10-23T09:00:00+02:00", "10-26T09:00:00+01:00"},
		{"C3 weekdays", "UTC", "0 9 * * 1-5", "2026-10-22T10:00:00Z", "10-23T09:00:00Z 10-26T09:00:00Z"},
		{"C3 weekday 0", "UTC", "0 9 * * 0", "2026-10-22T10:00:00Z", "10-25T09:00:00Z"},
		{"C3 weekday 7", "UTC", "0 9 * * 7", "2026-10-22T10:00:00Z", "10-25T09:00:00Z"},
		{"day or weekday", "UTC", "0 0 1 * fri", "2026-10-24T00:00:00Z", "10-30T00:00:00Z 11-01T00:00:00Z"},
		{"seconds last", "UTC", "5 9 * * * 30", "2026-10-24T00:00:00Z", "10-24T09:05:30Z"},
		{"whole steps", "UTC", "*/60 */24 * * *", "2026-10-24T00:00:00Z", "10-25T00:00:00Z"},
		{"no leap day in 2100", "UTC", "0 0 29 2 *", "2096-03-01T00:00:00Z", "02-29T00:00:00Z"},
		{"end of a leap year", berlin, "0 9 * * *", "2040-12-30T09:00:00+01:00", "12-31T09:00:00+01:00 01-01T09:00:00+01:00"},
		{"skipped", berlin, "15,45 2 * * *", "2026-03-28T12:00:00Z", "03-29T03:00:00+02:00 03-30T02:15:00+02:00"},
		{"repeated", newYork, "30 1 * * *", "2026-10-31T12:00:00Z", "11-01T01:30:00-04:00 11-02T01:30:00-05:00"},
		{"inside the repeat", newYork, "30 1 * * *", "2026-11-01T01:10:00-05:00", "11-02T01:30:00-05:00"},
		{"hourly, back", berlin, "@hourly", "2026-10-25T01:00:00+02:00", "10-25T02:00:00+02:00 10-25T02:00:00+01:00"},
		{"hourly, forward", newYork, "30 * * * *", "2026-03-08T01:30:00-05:00", "03-08T03:30:00-04:00"},
		{"half hour skipped", lordHowe, "15 2 * * *", "2026-10-03T12:00:00+10:30", "10-04T02:30:00+11:00 10-05T02:15:00+11:00"},
		{"half hour repeated", lordHowe, "45 1 * * *", "2026-04-04T12:00:00+11:00", "04-05T01:45:00+11:00 04-06T01:45:00+10:30"},
		{"quarters", lordHowe, "*/15 * * * *", "2026-04-05T01:45:00+11:00", "04-05T01:30:00+10:30"},
		{"midnight skipped", santiago, "@daily", "2026-09-05T12:00:00-04:00", "09-06T01:00:00-03:00 09-07T00:00:00-03:00"},
		{"late hour repeated", santiago, "30 23 * * *", "2026-04-04T12:00:00-03:00", "04-04T23:30:00-03:00 04-05T23:30:00-04:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			after := at(t, c.zone, c.after)
			for want := range strings.FieldsSeq(c.want) {
				next, err := schedule.Schedule{Kind: schedule.Cron, Expr: c.expr}.Next(after)
				testkit.OK(t, err)
				testkit.Equal(t, next.Format("01-02T15:04:05Z07:00"), want)
				after = next
			}
		})
	}
}

func TestOnceAndInterval(t *testing.T) {
	now := saturday(t)
	once := schedule.Schedule{Kind: schedule.Once, RunAt: "2026-10-24T11:00:00+00:00"}
	next, err := once.Next(now)
	testkit.OK(t, err)
	testkit.Equal(t, next.Format(time.RFC3339), "2026-10-24T13:00:00+02:00")
	next, err = once.Next(next)
	testkit.OK(t, err)
	testkit.Equal(t, next.IsZero(), true)
	next, err = schedule.Schedule{Kind: schedule.Interval, Minutes: 1440}.Next(now)
	testkit.OK(t, err)
	testkit.Equal(t, next.Sub(now), 24*time.Hour)
}

func TestInvalidStoredSchedules(t *testing.T) {
	for _, s := range []schedule.Schedule{
		{}, {Kind: "once"}, {Kind: "cron"}, {Kind: "interval"},
		{Kind: "interval", Minutes: math.NaN()}, {Kind: "interval", Minutes: 1e300},
		{Kind: "cron", Expr: "* * 31 4 *"}, {Kind: "cron", Expr: "TZ=UTC 0 9 * * *"},
	} {
		_, err := s.Next(saturday(t))
		testkit.Fails(t, err)
	}
}

// reference watches the clock minute by minute. A fixed time is due when the clock
// first gets to it or past it, a frequent one whenever the clock shows it.
func reference(after time.Time, frequent bool, match func(wall time.Time) bool) time.Time {
	wall := func(t time.Time) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC)
	}
	t := after.Truncate(time.Minute).Add(-3 * time.Hour)
	for latest := wall(t); ; t = t.Add(time.Minute) {
		due := frequent && match(wall(t))
		for !frequent && latest.Before(wall(t)) {
			latest = latest.Add(time.Minute)
			due = due || match(latest)
		}
		if due && t.After(after) {
			return t
		}
	}
}

func TestAgreesWithTheReference(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		zone := []string{berlin, newYork, lordHowe, santiago, "America/Havana", "Antarctica/Troll"}[random.IntN(6)]
		_, change := at(t, zone, fmt.Sprintf("%d-%02d-01T00:00:00Z", 2026+random.IntN(20), 2+6*random.IntN(2))).ZoneBounds()
		after := change.Add(time.Duration(random.IntN(6*3600)-4*3600) * time.Second)

		minute, hour, weekday := random.IntN(60), (23+random.IntN(5))%24, 6+random.IntN(2)
		fields := []string{fmt.Sprint(minute), fmt.Sprint(hour), "*", "*", fmt.Sprint(weekday)}
		step, anyHour, anyDay := random.IntN(4) == 0, random.IntN(4) == 0, random.IntN(4) != 0
		if step {
			fields[0] = "*/7"
		}
		if anyHour {
			fields[1] = "*"
		}
		if anyDay {
			fields[4] = "*"
		}
		want := reference(after, step || anyHour, func(w time.Time) bool {
			return (step && w.Minute()%7 == 0 || !step && w.Minute() == minute) &&
				(anyHour || w.Hour() == hour) && (anyDay || int(w.Weekday()) == weekday%7)
		})
		got, err := schedule.Schedule{Kind: schedule.Cron, Expr: strings.Join(fields, " ")}.Next(after)
		if err != nil || !got.Equal(want) {
			t.Fatalf("%s after %v in %s: got %v (%v), want %v", fields, after, zone, got, err, want)
		}
	}
}
