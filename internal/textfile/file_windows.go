package textfile

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

func hasHardLinks(f *os.File) bool {
	var info windows.ByHandleFileInformation
	return windows.GetFileInformationByHandle(windows.Handle(f.Fd()), &info) == nil && info.NumberOfLinks > 1
}

// copyOwner has nothing to do: a new file inherits its folder's access list.
func copyOwner(*os.File, fs.FileInfo) error { return nil }

// needsInPlace reports whether a rename was refused, as it is while another
// program has the file open.
func needsInPlace(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
}
