package remote

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed files.sh
var filesScript string

// maxAnswerBytes bounds what the far side can make us hold.
const maxAnswerBytes = 32 << 20

// files is the near end of files.sh.
type files struct {
	ctx       context.Context
	shell     *shell
	workspace string
	maxAnswer int
}

// operation is a function of files.sh under way.
type operation struct {
	*link
	name, path string
}

// begin starts an operation. The caller reads it to its last message, or aborts it.
func (f files) begin(name, path string, input []byte, args ...string) (operation, error) {
	call := []string{"perform", "op_" + name, quotePath(path)}
	for _, arg := range args {
		call = append(call, quote(arg))
	}
	l, err := f.shell.dial(f.ctx, f.workspace, filesScript+strings.Join(call, " "))
	if err != nil {
		return operation{}, err
	}
	go func() {
		<-l.sent
		_, _ = l.in.Write(input) // op_write checks that all of it came
		_ = l.in.Close()
	}()
	op := operation{l, name, path}
	return op, op.await(io.Discard) // what a login prints is not the answer
}

// await copies output up to the operation's next message, and turns a failure into an error.
func (op operation) await(w io.Writer) error {
	verb, problem, err := op.next(w)
	switch {
	case err != nil:
		op.abort(err)
		return err
	case verb == "begin", verb == "opened":
		return nil
	}
	go func() { _, _ = io.Copy(io.Discard, op.out) }() // lets the transport end by itself
	switch {
	case verb == "ok":
		return nil
	case problem == "No such file or directory":
		err = fs.ErrNotExist
	case problem == "Permission denied":
		err = fs.ErrPermission
	default:
		err = errors.New(strings.ToLower(problem))
	}
	return &fs.PathError{Op: op.name, Path: op.path, Err: err}
}

// do performs an operation and returns its output.
func (f files) do(name, path string, input []byte, args ...string) ([]byte, error) {
	op, err := f.begin(name, path, input, args...)
	if err != nil {
		return nil, err
	}
	answer := boundedBuffer{limit: f.maxAnswer}
	err = op.await(&answer)
	return answer.data, err
}

type boundedBuffer struct {
	data  []byte
	limit int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > b.limit {
		return 0, fmt.Errorf("the answer is over the limit of %d MiB", b.limit>>20)
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

func (f files) Stat(name string) (fs.FileInfo, error) {
	answer, err := f.do("stat", name, nil)
	if err != nil {
		return nil, err
	}
	return parseInfo(strings.TrimSpace(string(answer)) + " " + filepath.ToSlash(name))
}

func (f files) ReadDir(name string) ([]fs.DirEntry, error) {
	answer, err := f.do("readdir", name, nil)
	var entries []fs.DirEntry
	for _, info := range parseListing(answer) {
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	return sortedByName(entries), err
}

func sortedByName(entries []fs.DirEntry) []fs.DirEntry {
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

func (f files) Open(name string) (io.ReadCloser, error) {
	op, err := f.begin("open", name, nil)
	if err == nil {
		err = op.await(io.Discard)
	}
	if err != nil {
		return nil, err
	}
	content, w := io.Pipe()
	go func() { w.CloseWithError(op.await(w)) }()
	return content, nil
}

func (f files) Write(name string, data []byte, perm fs.FileMode) error {
	_, err := f.do("write", name, data, strconv.Itoa(len(data)), fmt.Sprintf("%o", perm.Perm()))
	return err
}

func (f files) Remove(name string) error {
	_, err := f.do("remove", name, nil)
	return err
}

// fileInfo is one record of stat: the mode in hex, the size, the time and the path.
type fileInfo struct {
	path           string
	mode           fs.FileMode
	size, modified int64
}

func (i fileInfo) Name() string       { return path.Base(i.path) }
func (i fileInfo) Size() int64        { return i.size }
func (i fileInfo) Mode() fs.FileMode  { return i.mode }
func (i fileInfo) ModTime() time.Time { return time.Unix(i.modified, 0) }
func (i fileInfo) IsDir() bool        { return i.mode.IsDir() }
func (i fileInfo) Sys() any           { return nil }

func parseInfo(record string) (info fileInfo, err error) {
	var mode uint16
	fields := strings.SplitN(record, " ", 4)
	if _, err := fmt.Sscanf(record, "%x %d %d", &mode, &info.size, &info.modified); err != nil || len(fields) < 4 {
		return info, fmt.Errorf("stat printed %.80q, which is not a file's description", record)
	}
	types := [16]fs.FileMode{ // by the S_IFMT bits
		0o1: fs.ModeNamedPipe, 0o2: fs.ModeDevice | fs.ModeCharDevice, 0o4: fs.ModeDir,
		0o6: fs.ModeDevice, 0o12: fs.ModeSymlink, 0o14: fs.ModeSocket,
	}
	info.path, info.mode = path.Clean(fields[3]), types[mode>>12]|fs.FileMode(mode).Perm()
	return info, nil
}

// parseListing reads records that each end in two slashes, which no path below a folder holds.
func parseListing(listing []byte) (infos []fileInfo) {
	for {
		record, rest, whole := bytes.Cut(listing, []byte("//\n"))
		if !whole {
			return infos
		}
		if info, err := parseInfo(string(record)); err == nil && info.path != "." && !strings.HasPrefix(info.path+"/", "../") && !path.IsAbs(info.path) {
			infos = append(infos, info)
		}
		listing = rest
	}
}
