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
	"kseg/internal/store/packed"
)

// Options say how to read archives.
type Options struct {
	// Limit takes the place of the limits on what an archive unpacks to, unless it is 0.
	Limit int64
	// Report is told of an archive that is cut off or damaged, and is read all the same.
	Report func(path string, flaw error)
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
			if a.flaw != nil {
				options.Report(at, a.flaw)
			}
			// The way up from a partition to its log directory spells the path anew.
			spellings := []string{at, store.Absolute(at), store.RealPath(at)}
			if !store.IsURL(at) {
				spellings = append(spellings, filepath.Clean(at))
			}
			for _, spelling := range spellings {
				if !tree.Mounted(spelling) {
					tree.Mount(spelling, view{a, spelling})
				}
			}
		}
	}
}

// firstFile finds the file or pipe at path, or that path goes on inside.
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

// open returns nil for what is no archive. expected says that the path goes on inside it.
func (o Options) open(ctx context.Context, tree *store.Tree, path string, info fs.FileInfo, expected bool) (*archive, error) {
	l := &loader{ctx: ctx, archive: newArchive(info.ModTime()), budget: &budget{limit: o.Limit}}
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
	// A packed log is read as far as it goes, and a bad sector is for the scanner to report.
	if !found && !expected && (flawOf(err) != nil || decode.IsMediaError(err)) {
		err = nil
	}
	return nil, err
}

// loader reads one archive's list of members.
type loader struct {
	*archive
	ctx    context.Context
	budget *budget
}

// count adds bytes to the archive's extracted size. It fails past the limit, or if the command is cancelled.
func (l *loader) count(size int64) error {
	if err := context.Cause(l.ctx); err != nil {
		return err
	}
	l.budget.claimed += min(size, 1<<61)
	return l.budget.check(l.budget.claimed)
}

// addCounted adds a member, and counts its whole size.
func (l *loader) addCounted(name string, m *member) error {
	if err := l.count(m.size - l.budget.excused(name, m.size)); err != nil {
		return err
	}
	return l.add(name, m)
}

func (l *loader) loadFile(tree *store.Tree, path string) (found bool, err error) {
	file, err := tree.Open(l.ctx, path)
	if err != nil {
		return false, err
	}
	l.closers = append(l.closers, file)
	data := io.NewSectionReader(file, 0, file.Info().Size())
	l.budget.size = data.Size
	head, err := readHead(io.NewSectionReader(data, 0, data.Size()))
	switch {
	case err != nil:
		return false, err
	case isZip(head):
		return true, (&zipReader{loader: l, data: data}).read()
	case isTar(head):
		return true, (&tarReader{loader: l, stream: data, inPlace: data}).read()
	case packed.Sniff(head) == "":
		return false, nil
	}
	unpacked := packed.NewReader(packed.Sniff(head), data)
	if head, err = readHead(unpacked); !isTar(head) && !isZip(head) {
		return false, err
	}
	return true, l.loadStream(head, unpacked, true)
}

// loadPipe gives back to the pipe what it has taken, unless that is an archive.
func (l *loader) loadPipe(tree *store.Tree, path string) (found bool, err error) {
	pipe, err := tree.Pipe(l.ctx, path)
	if err != nil {
		return false, err
	}
	source := &recorder{Reader: pipe.Reader}
	l.budget.size = func() int64 { return source.count }
	stream := io.Reader(source)
	head, err := readHead(stream)
	if format := packed.Sniff(head); format != "" && !isTar(head) {
		stream = packed.NewReader(format, io.MultiReader(bytes.NewReader(head), source))
		head, err = readHead(stream)
	}
	if !isTar(head) && !isZip(head) {
		pipe.Reader = io.MultiReader(bytes.NewReader(source.taken), source.Reader)
		return false, err
	}
	source.taken, source.stopped = nil, true
	return true, l.loadStream(head, stream, false)
}

// recorder counts what is read, and keeps it until it is stopped.
type recorder struct {
	io.Reader
	count   int64
	taken   []byte
	stopped bool
}

func (r *recorder) Read(p []byte) (int, error) {
	// No packing needs this much for its first bytes.
	const limit = 16 << 20
	if len(r.taken) > limit {
		return 0, io.EOF
	}
	n, err := r.Reader.Read(p)
	if r.count += int64(n); !r.stopped {
		r.taken = append(r.taken, p[:n]...)
	}
	return n, err
}

// readHead reads one tar block. It does not wait for the rest of a log's, which
// begins with a zero.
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

// loadStream unpacks an archive that can be read only once, and of which head has been read.
func (l *loader) loadStream(head []byte, rest io.Reader, measured bool) error {
	spool, err := newSpool(l.budget)
	if err != nil {
		return err
	}
	l.closers = append(l.closers, spool)
	stream := io.MultiReader(bytes.NewReader(head), rest)
	if !isZip(head) {
		return (&tarReader{loader: l, stream: stream, spool: spool, measured: measured}).read()
	}
	data := &runs{}
	size, err := spool.keep(stream, data, 0, math.MaxInt64, l.count)
	if flawOf(err) == nil {
		return err
	}
	l.budget.claimed = 0
	return (&zipReader{loader: l, data: io.NewSectionReader(data, 0, size)}).read()
}
