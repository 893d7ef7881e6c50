package archive

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"kseg/decode"
	"kseg/internal/store"
	"kseg/internal/store/compressed"
)

// Options say how to read archives.
type Options struct {
	// Limit, unless it is 0, replaces the default limits on an archive's extracted size.
	Limit int64
	// Report is called for an archive that is cut off or damaged. What the archive holds is still read.
	Report func(path string, incomplete error)
}

// Mounter mounts the archive that a path names or leads into, and any inside that one.
func Mounter(options Options) store.Mounter {
	return func(ctx context.Context, tree *store.Tree, path string) error {
		for {
			at, info, err := firstFile(ctx, tree, path)
			if at == "" {
				return err
			}
			a, err := options.open(ctx, tree, at, info, at != path)
			if a == nil {
				return err
			}
			if a.incomplete != nil {
				options.Report(at, a.incomplete)
			}
			// A partition finds its log directory by its absolute or real path, so those are mounted too.
			spellings := []string{at, store.Absolute(at), store.RealPath(at)}
			if !store.IsURL(at) {
				spellings = append(spellings, filepath.Clean(at))
			}
			for _, spelling := range spellings {
				if !tree.Mounted(spelling) {
					tree.Mount(spelling, mount{a, spelling})
				}
			}
		}
	}
}

// firstFile returns the file or pipe that path names or leads into, or "" if there is none.
func firstFile(ctx context.Context, tree *store.Tree, path string) (string, fs.FileInfo, error) {
	for at := path; ; {
		if at == store.Stdin && !tree.Mounted(at) {
			return at, store.NewInfo(at, 0, fs.ModeNamedPipe, time.Now()), nil
		}
		info, err := tree.Stat(ctx, at)
		switch {
		case err == nil && (info.Mode().IsRegular() || info.Mode()&fs.ModeNamedPipe != 0):
			return at, info, nil
		case err == nil, at != path && errors.Is(err, fs.ErrPermission):
			return "", nil, nil
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR):
			return "", nil, err
		}
		end := strings.LastIndexAny(at, "/"+string(os.PathSeparator))
		if end <= 0 {
			return "", nil, nil
		}
		at = at[:end]
	}
}

// open returns nil for a file that is not an archive. expected says that the user's path leads into it.
func (o Options) open(ctx context.Context, tree *store.Tree, path string, info fs.FileInfo, expected bool) (*archive, error) {
	l := &loader{ctx: ctx, archive: newArchive(info.ModTime()), limiter: &sizeLimiter{limit: o.Limit}}
	var found bool
	var err error
	if info.Mode().IsRegular() {
		found, err = l.loadFile(tree, path)
	} else {
		found, err = l.loadPipe(tree, path)
	}
	if found && err == nil {
		return l.archive, nil
	}
	// Nothing was written that could be lost.
	_ = l.Close()
	// The file may be a compressed log, which is read as far as it goes. The scanner reports a bad sector.
	if !found && !expected && (asIncomplete(err) != nil || decode.IsMediaError(err)) {
		err = nil
	}
	return nil, err
}

// loader reads one archive's list of members.
type loader struct {
	*archive
	ctx     context.Context
	limiter *sizeLimiter
}

// countBytes adds bytes to the archive's extracted size. It fails past the limit, or if the command is cancelled.
func (l *loader) countBytes(size int64) error {
	if err := context.Cause(l.ctx); err != nil {
		return err
	}
	l.limiter.extractedBytes += min(size, 1<<61)
	return l.limiter.check(l.limiter.extractedBytes)
}

// addCounted adds a member, and counts its whole size.
func (l *loader) addCounted(name string, m *member) error {
	if err := l.countBytes(m.size - l.limiter.exemptBytes(name, m.size)); err != nil {
		return err
	}
	return l.add(name, m)
}

// loadFile loads the archive in a regular file. found says that the file is one.
func (l *loader) loadFile(tree *store.Tree, path string) (found bool, err error) {
	file, err := tree.Open(l.ctx, path)
	if err != nil {
		return false, err
	}
	l.closers = append(l.closers, file)
	data := io.NewSectionReader(file, 0, file.Info().Size())
	l.limiter.size = data.Size
	head, err := readHead(io.NewSectionReader(data, 0, data.Size()))
	switch {
	case err != nil:
		return false, err
	case isZip(head):
		return true, (&zipReader{loader: l, data: data}).read()
	case isTar(head):
		return true, (&tarReader{loader: l, stream: data, inPlace: data}).read()
	case compressed.Detect(head) == "":
		return false, nil
	case compressed.Detect(head) == compressed.Gzip:
		if data, err = trimGzip(data); err != nil {
			return false, err
		}
	}
	decompressed := compressed.NewReader(compressed.Detect(head), data)
	if head, err = readHead(decompressed); !isTar(head) && !isZip(head) {
		return false, err
	}
	return true, l.loadStream(head, decompressed, true)
}

// loadPipe puts the bytes that it has read back in front of the pipe, unless they begin an archive.
func (l *loader) loadPipe(tree *store.Tree, path string) (found bool, err error) {
	pipe, err := tree.OpenPipe(l.ctx, path)
	if err != nil {
		return false, err
	}
	source := &recorder{Reader: pipe.Reader}
	l.limiter.size = func() int64 { return source.count }
	stream := io.Reader(source)
	head, err := readHead(stream)
	if format := compressed.Detect(head); format != "" && !isTar(head) {
		stream = compressed.NewReader(format, io.MultiReader(bytes.NewReader(head), source))
		head, err = readHead(stream)
	}
	if !isTar(head) && !isZip(head) {
		pipe.Reader = io.MultiReader(bytes.NewReader(source.recorded), source.Reader)
		return false, err
	}
	source.recorded, source.stopped = nil, true
	return true, l.loadStream(head, stream, false)
}

// recorder counts the bytes that are read, and keeps them until stopped is set.
type recorder struct {
	io.Reader
	count    int64
	recorded []byte
	stopped  bool
}

func (r *recorder) Read(p []byte) (int, error) {
	// No compression format needs this much input for its first bytes of output.
	const limit = 16 << 20
	if len(r.recorded) > limit {
		return 0, io.EOF
	}
	n, err := r.Reader.Read(p)
	if r.count += int64(n); !r.stopped {
		r.recorded = append(r.recorded, p[:n]...)
	}
	return n, err
}

// readHead reads one tar block. If the first byte is zero, as in a log, it does not wait for more.
func readHead(r io.Reader) ([]byte, error) {
	head := make([]byte, blockSize)
	n, err := io.ReadAtLeast(r, head, 1)
	if err == nil && head[0] != 0 {
		var more int
		more, err = io.ReadFull(r, head[n:])
		n += more
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return head[:n], err
}

// loadStream extracts an archive that can be read only once. head has been read from it already.
func (l *loader) loadStream(head []byte, rest io.Reader, sizeKnown bool) error {
	tempFile, err := newTempFile(l.limiter)
	if err != nil {
		return err
	}
	l.closers = append(l.closers, tempFile)
	stream := io.MultiReader(bytes.NewReader(head), rest)
	if !isZip(head) {
		return (&tarReader{loader: l, stream: stream, tempFile: tempFile, sizeKnown: sizeKnown}).read()
	}
	data := &memberData{}
	size, err := tempFile.store(stream, data, 0, math.MaxInt64, l.countBytes)
	if asIncomplete(err) == nil {
		return err
	}
	l.limiter.extractedBytes = 0
	return (&zipReader{loader: l, data: io.NewSectionReader(data, 0, size)}).read()
}
