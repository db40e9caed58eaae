//go:build linux

// Soak keeps the gateway under a light, steady load of every kind of work, and fails if
// any of it fails, or if what the gateway holds keeps growing. Under about ten minutes,
// there are too few samples to tell the heap from its garbage.
//
//	go run ./bench/soak [-for 30m] [-every 1s]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/talaria/talaria/bench/kit"
)

var (
	length = flag.Duration("for", 30*time.Minute, "how long to run")
	every  = flag.Duration("every", time.Second, "the time from one turn to the next")
)

// The run is cut into periods, of which the first is the warm-up.
const periods = 10

func main() {
	if len(os.Args) > 1 && os.Args[1] == mcpArgument {
		if err := serveMCP(); err != nil {
			log.Fatal(err)
		}
		return
	}
	kit.Main(measure)
}

func measure(ctx context.Context, binary, home string) error {
	l, err := startLoad(ctx, binary, home)
	if err != nil {
		return err
	}
	defer l.stop()
	pace := time.NewTicker(*every)
	defer pace.Stop()
	printHeading()
	var all [periods][]sample
	for period, began := 0, time.Now(); period < periods; period++ {
		end := *length * time.Duration(period+1) / periods
		for len(all[period]) == 0 || time.Since(began) < end {
			if err := l.turn(ctx); err != nil {
				return err
			}
			<-pace.C
			s, err := take(l.gateway.Process.Pid, home)
			if err != nil {
				return err
			}
			all[period] = append(all[period], s)
		}
		printRow(end, l.turns, all[period])
	}
	fmt.Println("\nDone:", l.model.tally())
	return errors.Join(l.model.verdict(), growth(all[1:]))
}
