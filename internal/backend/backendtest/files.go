package backendtest

import (
	"io"
	"io/fs"
	"strings"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/testkit"
)

// Read returns the content of a file in the place's folder.
func (p Place) Read(files backend.Files, name string) string {
	p.Helper()
	file, err := files.Open(p.Path(name))
	testkit.OK(p, err)
	defer file.Close()
	data, err := io.ReadAll(file)
	testkit.OK(p, err)
	return string(data)
}

func readAndWrite(p Place) {
	files, name, content := p.Files(), "new/"+awkward+"/"+awkward, everyByte(5000)
	testkit.OK(p, files.Write(p.Path(name), []byte(content), 0o600))
	sameBytes(p, p.Read(files, name), content)
	sameBytes(p, p.Sh("cat new/*/*"), content)

	info, err := files.Stat(p.Path(name))
	testkit.OK(p, err)
	testkit.Equal(p, []any{info.Name(), info.Size(), info.Mode()}, []any{awkward, int64(len(content)), fs.FileMode(0o600)})

	unread, err := files.Open(p.Path(name))
	testkit.OK(p, err)
	testkit.OK(p, unread.Close())

	testkit.OK(p, files.Write(p.Path(name), nil, 0o644))
	testkit.Equal(p, p.Read(files, name), "")
	testkit.OK(p, files.Remove(p.Path(name)))
	testkit.Equal(p, p.Sh("ls -A new/*"), "")
}

func replace(p Place) {
	p.Sh("echo old >target; chmod 750 target; ln -s target link; echo old >twin; ln twin hard")
	files := p.Files()
	testkit.OK(p, files.Write(p.Path("link"), []byte("new\n"), 0o600))
	testkit.OK(p, files.Write(p.Path("hard"), []byte("both\n"), 0o600))
	testkit.Equal(p, p.Sh("cat target twin; readlink link; ls -A"), "new\nboth\ntarget\nhard\nlink\ntarget\ntwin\n")
	info, err := files.Stat(p.Path("link"))
	testkit.OK(p, err)
	testkit.Equal(p, info.Mode(), 0o750)

	testkit.OK(p, files.Remove(p.Path("link")))
	testkit.Equal(p, p.Read(files, "target"), "new\n")
}

func refusals(p Place) {
	p.Sh("mkdir full; touch full/file; mkfifo pipe; ln -s missing dangling")
	files, missing := p.Files(), p.Path("missing")
	_, statErr := files.Stat(p.Path("dangling"))
	_, listErr := files.ReadDir(missing)
	_, openErr := files.Open(missing)
	for _, err := range []error{statErr, listErr, openErr, files.Remove(missing)} {
		isError(p, err, fs.ErrNotExist)
	}
	for _, name := range []string{"full", "pipe"} {
		_, err := files.Open(p.Path(name))
		testkit.Fails(p, err)
	}
	_, err := files.ReadDir(p.Path("full/file"))
	testkit.Fails(p, err)
	testkit.Fails(p, files.Write(p.Path("full"), []byte("x"), 0o644))
	testkit.Fails(p, files.Remove(p.Path("full")))
	testkit.Equal(p, p.Sh("ls -A full"), "file\n")
}

func folders(p Place) {
	p.Sh("mkdir -p top/empty top/node_modules/x; cd top; echo 1 >.hidden; ln .hidden Z; ln -s node_modules link;" +
		"echo 2 >node_modules/x/y; yes | head -c 3000000 >big; touch -t 200106150000 big")
	testkit.OK(p, p.Files().Write(p.Path("top/"+awkward), []byte(everyByte(1)), 0o644))
	tree, err := p.Files().Tree(p.Path("top"))
	testkit.OK(p, err)
	for _, files := range []backend.Files{p.Files(), tree} {
		list := func(dir string) (found []string) {
			entries, err := files.ReadDir(p.Path(dir))
			testkit.OK(p, err)
			for _, entry := range entries {
				found = append(found, entry.Type().String()[:1]+entry.Name())
			}
			return found
		}
		testkit.Equal(p, list("top"), []string{"-" + awkward, "-.hidden", "-Z", "-big", "dempty", "Llink", "dnode_modules"})
		testkit.Equal(p, list("top/empty"), nil)
		testkit.Equal(p, list("top/link"), []string{"dx"})
		for name, content := range map[string]string{
			awkward: everyByte(1), ".hidden": "1\n", "Z": "1\n", "node_modules/x/y": "2\n", "big": strings.Repeat("y\n", 1500000),
		} {
			sameBytes(p, p.Read(files, "top/"+name), content)
		}
		info, err := files.Stat(p.Path("top/big"))
		testkit.OK(p, err)
		testkit.Equal(p, []any{info.Size(), info.ModTime().Year()}, []any{int64(3000000), 2001})
		_, err = files.Open(p.Path("top/.gitignore"))
		isError(p, err, fs.ErrNotExist)
	}
}
