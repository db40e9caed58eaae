package update

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
)

const maxUnpacked = 512 << 20

// unpack copies the program out of an archive. No name in the archive becomes a path.
func unpack(to io.Writer, archive *io.SectionReader, zipped bool) error {
	if zipped {
		return unzip(to, archive)
	}
	plain, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	for files := tar.NewReader(io.LimitReader(plain, maxUnpacked)); ; {
		switch header, err := files.Next(); {
		case errors.Is(err, io.EOF):
			return errors.New("it holds no talaria")
		case err != nil:
			return err
		case header.Name == "talaria" && header.Typeflag == tar.TypeReg:
			return copyAtMost(to, files, header.Size, maxUnpacked)
		}
	}
}

func unzip(to io.Writer, archive *io.SectionReader) error {
	files, err := zip.NewReader(archive, archive.Size())
	if err != nil {
		return err
	}
	program, err := files.Open("talaria.exe")
	if err != nil {
		return err
	}
	defer program.Close()
	return copyAtMost(to, program, 0, maxUnpacked)
}
