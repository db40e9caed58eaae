package post

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/tools"
)

type sendArgs struct {
	Action  string `json:"action,omitempty" enum:"send,list"`
	Target  string `json:"target,omitempty" jsonschema:"PLATFORM for its home channel, or PLATFORM:CHAT[:THREAD]"`
	Message string `json:"message,omitempty" jsonschema:"MEDIA:/path attaches a file"`
}

// Caution is the question to ask before anything is sent to chats that the user has had nothing to do with.
func (o *Office) Caution(ctx context.Context, targets []store.Target) (all []core.Caution) {
	for _, to := range o.Strange(ctx, targets) {
		all = append(all, core.Caution{Reason: "send to " + to.String() + ", where nobody has written to it", Grant: "send:" + to.String()})
	}
	return all
}

// Tool returns send_message. read fetches a file that a session wants to attach.
func (o *Office) Tool(read func(ctx context.Context, session, path string) ([]byte, error), mask func(string) string) core.Tool {
	return tools.New("send_message", "Send a message to another chat, or list the chats. Your reply reaches this one by itself.",
		func(_ core.Invocation, args sendArgs) (core.Effects, error) {
			if args.Action == "list" {
				return core.Effects{Repeatable: true}, nil
			}
			targets, err := o.Resolve(context.Background(), args.Target, store.Target{})
			if err == nil && (targets == nil || strings.TrimSpace(args.Message) == "") {
				err = errors.New("give a target and a message; action=list shows the targets")
			}
			// The outbox takes each call's letter once, so running it again sends nothing more.
			return core.Effects{Repeatable: true, Cautions: o.Caution(context.Background(), targets)}, err
		},
		func(ctx context.Context, inv core.Invocation, args sendArgs) (out core.Output, err error) {
			if args.Action == "list" {
				out.Text, err = o.Directory(ctx)
				return out, err
			}
			content := Compose(mask(args.Message), func(path string) ([]byte, error) {
				data, err := read(ctx, inv.Session, path)
				if err != nil {
					out.Text += fmt.Sprintf("%s was left out: %v\n", path, err)
				}
				return data, err
			})
			report, err := o.Send(ctx, fmt.Sprint("call:", inv.Session, ":", inv.Turn, ":", inv.Call), args.Target, content)
			if out.Text += report; errors.Is(err, ErrQueued) {
				return core.Output{Text: out.Text + err.Error() + ". Do not send it again."}, nil
			}
			return out, err
		})
}

// Send posts to some chats, waits for the letters to go, and says where they went.
func (o *Office) Send(ctx context.Context, key, list string, c Content) (report string, err error) {
	targets, err := o.Resolve(ctx, list, store.Target{})
	for i := 0; i < len(targets) && err == nil; i++ {
		if !o.Store.Served(ctx) { // which may have a line that we lack
			_, err = o.Line(targets[i].Platform)
		}
		if err == nil {
			err = o.Post(ctx, key+":"+targets[i].String(), targets[i], c, true)
		}
	}
	if err != nil {
		return "", err
	}
	for _, to := range targets {
		if failure := o.Await(ctx, key+":"+to.String(), 30*time.Second); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", to, failure))
		} else {
			report += "Sent to " + to.String() + ".\n"
		}
	}
	return report, err
}
