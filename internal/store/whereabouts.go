package store

import (
	"context"
	"database/sql"
)

// Whereabouts is the node on whose own files a session has worked, and that node's home.
type Whereabouts struct{ Node, Home string }

// Whereabouts returns a session's, which is empty if it has none. It needs a shared database.
func (s *Store) Whereabouts(ctx context.Context, session string) (Whereabouts, error) {
	rows, err := query(ctx, s, func(rows *sql.Rows) (w Whereabouts, err error) {
		err = rows.Scan(&w.Node, &w.Home)
		return w, err
	}, "SELECT node, home FROM whereabouts WHERE session = "+number, session)
	return append(rows, Whereabouts{})[0], err
}

// SettleHere makes this node a session's whereabouts.
func (s *Store) SettleHere(ctx context.Context, session string) error {
	return s.all(ctx, statement("INSERT INTO whereabouts VALUES ("+number+", $2, $3) ON CONFLICT (session) DO UPDATE SET node = $2, home = $3", session, s.Cluster.Node, s.home))
}
