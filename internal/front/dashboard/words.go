package dashboard

import (
	"fmt"
	"time"
)

// relative says how far a time is from now, in either direction.
func relative(t, now time.Time) string {
	var amount string
	switch gap := now.Sub(t).Abs(); {
	case gap < time.Minute:
		if t.After(now) {
			return "in a moment"
		}
		return "just now"
	case gap < time.Hour:
		amount = fmt.Sprint(int(gap.Minutes()), " min")
	case gap < 48*time.Hour:
		amount = fmt.Sprint(int(gap.Hours()), " h")
	case gap < 14*24*time.Hour:
		amount = fmt.Sprint(int(gap.Hours()/24), " days")
	default:
		return t.Format("2 Jan 2006")
	}
	if t.After(now) {
		return "in " + amount
	}
	return amount + " ago"
}

// count is a number with its noun.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}
