package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/command"
)

const fileStamp = "20060102-150405"

type exportFlags struct {
	session, source, format, output string
	force                           bool
}

func exportCommand() *cobra.Command {
	var f exportFlags
	cmd := reporting("export [ID] [FILE]", `Write sessions to a file in sessions/, to FILE, or with "-" to standard output`, f.export)
	cmd.Flags().StringVar(&f.session, "session-id", "", "only this session")
	cmd.Flags().StringVar(&f.source, "source", "", "only sessions from this source")
	cmd.Flags().StringVar(&f.format, "format", "", "jsonl or md (default: by the file's name, else jsonl)")
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "the `FILE`")
	cmd.Flags().BoolVarP(&f.force, "force", "f", false, "replace the file if it is there")
	return cmd
}

func (f *exportFlags) export(ctx context.Context, rt *talaria.Runtime, args []string) (report, error) {
	// Hermes takes the file first, so one argument is a session only if it looks like no file.
	if len(args) == 2 || len(args) == 1 && f.session == "" && (f.output != "" || args[0] != "-" && !strings.ContainsAny(args[0], `./\`)) {
		f.session, args = args[0], args[1:]
	}
	file := cmp.Or(strings.Join(args, ""), f.output)
	format := map[string]string{"jsonl": "jsonl", "json": "jsonl", "md": "md", "markdown": "md"}[strings.ToLower(cmp.Or(f.format, strings.TrimPrefix(filepath.Ext(file), ".")))]
	if format == "" && f.format != "" {
		return report{}, usagef("--format is jsonl or md")
	}
	format = cmp.Or(format, "jsonl")
	filter, name := talaria.Filter{Source: f.source, Limit: -1}, "sessions-"+time.Now().Format(fileStamp)
	if f.session != "" {
		s, err := command.Find(ctx, rt, f.session)
		if filter.ID, name = s.ID, s.ID; err != nil {
			return report{}, err
		}
	}
	sessions, err := rt.List(ctx, filter)
	if err != nil || len(sessions) == 0 {
		return report{}, cmp.Or(err, errors.New("there are no sessions to export"))
	}
	write := func(w io.Writer) (err error) {
		for i := len(sessions) - 1; i >= 0 && err == nil; i-- {
			err = cmp.Or(ctx.Err(), rt.Export(ctx, sessions[i].ID, format, w))
		}
		return err
	}
	if file == "-" {
		return report{}, write(os.Stdout)
	}
	if info, err := os.Stat(file); file == "" || err == nil && info.IsDir() {
		file = filepath.Join(cmp.Or(file, filepath.Join(rt.Home(), "sessions")), name+"."+format)
	} else if err == nil && info.Size() > 0 && !f.force {
		return report{}, fmt.Errorf("%s is there already; give another name, or add --force", file)
	}
	return report{map[string]any{"file": file, "sessions": len(sessions)}, "Wrote " + count(len(sessions), "session") + " to " + file}, writeWhole(file, write)
}

// writeWhole replaces a file only once all of its content is there.
func writeWhole(file string, write func(io.Writer) error) error {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return usagef(`%s is not a regular file; "-" is standard output`, file)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(file), ".export-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(write(temp), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), file)
}

func importSessions(ctx context.Context, rt *talaria.Runtime, args []string) (_ report, err error) {
	from := os.Stdin
	if args[0] != "-" {
		if from, err = os.Open(args[0]); err != nil {
			return report{}, err
		}
		defer from.Close()
	}
	added, skipped, err := rt.Import(ctx, from)
	text := "Imported " + count(len(added), "session") + "."
	if skipped != nil {
		text += fmt.Sprintf(" Skipped %d already here.", len(skipped))
	}
	if err != nil && added != nil {
		err = fmt.Errorf("%w\n%s", err, text)
	}
	return report{map[string]any{"imported": append([]string{}, added...), "skipped": append([]string{}, skipped...)}, text}, err
}
