package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/textfile"
)

func sendCommand() *cobra.Command {
	var to, file, subject string
	var list, quiet bool
	cmd := withJobs("send [TEXT...]", "Send a message to a chat, with no model", func(ctx context.Context, b cron.Book, args []string) (r report, err error) {
		if list {
			chats, _ := b.Chats(ctx) // the directory reports it
			text, err := b.Directory(ctx)
			return report{append([]post.Chat{}, chats...), text}, err
		}
		text := strings.Join(args, " ")
		if file != "" {
			data, failure := textfile.Read(file, engine.MaxTextBytes)
			if text, err = textfile.Clean(data), failure; textfile.IsBinary(data) {
				text = `MEDIA:"` + file + `"`
			}
		} else if text == "" {
			text, err = readPiped(ctx)
		}
		if err != nil || to == "" || strings.TrimSpace(text) == "" {
			return r, cmp.Or(err, usagef("give a text, and a place with --to; --list shows the places"))
		}
		c, err := compose(ctx, strings.TrimSpace(subject+"\n\n"+text))
		if targets, failure := b.Resolve(ctx, to, store.Target{}); err != nil || failure != nil || targets == nil {
			return r, usageError{cmp.Or(err, failure, errors.New("that names no chat"))}
		}
		sent, err := b.Send(ctx, "send:"+rand.Text(), to, c)
		if !quiet {
			r = report{map[string]bool{"sent": true}, strings.TrimSpace(sent)}
		}
		return r, err
	})
	cmd.Flags().StringVarP(&to, "to", "t", "", "PLATFORM for its home channel, PLATFORM:CHAT[:THREAD], PLATFORM:#name or all")
	cmd.Flags().StringVarP(&file, "file", "f", "", "send this file's text, or the file itself if it is not text")
	cmd.Flags().StringVarP(&subject, "subject", "s", "", "a first line")
	cmd.Flags().BoolVarP(&list, "list", "l", false, "list the places")
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "print nothing")
	return cmd
}

// compose masks the secrets in a text, and fails if a file that it names holds one.
func compose(ctx context.Context, text string) (c post.Content, _ error) {
	failure := withRuntime(ctx, talaria.Options{SafeMode: true}, func(rt *talaria.Runtime) (failure error) {
		c = post.Compose(rt.Mask(text), func(path string) ([]byte, error) {
			data, err := textfile.Read(paths.Abs(".", path), talaria.MaxFileBytes)
			if err == nil && rt.Mask(string(data)) != string(data) {
				err = fmt.Errorf("%s holds a secret, so nothing was sent; send a copy without it", path)
			}
			failure = cmp.Or(failure, err)
			return data, err
		})
		return failure
	})
	return c, failure
}
