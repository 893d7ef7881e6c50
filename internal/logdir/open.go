package logdir

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/store"
	"kseg/internal/store/compressed"
)

var (
	errNotAFile      = errors.New("is not a regular file")
	errTextNotBinary = errors.New("is text, not one of Kafka's binary files")
	errNoBaseOffset  = errors.New("has no offset in its name, and its entries count from that; name it like 00000000000000000000.index")
	errLFSPointer    = errors.New("is a Git LFS pointer, not the file itself; run git lfs pull")
	errExpandsTooFar = errors.New("decompresses to over 1 GiB and 200 times its size; if you trust it, decompress it first")
)

// openFile is an open file. If it is compressed or a pipe, it is read as a stream.
type openFile struct {
	// file is nil for a pipe.
	file   store.File
	info   fs.FileInfo
	pipe   *store.Pipe
	stream io.Reader
	// head is the first bytes, decompressed, up to the size of a batch header. allBytes is set if the file is so small
	// that all of it was read with them.
	head, allBytes []byte
}

// smallFileSize is one sector. A file of up to this size is read whole when it is opened.
const smallFileSize = 512

func (f *Files) open(path string, allowPipe bool) (in *openFile, err error) {
	in = &openFile{}
	if allowPipe && f.isPipe(path) {
		if in.pipe, err = f.Tree.OpenPipe(f.ctx, path); err == nil {
			err = in.readAsStream(in.pipe, -1)
		}
	} else if in.file, err = f.Tree.Open(f.ctx, path); err == nil {
		in.info = in.file.Info()
		err = in.readHead()
		f.setCompressed(path, in.stream != nil)
	}
	if err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (f *Files) isPipe(path string) bool {
	if path == store.Stdin {
		return true
	}
	info, err := f.Stat(path)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

// readHead reads the first bytes, and starts to decompress the file if it is compressed.
func (in *openFile) readHead() error {
	if !in.info.Mode().IsRegular() {
		return errNotAFile
	}
	size := in.info.Size()
	wanted := size
	if size > smallFileSize {
		wanted = format.HeaderSize
	}
	first := make([]byte, wanted)
	n, err := in.file.ReadAt(first, 0)
	if int64(n) == size {
		in.allBytes = first
	}
	// A sector that cannot be read is for the scanner to report.
	if in.head = first[:min(n, format.HeaderSize)]; err != nil && !errors.Is(err, io.EOF) && !decode.IsMediaError(err) {
		return err
	}
	if compressed.Detect(in.head) == "" {
		return nil
	}
	err = in.readAsStream(io.NewSectionReader(in.file, 0, size), size)
	// Damage can begin with gzip's three bytes too, and then the file is read as it is.
	if broken, is := errors.AsType[*compressed.StreamError](err); is && broken.Format == compressed.Gzip && !broken.Truncated {
		return nil
	}
	return err
}

// readAsStream decompresses r if it is compressed. size is r's, or -1.
func (in *openFile) readAsStream(r io.Reader, size int64) error {
	buffered := bufio.NewReaderSize(r, 64<<10)
	head, err := buffered.Peek(format.FrameSize)
	if method := compressed.Detect(head); method != "" {
		buffered = bufio.NewReader(&limitedDecompressor{Reader: compressed.NewReader(method, buffered), size: size})
		head, err = buffered.Peek(format.FrameSize)
	}
	if len(head) < format.FrameSize && !errors.Is(err, io.EOF) {
		return err
	}
	head, _ = buffered.Peek(min(buffered.Buffered(), format.HeaderSize))
	in.stream, in.head = buffered, bytes.Clone(head)
	return nil
}

// limitedDecompressor fails once the output exceeds compressed.MaxDecompressedSize.
type limitedDecompressor struct {
	*compressed.Reader
	// size is that of the compressed file, or -1, and produced counts the decompressed bytes.
	size, produced int64
}

func (u *limitedDecompressor) Read(p []byte) (int, error) {
	if u.produced > compressed.MaxDecompressedSize(max(u.size, u.Consumed())) {
		return 0, errExpandsTooFar
	}
	n, err := u.Reader.Read(p)
	u.produced += int64(n)
	return n, err
}

func (in *openFile) close() {
	// Nothing was written, so nothing can be lost.
	if in.file != nil {
		_ = in.file.Close()
	}
	if in.pipe != nil {
		_ = in.pipe.Close()
	}
}

func (in *openFile) reader() io.Reader {
	if in.stream != nil {
		return in.stream
	}
	if in.allBytes != nil {
		return bytes.NewReader(in.allBytes)
	}
	return io.NewSectionReader(in.file, 0, in.info.Size())
}

func (in *openFile) isLFSPointer() bool {
	return bytes.HasPrefix(in.head, []byte("version https://git-lfs"))
}
