package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/textfile"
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
	backup, info, err := textfile.Open(file)
	if err != nil {
		return done, err
	}
	defer backup.Close()
	comment, files, err := Open(backup, info.Size())
	if err != nil {
		return done, fmt.Errorf("%s: %w; give one from: talaria backup. For exported sessions, run: talaria sessions import", file, err)
	}
	if err := cmp.Or(checkMark(comment), os.MkdirAll(home, 0o700)); err != nil {
		return done, fmt.Errorf("%s: %w", file, err)
	} else if err := measure(ctx, files); err != nil {
		return done, fmt.Errorf("%s: %w; nothing was changed", file, err)
	} else if _, files, err = Open(backup, info.Size()); err != nil { // a tar's files come only once
		return done, fmt.Errorf("%s: %w", file, err)
	}
	stage, err := os.MkdirTemp(home, ".import-")
	if err != nil {
		return done, err
	}
	defer os.RemoveAll(stage)
	names, err := unpackAll(ctx, files, stage)
	if err != nil {
		return done, fmt.Errorf("%s: %w; nothing was changed", file, err)
	}
	replaced := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, err := os.Stat(filepath.Join(home, name))
		return err != nil
	})
	if len(replaced) > 0 && !force {
		return done, fmt.Errorf("%d files in %s would be replaced, such as %s; add --force, which first backs them up", len(replaced), home, replaced[0])
	} else if len(replaced) > 0 {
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

func checkMark(comment string) error {
	number, ours := strings.CutPrefix(comment, backupMark)
	if version, _ := strconv.Atoi(number); !ours {
		return errors.New("it is not a backup of Talaria's; if it is Hermes's, unpack it and run: talaria hermes migrate --source FOLDER")
	} else if version > backupVersion {
		return fmt.Errorf("it has format %d; update Talaria", version)
	}
	return nil
}

// measure goes by the headers, so that a backup that is too large does not first fill the disk.
func measure(ctx context.Context, files iter.Seq2[File, error]) error {
	var size, count int64
	for f, err := range files {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		} else if count++; count > maxBackupFiles || f.Size > maxBackupBytes-size {
			return fmt.Errorf("it is over the limit of %d files or %d GiB; unpack it into an empty home instead", maxBackupFiles, maxBackupBytes>>30)
		}
		size += f.Size
	}
	return nil
}

func unpackAll(ctx context.Context, files iter.Seq2[File, error], stage string) (names []string, _ error) {
	for f, err := range files {
		switch {
		case err != nil:
			return nil, err
		case !filepath.IsLocal(f.Name) || f.Link:
			return nil, fmt.Errorf("%q in it could lead outside the home", f.Name)
		}
		if err := cmp.Or(ctx.Err(), unpack(ctx, f, filepath.Join(stage, f.Name))); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		names = append(names, f.Name)
	}
	return names, nil
}

func unpack(ctx context.Context, f File, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode&0o755|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, f)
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
