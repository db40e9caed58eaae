package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const day = 24 * time.Hour

// cost is what a snapshot needs beyond the newer ones of its workspace.
type cost struct {
	time  time.Time
	bytes int64
}

// pruneIfDue prunes daily, and whenever the store has gained a tenth of its cap, because
// pruning reads every tree. It reports no error: the snapshot stands, and the next time makes good.
func (s Store) pruneIfDue(ctx context.Context, added int64) {
	if added == 0 {
		return
	}
	// No lock: a count that is lost or torn only moves the next pruning.
	f, err := os.OpenFile(filepath.Join(s.home(), "growth"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer f.Close()
	var text [64]byte
	var pruned, gained int64
	n, _ := f.Read(text[:])
	_, _ = fmt.Sscan(string(text[:n]), &pruned, &gained)
	if gained += added; gained > int64(s.MaxTotalMB)<<20/10 || time.Since(time.Unix(pruned, 0)).Abs() > day {
		s.prune(ctx)
		pruned, gained = time.Now().Unix(), 0
	}
	_, _ = f.WriteAt(fmt.Appendf(nil, "%20d %20d\n", pruned, gained), 0)
}

// prune drops what is too old, then the oldest snapshots of any workspace until the rest fit.
// The newest stays whatever its size.
func (s Store) prune(ctx context.Context) {
	costs := s.dropUntil(ctx, time.Now().AddDate(0, 0, -s.RetentionDays))
	slices.SortFunc(costs, func(a, b cost) int { return b.time.Compare(a.time) })
	room := int64(s.MaxTotalMB) << 20
	for i, c := range costs {
		if room -= c.bytes; room < 0 && i > 0 {
			s.dropUntil(ctx, c.time)
			return
		}
	}
}

// dropUntil passes over the shelves that are in use.
func (s Store) dropUntil(ctx context.Context, cutoff time.Time) (costs []cost) {
	dirs, _ := os.ReadDir(s.home())
	for _, dir := range dirs {
		if !dir.IsDir() || ctx.Err() != nil {
			continue
		}
		shelf := &shelf{dir: filepath.Join(s.home(), dir.Name())}
		lock := shelf.newLock()
		if locked, _ := lock.TryLock(); locked {
			costs = append(costs, shelf.prune(cutoff, s.MaxSnapshots)...)
			_ = lock.Close()
		}
	}
	return costs
}

// prune removes nothing if it cannot tell what is needed.
func (s *shelf) prune(cutoff time.Time, limit int) (costs []cost) {
	records, err := s.records(limit)
	if err != nil {
		return nil
	}
	needed, read := map[string]bool{}, map[string]bool{}
	for _, r := range records {
		if !r.Time.After(cutoff) {
			break
		}
		if !read[r.Tree] {
			if err := s.loadTree(r); errors.Is(err, errDamaged) {
				continue
			} else if err != nil {
				return nil
			}
		}
		costs = append(costs, cost{r.Time, s.mark(r, needed)})
		r.walked, read[r.Tree] = nil, true // one tree in memory at a time
	}
	needed[cacheName] = len(costs) > 0
	for _, e := range s.cache() {
		if e.hasContent() && !needed[e.hash] {
			needed[cacheName] = false
		}
	}
	// Content goes last, so that a crash leaves nothing which refers to what is gone.
	files, _ := os.ReadDir(s.dir)
	for _, content := range []bool{false, true} {
		for _, file := range files {
			if name := file.Name(); !needed[name] && isDigest(name) == content && os.Remove(s.file(name)) != nil {
				return costs
			}
		}
	}
	if len(costs) == 0 {
		_ = os.Remove(s.dir)
	}
	return costs
}

// mark adds a record's files to those that are needed, and returns the size of the new ones.
func (s *shelf) mark(r *record, needed map[string]bool) (bytes int64) {
	need := func(name string, size int64) {
		if name != "" && !needed[name] {
			needed[name] = true
			bytes += size
		}
	}
	for _, name := range []string{r.name, r.Tree} {
		var size int64
		if info, err := os.Stat(s.file(name)); err == nil {
			size = info.Size()
		}
		need(name, size)
	}
	for _, t := range []tree{r.walked, r.named} {
		for _, e := range t {
			need(e.hash, e.size)
		}
	}
	return bytes
}
