package postgres

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/talaria/talaria/internal/keyed"
)

const (
	// A notification takes less than 8,000 bytes.
	partBytes = 7900
	// maxUnsent bounds what gathers while the database is away.
	maxUnsent = 4 << 20
	// gatherFor lets one notification carry many signals. The server sends them one at a time.
	gatherFor = 5 * time.Millisecond
)

// signals are hints, which may be lost. They go apart from commits, which a NOTIFY would make queue.
type signals struct {
	mu        sync.Mutex
	unsent    []byte
	sending   bool
	listeners map[*func([]byte)]bool
	deafen    context.CancelFunc
	busy      sync.WaitGroup
}

// Signal sends a line to every listener of the schema, in order, and does not wait.
func (db *DB) Signal(line []byte) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if len(db.unsent) < maxUnsent {
		db.unsent = append(append(db.unsent, line...), '\n')
	}
	if !db.sending {
		db.sending = true
		db.busy.Go(db.send)
	}
}

func (db *DB) send() {
	for {
		db.mu.Lock()
		lines := db.unsent
		db.unsent, db.sending = nil, lines != nil
		db.mu.Unlock()
		if lines == nil {
			return
		}
		// The parts of one statement arrive together. Each says how many follow, which also keeps them distinct.
		var parts []string
		for text := base64.StdEncoding.EncodeToString(lines); text != ""; text = text[min(len(text), partBytes):] {
			parts = append(parts, fmt.Sprint((len(text)-1)/partBytes, " ", text[:min(len(text), partBytes)]))
		}
		_, _ = db.changed(context.Background(), "SELECT set_config('synchronous_commit', 'off', TRUE), pg_notify($1, part) FROM unnest($2::text[]) AS part", db.Schema, parts)
		time.Sleep(gatherFor)
	}
}

// Listen hands each signal to hear, which must not block, until stop is called.
func (db *DB) Listen(hear func(line []byte)) (stop func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.listeners == nil {
		ctx, cancel := context.WithCancel(context.Background())
		db.listeners, db.deafen = map[*func([]byte)]bool{}, cancel
		db.busy.Go(func() {
			for db.listen(ctx); keyed.Sleep(ctx, beatEvery); {
				db.listen(ctx)
			}
		})
	}
	db.listeners[&hear] = true
	return func() {
		db.mu.Lock()
		defer db.mu.Unlock()
		delete(db.listeners, &hear)
	}
}

// listen returns when its connection fails. Whoever waits for a signal also polls.
func (db *DB) listen(ctx context.Context) {
	conn, err := pgx.ConnectConfig(ctx, db.Config)
	if err != nil {
		return
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN "+pgx.Identifier{db.Schema}.Sanitize()); err != nil {
		return
	}
	for text := []byte{}; ; {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		following, part, _ := strings.Cut(n.Payload, " ")
		if text = append(text, part...); following == "0" {
			lines, _ := base64.StdEncoding.DecodeString(string(text)) // a listener passes over what it cannot read
			db.deliver(string(lines))
			text = nil
		}
	}
}

func (db *DB) deliver(lines string) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for line := range strings.Lines(lines) {
		for hear := range db.listeners {
			(*hear)([]byte(line))
		}
	}
}

func (db *DB) hush() {
	if db.deafen != nil {
		db.deafen()
	}
	db.busy.Wait()
}
