package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/paths"
)

// RollbackSession is the Session of the snapshot that Restore takes first.
const RollbackSession = "rollback"

var errOutgrown = errors.New("the workspace has grown too large to walk, so files made since the checkpoint were not looked for; remove or ignore the bulk of them and try again")

// change is a path that is not as a snapshot has it.
type change struct {
	path      string
	then, now entry
}

// comparison is how a workspace differs from a snapshot.
type comparison struct {
	present *record
	changes []change // a folder comes before what it holds
	// gap, if not nil, says why there may be more.
	gap error
}

// compare looks at everything, or at one file or folder.
func (w *workspace) compare(ctx context.Context, number int, file string) (c comparison, err error) {
	old, err := w.numbered(number)
	if err != nil {
		return c, err
	}
	only, err := w.selection(file)
	if err != nil {
		return c, err
	}
	if c.present, err = w.capture(ctx, RollbackSession, 0); err != nil {
		return c, err
	}
	if c.present.Partial && !old.Partial && !old.lookup(only).hasContent() {
		c.gap = errOutgrown
	}
	candidates := tree{}
	for _, t := range []tree{old.walked, old.named, c.present.walked} {
		maps.Copy(candidates, t)
	}
	covered := only == ""
	for _, path := range slices.Sorted(maps.Keys(candidates)) {
		selected := only == "" || path == only || strings.HasPrefix(path, only+"/")
		leadsThere := strings.HasPrefix(only, path+"/")
		then, now := old.lookup(path), c.present.lookup(path)
		_, named := old.named[path]
		newAndIgnored := then.kind == absent && now.kind == unknown && !named
		if !selected && !leadsThere || then.kind == unknown || newAndIgnored || w.skipsAnyOf(path) {
			continue
		}
		if covered = covered || selected; now.kind == unknown {
			if now, err = w.look(path); err != nil {
				return c, err
			}
		}
		if then != now && (selected || then.kind == folder && now.kind != folder) {
			c.changes = append(c.changes, change{path, then, now})
		}
	}
	if !covered {
		return c, fmt.Errorf("checkpoint %d has nothing on %s; check the name (ignored, protected and oversized files are not kept)", number, file)
	}
	return c, nil
}

func (w *workspace) numbered(number int) (*record, error) {
	records, err := w.listed(w.store.MaxSnapshots)
	switch {
	case err != nil:
		return nil, err
	case len(records) == 0:
		return nil, fmt.Errorf("%s has no checkpoints; one is taken when a turn first changes files", w.given)
	case number < 1 || number > len(records):
		return nil, fmt.Errorf("there is no checkpoint %d; choose from 1 to %d", number, len(records))
	}
	return records[number-1], w.loadTree(records[number-1])
}

// selection follows no link in the name, since it may have replaced what is wanted back.
func (w *workspace) selection(file string) (string, error) {
	for _, dir := range []string{w.given, w.root} {
		if path, inside := relative(dir, paths.Abs(dir, file)); inside {
			return path, nil
		} else if path == "." {
			return "", nil
		}
	}
	return "", fmt.Errorf("%s is outside the workspace; name a file below %s", file, w.given)
}
