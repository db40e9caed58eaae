package talaria

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/store"
)

// Node is this home's name in the cluster of database.url, or "" if there is none.
func (r *Runtime) Node() string {
	if r.store.Cluster == nil {
		return ""
	}
	return r.store.Cluster.Node
}

// TryLock also learns, in a cluster, on which node the session has its files.
func (f followed) TryLock(ctx context.Context, id string) (context.Context, func(), error) {
	held, unlock, err := f.Store.TryLock(ctx, id)
	if unlock == nil || f.Cluster == nil {
		return held, unlock, err
	}
	if err := f.r.arrive(held, id); err != nil {
		unlock()
		return nil, nil, err
	}
	return held, func() { f.r.whereabouts.Delete(id); unlock() }, nil
}

func (r *Runtime) arrive(ctx context.Context, id string) error {
	if err := r.gather(ctx, id); err != nil {
		return err
	}
	before, err := r.store.Whereabouts(ctx, id)
	if err != nil {
		return err
	} else if r.whereabouts.Store(id, before); before.Node == r.store.Cluster.Node {
		return nil
	}
	row, err := r.store.Get(ctx, id)
	if r.isLocal() && row.Dir != "" {
		_ = os.MkdirAll(row.Dir, 0o700) // or else the first tool says why not
	}
	return err
}

// moved returns what the model must be told if a session that is being driven has left its files behind, or "".
func (r *Runtime) moved(id string) string {
	value, _ := r.whereabouts.Load(id)
	before, _ := value.(store.Whereabouts)
	if before.Node == "" || before.Node == r.store.Cluster.Node {
		return ""
	}
	text := fmt.Sprintf("This session has moved from the machine %s to %s. Files that you made or changed there may be missing here, and its background "+
		"processes and shell variables are gone. Check before you rely on them, and tell the user if it matters.", before.Node, r.store.Cluster.Node)
	if before.Home != r.Home() {
		text += fmt.Sprintf(" Outputs that were saved in %s are now in %s.", filepath.Join(before.Home, "scratch", id), r.scratch(id))
	}
	return text
}

// settle makes a session that is being driven prefer this node.
func (r *Runtime) settle(ctx context.Context, id string) error {
	r.whereabouts.Store(id, store.Whereabouts{Node: r.store.Cluster.Node})
	return r.store.SettleHere(ctx, id)
}

// claimFiles settles a session when it first uses this machine's files.
func (r *Runtime) claimFiles(ctx context.Context, id string, e core.Effects) error {
	if !r.isLocal() || len(e.Reads)+len(e.Writes)+len(e.Commands) == 0 {
		return nil
	}
	for _, id := range []string{id, rootOf(id)} {
		if before, _ := r.whereabouts.Load(id); before == (store.Whereabouts{}) {
			if err := r.settle(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}
