package talaria

import (
	"cmp"
	"context"

	"github.com/talaria/talaria/core"
)

// gather brings what other nodes have written that a session may need.
func (r *Runtime) gather(ctx context.Context, id string) error {
	if err := r.store.PullFiles(ctx); err != nil {
		return err
	}
	return r.store.FetchOutputs(ctx, id)
}

// exchange comes before a commit in a cluster, so that no entry names a file which its next reader cannot have.
func (r *Runtime) exchange(ctx context.Context, id string, entries []core.Entry) error {
	for _, e := range entries {
		if _, ok := e.Body.(core.Result); ok {
			return r.store.KeepOutputs(ctx, id)
		} else if m, ok := e.Body.(core.Message); ok && m.Role == core.RoleUser {
			return cmp.Or(r.store.KeepOutputs(ctx, id), r.gather(ctx, id)) // a reference can have saved one
		}
	}
	return nil
}
