package logdir

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"

	"kseg/format"
	"kseg/internal/store"
)

var (
	errNotAFile    = errors.New("is not a regular file")
	errTextIndex   = errors.New("is text, not one of Kafka's binary files")
	errNoBase      = errors.New("has no offset in its name, and its entries count from that; name it like 00000000000000000000.index")
	errLFSPointer  = errors.New("is a Git LFS pointer, not the file itself; run git lfs pull")
	errFileTooLong = errors.New("holds over 1 GiB, far more than a file of its kind")
)

// input is an open file. If it was gzipped or is a pipe, it is read as a stream.
type input struct {
	file   store.File
	pipe   io.Closer
	info   fs.FileInfo
	stream io.Reader
	head   []byte
}

func (f *Files) openInput(path string, allowPipe bool) (in *input, err error) {
	in = &input{}
	if allowPipe && f.namedPipe(path) {
		err = in.openPipe(path)
	} else if in.file, err = f.Tree.Open(f.ctx, path); err == nil {
		in.info = in.file.Info()
		err = in.sniff()
	}
	if err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (in *input) openPipe(path string) error {
	pipe, err := store.OpenPipe(path)
	if err != nil {
		return err
	}
	in.pipe = pipe
	if in.info, err = pipe.Stat(); err != nil {
		return err
	}
	return in.readAsStream(pipe)
}

func (f *Files) namedPipe(path string) bool {
	info, err := f.Stat(path)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

func (in *input) sniff() error {
	if !in.info.Mode().IsRegular() {
		return errNotAFile
	}
	in.head = make([]byte, min(in.info.Size(), format.HeaderSize))
	// A sector that cannot be read is for the scanner to report.
	n, _ := in.file.ReadAt(in.head, 0)
	if in.head = in.head[:n]; bytes.HasPrefix(in.head, gzipMagic) {
		// Damage can begin with these bytes too, and then the file is read as it is.
		if in.readAsStream(io.NewSectionReader(in.file, 0, in.info.Size())) != nil {
			in.stream = nil
		}
	}
	return nil
}

var gzipMagic = []byte{0x1f, 0x8b, 0x08}

func (in *input) readAsStream(r io.Reader) error {
	buffered := bufio.NewReaderSize(r, 64<<10)
	if head, _ := buffered.Peek(len(gzipMagic)); bytes.Equal(head, gzipMagic) {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return fmt.Errorf("gzip: %w", err)
		}
		buffered = bufio.NewReader(gunzipped{unzipped})
	}
	head, err := buffered.Peek(format.FrameSize)
	if len(head) == 0 && !errors.Is(err, io.EOF) {
		return err
	}
	head, _ = buffered.Peek(min(buffered.Buffered(), format.HeaderSize))
	in.stream, in.head = buffered, bytes.Clone(head)
	return nil
}

// gunzipped keeps a cut-off archive from passing for the end of a file.
type gunzipped struct{ *gzip.Reader }

func (g gunzipped) Read(p []byte) (int, error) {
	n, err := g.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = errors.New("the gzip around it is cut off or damaged (" + err.Error() + "); copy it again")
	}
	return n, err
}

func (in *input) close() {
	// Nothing was written, so nothing can be lost.
	if in.file != nil {
		_ = in.file.Close()
	}
	if in.pipe != nil {
		_ = in.pipe.Close()
	}
}

func (in *input) reader() io.Reader {
	if in.stream != nil {
		return in.stream
	}
	return io.NewSectionReader(in.file, 0, in.info.Size())
}

func (in *input) isLFSPointer() bool {
	return bytes.HasPrefix(in.head, []byte("version https://git-lfs"))
}
