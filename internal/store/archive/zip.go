package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
)

const (
	// These begin a member's local header, its data descriptor, an entry of the central directory, and that directory's
	// end record.
	localMagic, descriptorMagic, directoryMagic, endMagic = "PK\x03\x04", "PK\x07\x08", "PK\x01\x02", "PK\x05\x06"
	// These are bits of a member's flags.
	encryptedFlag, descriptorFlag = 1 << 0, 1 << 3
)

var errEncrypted = errors.New("is encrypted in the zip; extract it first")

func isZip(head []byte) bool {
	return bytes.HasPrefix(head[splitMarkerSize(head):], []byte(localMagic)) || bytes.HasPrefix(head, []byte(endMagic))
}

// splitMarkerSize measures the marker that begins a zip which was allowed to be split, even if one part was enough.
func splitMarkerSize(head []byte) int64 {
	if bytes.HasPrefix(head, []byte(descriptorMagic)) || bytes.HasPrefix(head, []byte("PK00")) {
		return int64(len(descriptorMagic))
	}
	return 0
}

// zipReader adds a zip's members to the archive.
type zipReader struct {
	*loader
	data *io.SectionReader
	// firstHeaderAt is where the first member's header is.
	firstHeaderAt int64
	// zerosStart is where the zeros at the end of data begin. Only readWithoutDirectory sets it.
	zerosStart int64
}

func (z *zipReader) read() error {
	source := &errorRecorder{ReaderAt: z.data}
	var head [len(descriptorMagic)]byte
	n, _ := source.ReadAt(head[:], 0) // source keeps a failed read.
	z.firstHeaderAt = splitMarkerSize(head[:n])
	// NewReader's error is not needed: source keeps a failed read, and the result is nil without a central directory.
	directory, _ := zip.NewReader(source, z.data.Size())
	if source.err != nil {
		return source.err
	}
	if directory == nil {
		return z.readWithoutDirectory()
	}
	// Of concatenated zips, archive/zip finds only the last.
	if listed, err := z.listsFirstMember(directory); err != nil {
		return err
	} else if !listed {
		if err := z.readWithoutDirectory(); err != nil {
			return err
		}
		z.incomplete.Damage = "its central directory does not list all members"
	}
	for _, f := range directory.File {
		if err := z.addMember(&f.FileHeader, f.DataOffset, false); err != nil {
			return err
		}
	}
	return nil
}

func (z *zipReader) listsFirstMember(directory *zip.Reader) (bool, error) {
	_, start, err := z.readLocalHeader(z.firstHeaderAt, z.data.Size())
	if asIncomplete(err) != nil {
		return true, nil //nolint:nilerr // The zip is empty, or the damage is reported when the member is opened.
	}
	if err != nil {
		return false, err
	}
	for _, f := range directory.File {
		if at, err := f.DataOffset(); at == start || err != nil && !isBadHeader(at, err) {
			return true, err
		}
	}
	return false, nil
}

// isBadHeader tells a damaged member from a failed read, by the results of zip.File.DataOffset.
func isBadHeader(at int64, err error) bool {
	return errors.Is(err, zip.ErrFormat) || errors.Is(err, io.EOF) || at < 0
}

// errorRecorder keeps the error of a failed read, which archive/zip may report as a bad format.
type errorRecorder struct {
	io.ReaderAt
	err error
}

func (w *errorRecorder) ReadAt(p []byte, position int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, position)
	if err != nil && !errors.Is(err, io.EOF) && position >= 0 {
		w.err = err
	}
	return n, err
}

// addMember adds a member whose data starts where dataOffset says. cut says that its end is missing.
func (z *zipReader) addMember(header *zip.FileHeader, dataOffset func() (int64, error), cut bool) error {
	// Some Windows tools write backslashes.
	header.Name = strings.ReplaceAll(header.Name, `\`, "/")
	m := &member{mode: fileMode(header.Mode()), modified: header.Modified, size: int64(min(header.UncompressedSize64, 1<<61))}
	if m.mode.IsRegular() {
		check := new(crcCheck)
		m.open = func() (io.ReaderAt, error) {
			at, err := dataOffset()
			if isBadHeader(at, err) {
				err = errDamagedMember
			}
			if err != nil {
				return nil, err
			}
			return z.openMember(header, m.size, at, cut, check)
		}
	}
	return z.addCounted(header.Name, m)
}

func (z *zipReader) openMember(header *zip.FileHeader, size, at int64, cut bool, check *crcCheck) (io.ReaderAt, error) {
	if header.Flags&encryptedFlag != 0 {
		return nil, errEncrypted
	}
	if header.Method == zip.Store {
		stored := &memberData{data: z.data}
		if stored.add(0, at, size); cut {
			stored.intactBytes, stored.lostErr = size-1, errCutMember
			return stored, nil
		}
		m := &storedMember{stored, size, header.CRC32, check}
		return m, m.checkTrailingZeros()
	}
	if _, known := formatOfMethod(header.Method); !known && header.Method != zip.Deflate {
		return nil, fmt.Errorf("is compressed with zip method %d, which kseg does not read; extract it first", header.Method)
	}
	data := io.NewSectionReader(z.data, at, int64(min(header.CompressedSize64, 1<<61)))
	m := &compressedMember{ctx: z.ctx, data: data, method: header.Method, size: size, wantedCRC: header.CRC32, truncated: cut}
	// Each core reads up to 2 MiB at a time.
	m.pages.MaxBytes = int64(runtime.GOMAXPROCS(0)+1) * (2 << 20)
	return m, nil
}
