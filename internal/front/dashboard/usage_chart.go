package dashboard

import (
	"cmp"
	"fmt"
	"math"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/cond"
)

// usageMetric is one of the things that are charted.
type usageMetric struct {
	name, class string
	of          func(talaria.UsageTotal) float64
	// say writes a total's value, and tick a mark of the scale.
	say  func(talaria.UsageTotal) string
	tick func(float64) string
	// least is the lowest top of the scale.
	least float64
}

func usageMetrics() (cost, tokens, cache usageMetric) {
	cost = usageMetric{
		name: "Cost", class: "cost", least: 0.02, say: usageCost,
		of:   func(t talaria.UsageTotal) float64 { return t.Cost },
		tick: func(v float64) string { return fmt.Sprintf("$%.*f", cond.If(v != math.Trunc(v), 2), v) },
	}
	tokens = usageMetric{
		name: "Tokens", class: "tokens", least: 10,
		of:   func(t talaria.UsageTotal) float64 { return float64(t.Input + t.Output) },
		say:  func(t talaria.UsageTotal) string { return usageNumber(t.Input + t.Output) },
		tick: func(v float64) string { return usageNumber(int(v)) },
	}
	cache = usageMetric{
		name: "Cache hits", class: "cache", least: 100,
		of:   func(t talaria.UsageTotal) float64 { return float64(100 * t.CacheRead / max(t.Input, 1)) },
		tick: func(v float64) string { return fmt.Sprint(v, "%") },
	}
	cache.say = func(t talaria.UsageTotal) string { return cache.tick(cache.of(t)) }
	return cost, tokens, cache
}

// unknown says that the true value is more than the one that is drawn.
func (m usageMetric) unknown(t talaria.UsageTotal) bool { return m.class == "cost" && t.Unpriced > 0 }

func (m usageMetric) most(all []talaria.UsageTotal) float64 {
	most := m.least
	for _, t := range all {
		most = max(most, m.of(t))
	}
	return most
}

// top is a round end for the scale. It takes in a cap, unless that would flatten the bars.
func (m usageMetric) top(all []talaria.UsageTotal, limit float64) float64 {
	most := m.most(all)
	if limit < 4*most {
		most = max(most, limit)
	}
	step := 2 * math.Pow(10, math.Floor(math.Log10(most/2)))
	return math.Ceil(most/step) * step
}

func (m usageMetric) reading(day talaria.UsageTotal) string {
	if day.Calls == 0 {
		return day.Group + ": no calls"
	}
	return day.Group + ": " + m.say(day)
}

// usageShare is a length in a chart. With no viewBox, bars stretch and text does not.
func usageShare[T int | float64](part, whole T) string {
	return fmt.Sprintf("%.2f%%", 100*float64(part)/float64(cmp.Or(whole, 1)))
}
