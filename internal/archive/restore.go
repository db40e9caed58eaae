package archive

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/store"
)

const (
	maxBackupFiles = 1_000_000
	maxBackupBytes = 256 << 30
)

// Restored is what came of [Restore].
type Restored struct {
	Files int
	// Previous is the backup of what was replaced, if anything was.
	Previous string
}

// Restore puts a backup into a home. It unpacks and checks all of it before it
// changes anything, and replaces nothing unless forced. Files that the backup lacks stay.
func Restore(ctx context.Context, file, home string, force bool) (done Restored, err error) {
	backup, err := zip.OpenReader(file)
	if errors.Is(err, zip.ErrFormat) {
		err = fmt.Errorf("%s is not a whole zip file; give one from: talaria backup. For exported sessions, run: talaria sessions import", file)
	}
	if err != nil {
		return done, err
	}
	defer backup.Close()
	if err := cmp.Or(checkBackup(&backup.Reader), os.MkdirAll(home, 0o700)); err != nil {
		return done, fmt.Errorf("%s: %w", file, err)
	}
	stage, err := os.MkdirTemp(home, ".import-")
	if err != nil {
		return done, err
	}
	defer os.RemoveAll(stage)
	var names, replaced []string
	for _, f := range backup.File {
		if !f.Mode().IsRegular() {
			continue
		}
		if err := unpack(ctx, f, filepath.Join(stage, f.Name)); err != nil {
			return done, fmt.Errorf("%s, in %s: %w; nothing was changed", f.Name, file, err)
		}
		if _, err := os.Stat(filepath.Join(home, f.Name)); err == nil {
			replaced = append(replaced, f.Name)
		}
		names = append(names, f.Name)
	}
	if replaced != nil && !force {
		return done, fmt.Errorf("%d files in %s would be replaced, such as %s; add --force, which first backs them up", len(replaced), home, replaced[0])
	} else if replaced != nil {
		if done.Previous, err = keepPrevious(ctx, home, replaced); err != nil {
			return done, err
		}
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = install(ctx, stage, home, names[i])
	}
	done.Files = len(names)
	return done, err
}

func checkBackup(backup *zip.Reader) error {
	number, ours := strings.CutPrefix(backup.Comment, backupMark)
	if version, _ := strconv.Atoi(number); !ours {
		return errors.New("it is not a backup of Talaria's; give one from: talaria backup")
	} else if version > backupVersion {
		return fmt.Errorf("it has format %d; update Talaria", version)
	}
	var size uint64
	for _, f := range backup.File {
		if !filepath.IsLocal(f.Name) {
			return fmt.Errorf("%q in it would land outside the home", f.Name)
		}
		size += min(f.UncompressedSize64, maxBackupBytes+1)
	}
	if len(backup.File) > maxBackupFiles || size > maxBackupBytes {
		return fmt.Errorf("it is over the limit of %d files or %d GiB; unzip it into an empty home instead", maxBackupFiles, maxBackupBytes>>30)
	}
	return nil
}

func unpack(ctx context.Context, f *zip.File, to string) error {
	in, err := f.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	if err := cmp.Or(ctx.Err(), os.MkdirAll(filepath.Dir(to), 0o700)); err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode().Perm()&0o755|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in) // the reader checks the size and the checksum
	if err = errors.Join(err, out.Sync(), out.Close()); err == nil && inHome(f.Name) == store.File {
		err = store.Verify(ctx, to)
	}
	return err
}

func keepPrevious(ctx context.Context, home string, replaced []string) (string, error) {
	for _, name := range replaced {
		if inHome(name) == store.File && store.Busy(filepath.Dir(filepath.Join(home, name))) {
			return "", errors.New("the agent is working in this home; stop it, then import again")
		}
	}
	file := filepath.Join(home, store.BackupDir, time.Now().Format("before-import-20060102-150405.000.zip"))
	err := (&Backup{Home: home}).Write(ctx, file)
	if errors.Is(err, store.ErrDamaged) { // a copy of that has been kept already
		err = (&Backup{Home: home, Skip: func(name string) bool { return inHome(name) == store.File }}).Write(ctx, file)
	}
	return file, err
}

func install(ctx context.Context, stage, home, name string) error {
	from, to := filepath.Join(stage, name), filepath.Join(home, name)
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if inHome(name) == store.File {
		return store.Replace(ctx, filepath.Dir(to), from)
	}
	return os.Rename(from, to)
}
