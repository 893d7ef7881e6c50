package tiered

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"time"

	"kseg/decode"
	"kseg/index"
	"kseg/internal/store"
)

// maxIndexBytes is above the two indexes of 10 MiB that a broker allows by default, and any snapshot.
const maxIndexBytes = 256 << 20

// View is a store in which uploads look like a broker's files: logs are
// decompressed, indexes unpacked, and both end where a plan has cut them. All
// other paths are the tree's.
type View struct {
	*store.Tree
	// Options are the command's limits.
	Options decode.Options
	cache   *Cache
	uploads map[string]*RemoteSegment
	made    map[string][]byte
}

// NewView shows some uploads that lie in tree.
func NewView(tree *store.Tree, cache *Cache, uploads []*RemoteSegment) *View {
	v := &View{Tree: tree, cache: cache, uploads: make(map[string]*RemoteSegment, 2*len(uploads)), made: map[string][]byte{}}
	v.Add(uploads...)
	return v
}

// Add shows more uploads. Like Make, it comes before any reading.
func (v *View) Add(uploads ...*RemoteSegment) {
	for _, u := range uploads {
		for _, object := range u.Objects {
			if object.Part != Manifest {
				v.uploads[object.Path] = u
			}
		}
	}
}

// Make shows a file that no object stands for.
func (v *View) Make(path string, data []byte) { v.made[path] = data }

// find gives the upload and the part that a path stands for.
func (v *View) find(path string) (*RemoteSegment, Part) {
	u := v.uploads[path]
	if dir, _ := filepath.Split(path); u == nil && dir != "" {
		u = v.uploads[dir[:len(dir)-1]]
	}
	for part := Log; u != nil && part < parts; part++ {
		if u.Path(part) == path {
			return u, part
		}
	}
	// A plan may have given the path out before the manifest was read.
	for _, part := range []Part{OffsetIndex, TimeIndex} {
		if u != nil && u.Has(Indexes) && filepath.Base(path) == u.packedName(part) {
			return u, part
		}
	}
	return nil, Log
}

// Stat gives the size that Open would.
func (v *View) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	u, part := v.find(path)
	switch {
	case u == nil && v.made[path] == nil:
		return v.Tree.Stat(ctx, path)
	case u != nil && u.Has(part) && (u.Unsupported != nil || !u.looked || !u.Cut() && !u.Torn && (part != Log || u.chunks == nil)):
		return v.StatObject(ctx, u.Object(part))
	}
	file, err := v.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer closeRead(file)
	return file.Info(), nil
}

// StatObject describes an object as it is stored.
func (v *View) StatObject(ctx context.Context, object *Object) (fs.FileInfo, error) {
	if object.Info != nil {
		return object.Info, nil
	}
	return v.Tree.Stat(ctx, object.Path)
}

// Open opens a part of an upload, or any other file.
func (v *View) Open(ctx context.Context, path string) (store.File, error) {
	if data, made := v.made[path]; made {
		return inMemory(path, data, store.NewInfo("", 0, 0o644, time.Time{})), nil
	}
	u, part := v.find(path)
	if u == nil {
		return v.Tree.Open(ctx, path)
	}
	if err := v.lookLate(ctx, u); err != nil {
		return nil, err
	}
	if part == Log {
		return v.openCutLog(ctx, u)
	}
	if u.Has(part) && !u.Cut() {
		return v.Tree.Open(ctx, path)
	}
	data, info, err := v.readPart(ctx, u, part)
	if err != nil {
		return nil, err
	}
	return inMemory(path, u.cutEntries(part, data), info), nil
}

// Incomplete reports whether any object lies in a store that may have lost files.
func (v *View) Incomplete() bool {
	for path := range v.uploads {
		if v.Tree.Incomplete(path) {
			return true
		}
	}
	return false
}

// Close leaves the tree open: it is not the view's.
func (v *View) Close() error { return nil }

var errTooLong = errors.New("is far longer than a file of its kind")

// readObject reads up to size bytes from position on.
func (v *View) readObject(ctx context.Context, object *Object, position, size, limit int64) ([]byte, error) {
	file, err := v.Tree.Open(ctx, object.Path)
	if err != nil {
		return nil, err
	}
	defer closeRead(file)
	if size = min(size, file.Info().Size()-position); size > limit {
		return nil, fmt.Errorf("%w: the limit is %d MiB", errTooLong, limit>>20)
	}
	if size <= 0 {
		return nil, nil
	}
	return readRange(file, position, size)
}

// openLog opens the whole segment.
func (v *View) openLog(ctx context.Context, u *RemoteSegment) (store.File, error) {
	if u.Unsupported != nil {
		return nil, u.Unsupported
	}
	object, err := v.Tree.Open(ctx, u.Path(Log))
	if err != nil || u.chunks == nil {
		return object, err
	}
	log, err := newChunkedLog(object, u, v.cache)
	if err != nil {
		closeRead(object)
		return nil, err
	}
	if v.cutOff(ctx, u.Path(Log)) {
		// So that the cut costs no chunk before it.
		log.perBlock = 1
	}
	return resized(log, log, object.Info(), log.original(log.whole)), nil
}

func (v *View) openCutLog(ctx context.Context, u *RemoteSegment) (store.File, error) {
	log, err := v.openLog(ctx, u)
	if err != nil || !u.Cut() && !u.Torn {
		return log, err
	}
	size, err := v.cutPosition(ctx, u, log)
	if err != nil {
		closeRead(log)
		return nil, err
	}
	return resized(log, log, log.Info(), size), nil
}

// readPart reads a whole part other than the log. An .indexes object that is cut
// short gives what it has.
func (v *View) readPart(ctx context.Context, u *RemoteSegment, part Part) ([]byte, fs.FileInfo, error) {
	object, at := u.Object(part), &span{Size: math.MaxInt64}
	if object == nil {
		if object = u.Object(Indexes); u.Path(part) == "" {
			return nil, nil, fs.ErrNotExist
		}
		at = u.Manifest.spans[part]
	}
	info, err := v.StatObject(ctx, object)
	if err != nil {
		return nil, nil, err
	}
	u.mutex.Lock()
	snapshot := u.snapshot
	u.mutex.Unlock()
	key := cacheKey{path: object.Path}
	switch {
	case part == Snapshot && snapshot != nil:
		return snapshot, info, nil
	case object.Part != Indexes || part > TimeIndex && !v.cache.has(key):
		data, err := v.readObject(ctx, object, at.Position, at.Size, maxIndexBytes)
		return data, info, err
	}
	// One request gets both indexes, and what follows them.
	var data []byte
	err = v.cache.use(key, info.Size(), func() ([]byte, error) {
		packed, err := v.readObject(ctx, object, 0, u.Manifest.IndexesSize(), maxIndexBytes)
		u.keepSnapshot(packed)
		return packed, err
	}, func(packed []byte) { data = slices.Clone(at.in(packed)) })
	return data, info, err
}

func (s *span) in(packed []byte) []byte {
	size := int64(len(packed))
	return packed[min(s.Position, size):min(s.Position+s.Size, size)]
}

// keepSnapshot saves a request for each segment, since verify reads the snapshots last.
func (u *RemoteSegment) keepSnapshot(packed []byte) {
	const small = 2 << 10
	if at := u.Manifest.spans[Snapshot]; at != nil && at.Size <= small && packed != nil {
		u.mutex.Lock()
		defer u.mutex.Unlock()
		u.snapshot = slices.Clone(at.in(packed))
	}
}

// cutEntries ends an index where its log is cut.
func (u *RemoteSegment) cutEntries(part Part, data []byte) []byte {
	var size int
	var offset func(entry []byte) int64
	switch {
	case !u.Cut():
	case part == OffsetIndex:
		size, offset = index.OffsetEntrySize, func(e []byte) int64 { return index.ParseOffsetEntry(e, u.Base).Offset }
	case part == TimeIndex:
		size, offset = index.TimeEntrySize, func(e []byte) int64 { return index.ParseTimeEntry(e, u.Base).Offset }
	case part == TxnIndex:
		size, offset = index.TxnEntrySize, func(e []byte) int64 { return index.ParseAbortedTxn(e).LastOffset }
	}
	for at := 0; size > 0 && at+size <= len(data); at += size {
		if offset(data[at:at+size]) >= u.until {
			return data[:at]
		}
	}
	return data
}

// file is a store.File made of parts.
type file struct {
	io.ReaderAt
	io.Closer
	info fs.FileInfo
}

func (f *file) Info() fs.FileInfo { return f.info }

func resized(data io.ReaderAt, closer io.Closer, like fs.FileInfo, size int64) store.File {
	return &file{io.NewSectionReader(data, 0, size), closer, store.NewInfo(like.Name(), size, like.Mode(), like.ModTime())}
}

func inMemory(path string, data []byte, like fs.FileInfo) store.File {
	return &file{bytes.NewReader(data), io.NopCloser(nil), store.NewInfo(filepath.Base(path), int64(len(data)), like.Mode(), like.ModTime())}
}

func closeRead(file io.Closer) {
	_ = file.Close() // Nothing was written, so nothing can be lost.
}
