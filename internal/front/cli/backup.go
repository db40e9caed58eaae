package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/archive"
	"github.com/talaria/talaria/internal/store"
)

func backupCommand() *cobra.Command {
	var b archive.Backup
	var file, label string
	cmd := reportingInHome("backup", "Save the whole home to a zip file, even while the agent works", func(ctx context.Context, home string, _ []string) (report, error) {
		if !regexp.MustCompile(`^[\pL\pN_.-]{0,60}$`).MatchString(label) {
			return report{}, usagef("a label has up to 60 letters, digits, dots, dashes and underscores")
		}
		if _, err := os.Stat(home); err != nil {
			return report{}, fmt.Errorf("there is nothing to back up: %w", err)
		}
		if info, err := os.Stat(file); file == "" || err == nil && info.IsDir() {
			name := strings.TrimSuffix("talaria-"+time.Now().Format(fileStamp)+"-"+label, "-") + ".zip"
			file = filepath.Join(cmp.Or(file, filepath.Join(home, store.BackupDir)), name)
		}
		b.Home = home
		warnNotArchived(sharedProfilesOf(home)...)
		err := b.Write(ctx, file)
		text := fmt.Sprintf("Saved %s to %s\nIt holds your keys, so keep it safe.", count(b.Files, "file"), file)
		if b.Passed != nil {
			text += "\nThese are no files, and were left out: " + strings.Join(b.Passed, ", ")
		}
		return report{map[string]any{"file": file, "files": b.Files, "left_out": b.Passed}, text}, err
	})
	cmd.Flags().StringVarP(&file, "output", "o", "", "the `FILE` (default: in backups/)")
	cmd.Flags().BoolVarP(&b.Quick, "quick", "q", false, "leave out saved outputs, exports and the workspace")
	cmd.Flags().StringVarP(&label, "label", "l", "", "a word for the file's name")
	return cmd
}

func restoreCommand() *cobra.Command {
	var force bool
	cmd := reportingInHome("import FILE", "Restore a backup into the home", func(ctx context.Context, home string, args []string) (report, error) {
		done, err := archive.Restore(ctx, args[0], home, force)
		if err == nil {
			warnNotArchived(sharedProfilesOf(home)...)
		}
		text := fmt.Sprintf("Restored %s to %s", count(done.Files, "file"), home)
		if done.Previous != "" {
			text += "\nWhat was there before is in " + done.Previous
		}
		return report{map[string]any{"files": done.Files, "previous": done.Previous}, text}, err
	})
	cmd.Flags().BoolVarP(&force, "force", "f", false, "replace what is there, after backing it up")
	return cmd
}
