package batch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/postgres"
	"github.com/talaria/talaria/internal/queue"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
)

// longestPause is between two looks for a sample's report.
const longestPause = time.Second

// cluster is a run's side of a shared database. It stores orders, and deletes them with their reports.
type cluster struct {
	*run
	db *store.Store
	// plays says that the nodes play the samples, and onHosts that they do so in no container.
	plays, onHosts bool
	jobs           *queue.Kind
	leave          func()
	deserted       atomic.Bool
}

// join decides who plays the samples, and says so.
func (r *run) join(ctx context.Context) (*cluster, error) {
	cfg, err := settings.Load(r.rt.Home())
	if err != nil {
		return nil, err
	}
	c := &cluster{run: r, onHosts: cfg.Terminal.Common.Backend == "local", leave: func() {}}
	if c.db, err = cfg.Store(ctx); err != nil {
		return nil, err
	}
	switch flags := strings.Join([]string{r.Runtime.ModelName, r.Runtime.Provider, r.Brief}, "\n"); {
	case !c.db.Cluster.Served(ctx):
		r.Say("No gateway is serving the cluster, so the prompts run on this machine.")
	case r.rt.Mask(flags) != flags:
		r.Say("A flag holds a secret, which is not sent to the nodes, so the prompts run on this machine.")
	default:
		q := &queue.Queue{Work: ctx, Store: c.db, Log: r.rt.Log()}
		c.plays, c.jobs = true, q.Add(Kind, nil)
		if c.leave, err = q.Delegate(); err != nil {
			return nil, errors.Join(err, c.db.Close())
		}
		r.Say("The prompts run on the nodes of the cluster at " + c.db.Cluster.Where() + ".")
	}
	return c, nil
}

func (c *cluster) close() {
	c.leave()
	_ = c.db.Close() // the runtime has the same connections, and reports on them
}

// commission is [order.play] by a node. If ctx ends, the node goes on.
func (c *cluster) commission(ctx context.Context, o order, warn func(string)) (fresh bool, _ error) {
	if o.Prompt = c.rt.Mask(o.Prompt); c.onHosts && o.Cwd != "" {
		o.Cwd = absolute(o.Cwd)
	}
	// An earlier start's report may tell of a failure, which is now to be tried again.
	if err := cmp.Or(c.db.SetMark(ctx, reportMark+o.Session, ""), c.db.SetMark(ctx, orderMark+o.Session, string(encode(o, "")))); err != nil {
		return false, err
	}
	text, err := c.await(ctx, o.Session)
	if err != nil {
		return false, err
	}
	var told report
	if err := cmp.Or(json.Unmarshal([]byte(text), &told), c.recall(ctx, o.Session)); err != nil {
		return false, err
	} else if told.Warning != "" {
		warn(told.Warning)
	}
	return told.Fresh, told.err()
}

// await returns an order's report. The log would not do: a sample can fail before it has one.
// It outwaits a database or nodes that are away, as in a restart, and makes a job that was lost again.
func (c *cluster) await(ctx context.Context, id string) (text string, _ error) {
	err := c.jobs.Ensure(id)
	for pause := 20 * time.Millisecond; text == ""; pause = min(pause*5/4, longestPause) {
		if !keyed.Sleep(ctx, pause) {
			return "", ctx.Err()
		} else if err != nil && !errors.Is(postgres.Explain(err), store.ErrUnreachable) {
			return "", err
		}
		if text, err = c.db.Mark(ctx, reportMark+id); text == "" && pause == longestPause {
			if deserted := !c.db.Cluster.Served(ctx); c.deserted.Swap(deserted) != deserted && deserted && ctx.Err() == nil {
				c.warn(`no gateway is serving the cluster, so the run waits; start one with "talaria gateway run", or press Ctrl+C and add --resume to go on here`)
			}
			err = cmp.Or(err, c.jobs.Ensure(id))
		}
	}
	return text, nil
}

// recall deletes a sample's order, once no node is at it. One that stayed would be played again after its session has gone.
func (c *cluster) recall(ctx context.Context, id string) error {
	if c == nil {
		return nil
	}
	held, unlock, err := c.db.Lock(ctx, Kind+":"+id)
	if err != nil {
		return err
	}
	defer unlock()
	if err := c.db.SetMark(held, orderMark+id, ""); err != nil {
		return err
	}
	return c.db.SetMark(held, reportMark+id, "")
}
