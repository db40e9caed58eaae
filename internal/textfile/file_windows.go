package textfile

import (
	"errors"
	"io/fs"
	"os"
)

func hasHardLinks(fs.FileInfo) bool { return false }

// copyOwner has nothing to do: a new file inherits its folder's access list.
func copyOwner(*os.File, fs.FileInfo) error { return nil }

// needsInPlace reports whether a rename was refused, as it is while another
// program has the file open.
func needsInPlace(err error) bool { return errors.Is(err, fs.ErrPermission) }
