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

// Store makes remote segments look like a broker's files: logs are decrypted and
// decompressed, indexes are separate files, and both end where a plan has cut them. All
// other paths are the tree's.
type Store struct {
	*store.Tree
	// Options are the command's limits.
	Options decode.Options
	Keys    Keys
	cache   *Cache
	// segments are keyed by the path of each of their objects.
	segments map[string]*RemoteSegment
	inMemory map[string][]byte
}

// NewStore shows some remote segments that lie in tree.
func NewStore(tree *store.Tree, cache *Cache, segments []*RemoteSegment) *Store {
	v := &Store{Tree: tree, cache: cache, segments: make(map[string]*RemoteSegment, 2*len(segments)), inMemory: map[string][]byte{}}
	v.Add(segments...)
	return v
}

// Add shows more remote segments. Like AddFile, it must be called before any reading.
func (v *Store) Add(segments ...*RemoteSegment) {
	for _, rs := range segments {
		for _, object := range rs.Objects {
			if object.Part != Manifest {
				v.segments[object.Path] = rs
			}
		}
	}
}

// AddFile adds a file that is held in memory.
func (v *Store) AddFile(path string, data []byte) { v.inMemory[path] = data }

// find gives the remote segment and the part that a path stands for.
func (v *Store) find(path string) (*RemoteSegment, Part) {
	rs := v.segments[path]
	if dir, _ := filepath.Split(path); rs == nil && dir != "" {
		rs = v.segments[dir[:len(dir)-1]]
	}
	for part := Log; rs != nil && part < partCount; part++ {
		if rs.Path(part) == path {
			return rs, part
		}
	}
	// A plan may have given the path out before the manifest was read.
	for _, part := range []Part{OffsetIndex, TimeIndex} {
		if rs != nil && rs.Has(Indexes) && filepath.Base(path) == rs.nameInIndexes(part) {
			return rs, part
		}
	}
	return nil, Log
}

// Stat gives the size that Open would.
func (v *Store) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	rs, part := v.find(path)
	switch {
	case rs == nil && v.inMemory[path] == nil:
		return v.Tree.Stat(ctx, path)
	case rs != nil && rs.Has(part) && (rs.Unsupported != nil || !rs.manifestRead || !rs.IsCut() && !rs.Torn && (part != Log || rs.chunks == nil)):
		return v.StatObject(ctx, rs.Object(part))
	}
	file, err := v.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer closeRead(file)
	return file.Info(), nil
}

// StatObject describes an object as it is stored.
func (v *Store) StatObject(ctx context.Context, object *Object) (fs.FileInfo, error) {
	if object.Info != nil {
		return object.Info, nil
	}
	return v.Tree.Stat(ctx, object.Path)
}

// Open opens a part of a remote segment, or any other file.
func (v *Store) Open(ctx context.Context, path string) (store.File, error) {
	if data, added := v.inMemory[path]; added {
		return memoryFile(path, data, store.NewInfo("", 0, 0o644, time.Time{})), nil
	}
	rs, part := v.find(path)
	if rs == nil {
		return v.Tree.Open(ctx, path)
	}
	if err := v.inspectOnOpen(ctx, rs); err != nil {
		return nil, err
	}
	if part == Log {
		return v.openCutLog(ctx, rs)
	}
	if rs.Has(part) && !rs.IsCut() {
		return v.Tree.Open(ctx, path)
	}
	data, info, err := v.readPart(ctx, rs, part)
	if err != nil {
		return nil, err
	}
	return memoryFile(path, rs.cutEntries(part, data), info), nil
}

// Incomplete reports whether any object lies in a store that may have lost files.
func (v *Store) Incomplete() bool {
	for path := range v.segments {
		if v.Tree.Incomplete(path) {
			return true
		}
	}
	return false
}

// Close leaves the tree open: it belongs to the caller.
func (v *Store) Close() error { return nil }

var errTooLong = errors.New("is far longer than a file of its kind")

// readObject reads up to size bytes from position on.
func (v *Store) readObject(ctx context.Context, object *Object, position, size, limit int64) ([]byte, error) {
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
func (v *Store) openLog(ctx context.Context, rs *RemoteSegment) (store.File, error) {
	if rs.Unsupported != nil {
		return nil, rs.Unsupported
	}
	object, err := v.Tree.Open(ctx, rs.Path(Log))
	if err != nil || rs.chunks == nil {
		return object, err
	}
	log, err := newChunkedLog(object, rs, v.cache)
	if err != nil {
		closeRead(object)
		return nil, err
	}
	if v.inIncompleteArchive(ctx, rs.Path(Log)) {
		// Read single chunks, so that the archive's end loses no complete chunk.
		log.chunksPerBlock = 1
	}
	return resizedFile(log, log, object.Info(), log.originalStart(log.completeChunks)), nil
}

// openCutLog opens the segment, up to where the plan cuts it or its torn batch begins.
func (v *Store) openCutLog(ctx context.Context, rs *RemoteSegment) (store.File, error) {
	log, err := v.openLog(ctx, rs)
	if err != nil || !rs.IsCut() && !rs.Torn {
		return log, err
	}
	size, err := v.cutPosition(ctx, rs, log)
	if err != nil {
		closeRead(log)
		return nil, err
	}
	return resizedFile(log, log, log.Info(), size), nil
}

// readPart reads a whole part other than the log.
func (v *Store) readPart(ctx context.Context, rs *RemoteSegment, part Part) ([]byte, fs.FileInfo, error) {
	data, info, err := v.readStoredPart(ctx, rs, part)
	if err == nil && rs.cipher != nil && !rs.Has(part) {
		data = rs.decryptIndex(part, data)
	}
	return data, info, err
}

// readStoredPart returns bytes that the caller may change. An .indexes object that is cut short gives what it has.
func (v *Store) readStoredPart(ctx context.Context, rs *RemoteSegment, part Part) ([]byte, fs.FileInfo, error) {
	object, at := rs.Object(part), &span{Size: math.MaxInt64}
	if object == nil {
		if object = rs.Object(Indexes); rs.Path(part) == "" {
			return nil, nil, fs.ErrNotExist
		}
		at = rs.Manifest.spans[part]
	}
	info, err := v.StatObject(ctx, object)
	if err != nil {
		return nil, nil, err
	}
	rs.mutex.Lock()
	snapshot := rs.snapshot
	rs.mutex.Unlock()
	key := cacheKey{path: object.Path}
	switch {
	case part == Snapshot && snapshot != nil:
		return slices.Clone(snapshot), info, nil
	case object.Part != Indexes || part > TimeIndex && !v.cache.blocks.Has(key):
		data, err := v.readObject(ctx, object, at.Position, at.Size, maxIndexBytes)
		return data, info, err
	}
	// One request gets both indexes, and what follows them.
	var data []byte
	err = v.cache.readBlock(key, info.Size(), func() ([]byte, error) {
		combined, err := v.readObject(ctx, object, 0, rs.Manifest.IndexesSize(), maxIndexBytes)
		rs.keepSnapshot(combined)
		return combined, err
	}, func(combined []byte) { data = slices.Clone(at.bytesIn(combined)) })
	return data, info, err
}

func (s *span) bytesIn(combined []byte) []byte {
	size := int64(len(combined))
	return combined[min(s.Position, size):min(s.Position+s.Size, size)]
}

// keepSnapshot saves a request for each segment, since verify reads the snapshots last.
func (rs *RemoteSegment) keepSnapshot(combined []byte) {
	const small = 2 << 10
	if at := rs.Manifest.spans[Snapshot]; at != nil && at.Size <= small && combined != nil {
		rs.mutex.Lock()
		defer rs.mutex.Unlock()
		rs.snapshot = slices.Clone(at.bytesIn(combined))
	}
}

// cutEntries ends an index where its log is cut.
func (rs *RemoteSegment) cutEntries(part Part, data []byte) []byte {
	var size int
	var offset func(entry []byte) int64
	switch {
	case !rs.IsCut():
	case part == OffsetIndex:
		size, offset = index.OffsetEntrySize, func(e []byte) int64 { return index.ParseOffsetEntry(e, rs.Base).Offset }
	case part == TimeIndex:
		size, offset = index.TimeEntrySize, func(e []byte) int64 { return index.ParseTimeEntry(e, rs.Base).Offset }
	case part == TxnIndex:
		size, offset = index.TxnEntrySize, func(e []byte) int64 { return index.ParseAbortedTxn(e).LastOffset }
	}
	for at := 0; size > 0 && at+size <= len(data); at += size {
		if offset(data[at:at+size]) >= rs.readUntil {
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

func resizedFile(data io.ReaderAt, closer io.Closer, like fs.FileInfo, size int64) store.File {
	return &file{io.NewSectionReader(data, 0, size), closer, store.NewInfo(like.Name(), size, like.Mode(), like.ModTime())}
}

func memoryFile(path string, data []byte, like fs.FileInfo) store.File {
	return &file{bytes.NewReader(data), io.NopCloser(nil), store.NewInfo(filepath.Base(path), int64(len(data)), like.Mode(), like.ModTime())}
}

// closeRead closes a file that was only read.
func closeRead(file io.Closer) {
	_ = file.Close() // Nothing was written, so nothing can be lost.
}
