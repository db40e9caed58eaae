package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestAVastBackupIsRefusedBeforeItIsUnpacked(t *testing.T) {
	var data bytes.Buffer
	z := zip.NewWriter(&data)
	for _, name := range []string{"a", "b"} { // unpacking either would fail, as it is empty
		_, err := z.CreateRaw(&zip.FileHeader{Name: name, UncompressedSize64: maxBackupBytes/2 + 1})
		testkit.OK(t, err)
	}
	testkit.OK(t, errors.Join(z.SetComment(backupMark+"1"), z.Close()))
	_, err := Restore(t.Context(), filepath.Join(testkit.Write(t, t.TempDir(), "b.zip", data.String()), "b.zip"), t.TempDir(), false)
	testkit.Fails(t, err, "256 GiB")

	testkit.Fails(t, measure(t.Context(), func(yield func(File, error) bool) {
		for n := 0; n <= maxBackupFiles && yield(File{}, nil); {
			n++
		}
	}), "1000000 files")
}

func TestEachImportedSessionHasTheWholeLimit(t *testing.T) {
	line := func(title int) string {
		return fmt.Sprintf(`{"talaria":1,"id":"a","title":"%0*d","entries":[{"seq":1,"kind":"setup","body":{}}]}`+"\n", title, 0)
	}
	var last error
	for _, err := range read(strings.NewReader(line(40<<10)+line(40<<10)+line(80<<10)), 64<<10, nil) {
		last = err
	}
	testkit.Fails(t, last, "session 3 of the file: it is over the limit of")
}
