package archive

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	localMagic, descriptorMagic, directoryMagic, endMagic = "PK\x03\x04", "PK\x07\x08", "PK\x01\x02", "PK\x05\x06"
	// The bits of a member's flags.
	encrypted, sizesFollow = 1 << 0, 1 << 3
)

var errEncrypted = errors.New("is encrypted in the zip; unpack it first")

func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte(localMagic)) || bytes.HasPrefix(head, []byte(endMagic))
}

// zipReader takes in a zip's members.
type zipReader struct {
	*archive
	ctx    context.Context
	budget *budget
	data   *io.SectionReader
}

func (z *zipReader) read() error {
	source := &watched{ReaderAt: z.data}
	// Its error is either the source's, or says that there is no directory, or is about names.
	directory, _ := zip.NewReader(source, z.data.Size())
	if source.err != nil {
		return source.err
	}
	if directory == nil {
		return z.readWithoutDirectory()
	}
	for _, f := range directory.File {
		if err := z.addMember(&f.FileHeader, f.DataOffset, false); err != nil {
			return err
		}
	}
	return nil
}

// watched keeps a failure to read apart from what archive/zip makes of it.
type watched struct {
	io.ReaderAt
	err error
}

func (w *watched) ReadAt(p []byte, position int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, position)
	if err != nil && !errors.Is(err, io.EOF) && position >= 0 {
		w.err = err
	}
	return n, err
}

// addMember takes a member whose bytes start where dataOffset says. cut says that they end early.
func (z *zipReader) addMember(header *zip.FileHeader, dataOffset func() (int64, error), cut bool) error {
	// Some Windows tools write their own separator.
	header.Name = strings.ReplaceAll(header.Name, `\`, "/")
	m := &member{mode: fileMode(header.Mode()), modified: header.Modified, size: int64(min(header.UncompressedSize64, 1<<61))}
	if m.mode.IsRegular() {
		m.open = func() (io.ReaderAt, error) {
			at, err := dataOffset()
			if errors.Is(err, zip.ErrFormat) || errors.Is(err, io.EOF) || at < 0 {
				err = errBrokenMember
			}
			if err != nil {
				return nil, err
			}
			return z.openMember(header, m.size, at, cut)
		}
	}
	return cmp.Or(z.budget.claim(m.size-z.budget.excused(header.Name, m.size)), z.add(header.Name, m))
}

func (z *zipReader) openMember(header *zip.FileHeader, size, at int64, cut bool) (io.ReaderAt, error) {
	if header.Flags&encrypted != 0 {
		return nil, errEncrypted
	}
	if header.Method == zip.Store {
		stored := &runs{data: z.data}
		if stored.add(0, at, size); cut {
			stored.intact, stored.lost = size-1, ErrCutMember
		}
		return stored, nil
	}
	if _, known := formatOfMethod(header.Method); !known && header.Method != zip.Deflate {
		return nil, fmt.Errorf("is packed by zip method %d, which kseg does not read; unpack it first", header.Method)
	}
	data := io.NewSectionReader(z.data, at, int64(min(header.CompressedSize64, 1<<61)))
	return &unzipped{data: data, method: header.Method, size: size, wantedCRC: header.CRC32, cut: cut}, nil
}
