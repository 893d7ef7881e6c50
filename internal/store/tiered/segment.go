package tiered

import (
	"cmp"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"kseg/format"
	"kseg/internal/epoch"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// Object is one stored part.
type Object struct {
	Part Part
	Path string
	// Info is nil if the listing did not give it.
	Info fs.FileInfo
}

// RemoteSegment is one copy of a segment in tiered storage, as Kafka's RemoteLogSegmentId names it.
type RemoteSegment struct {
	// ID is empty in Pinterest's layout, and for a segment in a log directory.
	ID      string
	Objects []Object
	// OnDisk marks a broker's own segment, which takes part in a plan.
	OnDisk bool

	// Base is the first offset, from the name. The rest is known once the segment has been inspected; End is the last
	// offset, and below Base if there is nothing to read.
	Base, End int64
	Epochs    epoch.History
	// Manifest is nil without a manifest, or with a ManifestErr.
	Manifest    *ParsedManifest
	ManifestErr error
	// Unsupported is why the log, though valid, cannot be read.
	Unsupported error
	// Torn says that an unfinished remote segment stops inside a batch, which is left out.
	Torn bool

	// These say which steps are done: reading the manifest, finding End in the log, and scanning the whole log.
	manifestRead, endFound, fullyScanned bool
	// endsInValidBatch says that the log's last piece is a valid batch.
	endsInValidBatch bool
	// epochInOneBatch says that only the last batch has the last epoch.
	epochInOneBatch bool
	chunks          *chunkIndex
	// cipher is nil unless the segment is encrypted, and its key was given.
	cipher *segmentCipher
	// readUntil is the first offset that is read from another remote segment, or not at all.
	readUntil int64

	// cutMutex guards cutAt, and the inspection of a segment when it is opened.
	cutMutex sync.Mutex
	// cutAt is the byte at which the log is made to end, or -1 if that is not known or there is none.
	cutAt int64

	mutex sync.Mutex
	// badChunks is keyed by part and chunk number.
	badChunks map[[2]int]BadChunk
	// snapshot is a small producer snapshot as it is stored, kept from a read of the .indexes object.
	snapshot []byte
}

// NewRemoteSegment makes a remote segment that has no objects yet.
func NewRemoteSegment(base int64, id string) *RemoteSegment {
	return &RemoteSegment{ID: id, Base: base, End: base - 1, readUntil: math.MaxInt64, cutAt: -1}
}

// GroupObjects sorts a directory's objects into remote segments, in order of base offset. It also
// returns the files that are part of none.
func GroupObjects(dir string, entries []store.Entry) (segments []*RemoteSegment, others []Object) {
	byName := map[ObjectName]*RemoteSegment{}
	for _, entry := range entries {
		name, ok := ParseObjectName(entry.Name)
		object := Object{name.Part, store.Join(dir, entry.Name), entry.Info}
		switch name.Part = Log; {
		case entry.Dir || entry.Name == WatermarkName:
		case !ok:
			others = append(others, object)
		default:
			if byName[name] == nil {
				byName[name] = NewRemoteSegment(name.Base, name.ID)
				segments = append(segments, byName[name])
			}
			byName[name].Objects = append(byName[name].Objects, object)
		}
	}
	slices.SortFunc(segments, func(a, b *RemoteSegment) int { return cmp.Or(cmp.Compare(a.Base, b.Base), strings.Compare(a.ID, b.ID)) })
	slices.SortFunc(others, func(a, b Object) int { return strings.Compare(a.Path, b.Path) })
	return segments, others
}

// Object is the stored part, or nil.
func (rs *RemoteSegment) Object(part Part) *Object {
	if i := slices.IndexFunc(rs.Objects, func(o Object) bool { return o.Part == part }); i >= 0 {
		return &rs.Objects[i]
	}
	return nil
}

// Has reports whether the part is stored as an object of its own.
func (rs *RemoteSegment) Has(part Part) bool { return rs.Object(part) != nil }

// Path is where a Store has the part, or empty. A part that is stored in the .indexes object has a path inside it, like
// a member of an archive.
func (rs *RemoteSegment) Path(part Part) string {
	if object := rs.Object(part); object != nil {
		return object.Path
	}
	// Until its manifest is read, a segment is assumed to have an offset index and a time index.
	combined := !rs.manifestRead && rs.Has(Manifest) && (part == OffsetIndex || part == TimeIndex) || rs.Manifest != nil && rs.Manifest.spans[part] != nil
	if !combined || !rs.Has(Indexes) || rs.Unsupported != nil {
		return ""
	}
	return store.Join(rs.Path(Indexes), rs.nameInIndexes(part))
}

func (rs *RemoteSegment) nameInIndexes(part Part) string {
	switch part {
	case Epochs:
		return sidefile.EpochsName
	case Snapshot:
		return format.SegmentFileName(rs.ManifestEnd()+1, format.SnapshotFile)
	}
	return format.SegmentFileName(rs.Base, format.UnknownFile) + part.Suffix()
}

// Key is the path that the part's object has, or would have.
func (rs *RemoteSegment) Key(part Part) string {
	return strings.TrimSuffix(rs.Objects[0].Path, rs.Objects[0].Part.Suffix()) + part.Suffix()
}

// Metadata is the manifest's, or nil.
func (rs *RemoteSegment) Metadata() *SegmentMetadata {
	if rs.Manifest == nil {
		return nil
	}
	return rs.Manifest.Metadata
}

// ManifestEnd is the manifest's last offset, or else End.
func (rs *RemoteSegment) ManifestEnd() int64 {
	if d := rs.Metadata(); d != nil {
		return d.End
	}
	return rs.End
}

// Finished reports whether the remote segment was copied up to its last object. A segment without an id is never copied
// again under another name, so it counts as finished.
func (rs *RemoteSegment) Finished() bool {
	return rs.Has(Manifest) || rs.Has(OffsetIndex) || rs.ID == ""
}

// IsCut reports whether a plan reads less than the whole log.
func (rs *RemoteSegment) IsCut() bool { return rs.readUntil <= rs.End }

// SnapshotOffset is the offset that the producer snapshot was taken at, if that
// is known and is where the plan's reading of the log ends.
func (rs *RemoteSegment) SnapshotOffset() (int64, bool) {
	known := rs.Metadata() != nil || rs.endsInValidBatch
	return rs.ManifestEnd() + 1, known && !rs.OnDisk && rs.ID != "" && rs.Path(Snapshot) != "" && rs.readUntil > rs.ManifestEnd()
}

func (rs *RemoteSegment) addBadChunk(chunk BadChunk) {
	rs.mutex.Lock()
	defer rs.mutex.Unlock()
	if rs.badChunks == nil {
		rs.badChunks = map[[2]int]BadChunk{}
	}
	rs.badChunks[[2]int{int(chunk.Part), chunk.Number}] = chunk
}

// BadChunks are those that reading has met so far, in order.
func (rs *RemoteSegment) BadChunks() []BadChunk {
	rs.mutex.Lock()
	defer rs.mutex.Unlock()
	return slices.SortedFunc(maps.Values(rs.badChunks), func(a, b BadChunk) int {
		return cmp.Or(cmp.Compare(a.Part, b.Part), cmp.Compare(a.Number, b.Number))
	})
}

// divergingOffset is the first offset to which the segment and a history give different epochs.
func (rs *RemoteSegment) divergingOffset(history epoch.History) (int64, bool) {
	return history.DivergingOffset(rs.Epochs, rs.Base, rs.End)
}

// extendHistory puts the segment's earlier epochs before a history that it agrees with.
func (rs *RemoteSegment) extendHistory(history epoch.History) epoch.History {
	if len(history) == 0 {
		return rs.Epochs
	}
	earlier := rs.Epochs.UpTo(history[0].Start - 1)
	if _, diverges := rs.divergingOffset(history); diverges || earlier.Last() > history[0].Epoch {
		return history
	}
	return slices.Clip(earlier).Append(history...)
}
