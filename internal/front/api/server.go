// Package api is the HTTP API. A request is stored before it is answered, and its turn is driven
// apart from the connection, so neither a crash nor a slow client loses or holds up any work.
package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/skills/hub"
	"github.com/talaria/talaria/internal/store"
)

// Source files the sessions that the API begins. It is Hermes's name, for platform_toolsets.
const Source = "api_server"

const (
	maxBodyBytes = 10 << 20
	maxTurns     = 2000
	// patience is how long a client may take to send a body, or to accept a write.
	patience = time.Minute
)

// Server serves one profile.
type Server struct {
	Options
	Runtime *talaria.Runtime
	Store   *store.Store
	Jobs    cron.Book
	// Health returns what the gateway says of itself, and Metrics writes that for Prometheus.
	Health  func() (state any, troubles []string)
	Metrics func(io.Writer)
	// Bots says of each that the gateway runs why messages cannot arrive, or "".
	Bots func() map[string]string
	// Trouble says why the database could not be used a moment ago.
	Trouble func() error
	// Elsewhere, in a cluster, has any node drive a session. The server then only follows its turns.
	Elsewhere func(session string)
	// Vet says why the server would not open again with some settings.
	Vet func(*settings.Settings) error
	// Pages adds the dashboard's routes.
	Pages func(*Server, *http.ServeMux)
	// Inspected has the hub's skills that are being read.
	Inspected hub.Shelf

	// work ends when turns are to be left for the next start, and intake when nothing new is to begin.
	work, intake context.Context
	started      time.Time
	http         *http.Server
	workers      keyed.Group
	mu           sync.Mutex
	live         map[string]*turn
	// accepting has the requests and the named conversations that are being stored.
	accepting sync.Map
	limiters  sync.Map // by the key's digest
	answered  atomic.Int64
	// settling counts the requests that hold settingsMu or wait for it.
	settling   atomic.Int32
	settingsMu sync.Mutex
}

// Start takes up the turns that an earlier life left, and returns the address that it listens on.
func (s *Server) Start(work, intake context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(work, "tcp", s.address)
	if err != nil {
		return "", fmt.Errorf("the API cannot listen: %w; choose another %s", err, s.portSetting)
	}
	var left []store.APIRequest
	if s.Store.Cluster == nil { // there the leader finds them
		if left, err = s.Store.APIRequests(work, store.APIRequest{Open: true}, -1); err != nil {
			return "", errors.Join(err, listener.Close())
		}
	}
	s.work, s.intake, s.live, s.workers.Log = work, intake, map[string]*turn{}, s.Runtime.Log().With("component", "api")
	s.started = time.Now()
	for _, request := range left {
		s.drive(request)
	}
	s.http = &http.Server{
		Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: patience, IdleTimeout: 2 * patience, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.workers.Log.Handler(), slog.LevelWarn),
	}
	dropUnused(s.http)
	go func() { _ = s.http.Serve(listener) }() // it returns when it is closed
	return "http://" + listener.Addr().String(), nil
}

// dropUnused keeps a shutdown from waiting for the connections that a browser opens in advance.
func dropUnused(server *http.Server) {
	var unused sync.Map
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, nil)
		} else {
			unused.Delete(conn)
		}
	}
	server.RegisterOnShutdown(func() {
		for conn := range unused.Range {
			_ = conn.(net.Conn).Close() // it has asked for nothing
		}
	})
}

// Working counts the turns that stopping would cut off. Those in a session that waits for an answer are not.
func (s *Server) Working() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, parked := s.workers.Len(), map[string]bool{}
	for _, t := range s.live {
		parked[t.Session] = parked[t.Session] || t.parked.Load()
	}
	for _, t := range s.live {
		if parked[t.Session] {
			n--
		}
	}
	return max(n, 0) + int(s.settling.Load())
}

// Close is called once work has ended. Answers that are on their way get a moment.
func (s *Server) Close() error {
	if s.http == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	defer s.workers.Close()
	if s.http.Shutdown(ctx) == nil {
		return nil
	}
	return s.http.Close()
}
