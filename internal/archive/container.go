package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"strings"
)

// File is a regular file in a zip or a tar. Its content lasts until the next is yielded.
type File struct {
	Name string
	Mode fs.FileMode
	Size int64
	// Link says that it is a link, which is never followed or made.
	Link bool
	io.Reader
}

// ErrNoArchive is wrapped by the error for something that is not a whole zip or tar.
var ErrNoArchive = errors.New("it is not a whole zip or tar.gz file")

// Open returns the comment and the files of a zip, a tar or a tar.gz. Names are as they
// were written, so check them before use.
func Open(r io.ReaderAt, size int64) (comment string, files iter.Seq2[File, error], err error) {
	stream := bufio.NewReader(io.NewSectionReader(r, 0, size))
	switch magic, _ := stream.Peek(2); string(magic) {
	case "PK":
		z, err := zip.NewReader(r, size)
		if err != nil {
			return "", nil, ErrNoArchive
		}
		return z.Comment, zipFiles(z), nil
	case "\x1f\x8b":
		z, err := gzip.NewReader(stream)
		if err != nil {
			return "", nil, ErrNoArchive
		}
		return z.Comment, tarFiles(z), nil
	}
	if start, _ := stream.Peek(262); !bytes.HasSuffix(start, []byte("ustar")) {
		return "", nil, ErrNoArchive
	}
	return "", tarFiles(stream), nil
}

func zipFiles(z *zip.Reader) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		for _, f := range z.File {
			if f.Mode().IsDir() {
				continue
			}
			in, err := f.Open() // it checks the size and the checksum
			more := yield(File{f.Name, f.Mode().Perm(), int64(min(f.UncompressedSize64, 1<<60)), !f.Mode().IsRegular(), in}, err)
			if err != nil || in.Close() != nil || !more {
				return
			}
		}
	}
}

func tarFiles(stream io.Reader) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		for r := tar.NewReader(stream); ; {
			h, err := r.Next()
			if errors.Is(err, io.EOF) {
				if _, err = io.Copy(io.Discard, io.LimitReader(stream, 1<<20)); err == nil { // gzip's checksum comes last
					return
				}
			}
			if err != nil {
				yield(File{}, fmt.Errorf("%w (%w)", ErrNoArchive, err))
				return
			}
			isFile, isLink := h.Typeflag == tar.TypeReg, h.Typeflag == tar.TypeSymlink || h.Typeflag == tar.TypeLink
			if (isFile || isLink) && !yield(File{h.Name, fs.FileMode(h.Mode).Perm(), h.Size, isLink, r}, nil) {
				return
			}
		}
	}
}

type writer interface {
	add(name string, info fs.FileInfo, content io.Reader) error
	io.Closer
}

func newWriter(to io.Writer, name, comment string) writer {
	if strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tgz") {
		z := gzip.NewWriter(to)
		z.Comment = comment
		return tarWriter{tar.NewWriter(z), z}
	}
	z := zip.NewWriter(to)
	_ = z.SetComment(comment) // it is short
	return zipWriter{z}
}

type zipWriter struct{ *zip.Writer }

func (w zipWriter) add(name string, info fs.FileInfo, content io.Reader) error {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: info.ModTime()}
	header.SetMode(info.Mode())
	out, err := w.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(out, content)
	}
	return err
}

type tarWriter struct {
	tar  *tar.Writer
	gzip *gzip.Writer
}

func (w tarWriter) add(name string, info fs.FileInfo, content io.Reader) error {
	err := w.tar.WriteHeader(&tar.Header{Name: name, Mode: int64(info.Mode().Perm()), Size: info.Size(), ModTime: info.ModTime()})
	if err == nil {
		_, err = io.CopyN(w.tar, content, info.Size())
	}
	return err
}

func (w tarWriter) Close() error { return errors.Join(w.tar.Close(), w.gzip.Close()) }
