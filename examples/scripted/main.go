// Scripted shows Talaria as a library: a typed tool, a turn, and its events. It
// needs no key, because its model is a script and not a language model.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
)

type countArgs struct {
	Text string `json:"text" jsonschema:"The text whose words to count"`
}

func countWords(_ context.Context, _ core.Invocation, args countArgs) (core.Output, error) {
	return core.Output{Text: fmt.Sprint(len(strings.Fields(args.Text)))}, nil
}

// scripted always calls count_words, then repeats its result. Leave Options.Model
// out to use the real model of your settings.
func scripted(_ context.Context, req core.Request, _ func(core.Delta)) (core.Message, error) {
	last := req.Messages[len(req.Messages)-1]
	if last.Role == core.RoleTool {
		return core.Message{Parts: []core.Part{{Kind: core.PartText, Text: "That is " + last.Results[0].Text + " words."}}}, nil
	}
	call := core.Call{Name: "count_words", Args: `{"text": "winged sandals of a messenger"}`}
	return core.Message{Parts: []core.Part{{Kind: core.PartCall, Call: &call}}}, nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	home, err := os.MkdirTemp("", "talaria-example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)

	rt, err := talaria.Open(ctx, talaria.Options{
		Home:      home,
		Model:     core.ModelFunc(scripted),
		ModelName: "scripted",
		Tools:     []core.Tool{talaria.NewTool("count_words", "Count the words of a text.", nil, countWords)},
	})
	if err != nil {
		return err
	}
	defer rt.Close()
	session, err := rt.Create(ctx, talaria.SessionOptions{Toolsets: []string{"custom"}})
	if err != nil {
		return err
	}

	fmt.Println("The model here is scripted: its replies are fixed.")
	var outcome core.Outcome
	for ev, err := range rt.Run(ctx, session, core.Input{Op: core.Say{Text: "How long is: winged sandals of a messenger?"}}) {
		if err != nil {
			return err
		}
		if outcome.Observe(ev); ev.Entry != nil {
			fmt.Println(ev.Entry.Seq, ev.Entry.Body.Kind())
		}
	}
	fmt.Println(outcome.Text)
	return outcome.Err()
}
