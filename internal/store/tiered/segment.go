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

// RemoteSegment is one copy of one segment.
type RemoteSegment struct {
	// ID is empty in Pinterest's layout, and for a segment on a broker's disk.
	ID      string
	Objects []Object
	// OnDisk marks a broker's own segment, which takes part in a plan.
	OnDisk bool

	// Base is from the name. The rest is known once a plan has looked at the
	// upload; End is inclusive, and below Base if there is nothing to read.
	Base, End int64
	Epochs    epoch.History
	// Manifest is nil without a manifest, or with one that is Corrupt.
	Manifest *ParsedManifest
	Corrupt  error
	// Unsupported is why the log, though sound, cannot be read.
	Unsupported error
	// Torn says that an unfinished upload stops inside a batch, which is left out.
	Torn bool

	looked, measured, scanned bool
	// endsWell says that the log's last piece is a sound batch.
	endsWell bool
	// loneEpoch says that only the last batch has the last epoch.
	loneEpoch bool
	chunks    *chunkIndex
	// until is the first offset that is read from another upload, or not at all.
	until int64

	cutting sync.Mutex
	// cutAt is where the log is made to end, or -1.
	cutAt int64

	mutex    sync.Mutex
	bad      map[int]BadChunk
	snapshot []byte
}

// NewRemoteSegment makes an upload that has no objects yet.
func NewRemoteSegment(base int64, id string) *RemoteSegment {
	return &RemoteSegment{ID: id, Base: base, End: base - 1, until: math.MaxInt64, cutAt: -1}
}

// Group sorts a folder's objects into uploads, in order of base offset. It also
// returns the files that are part of none.
func Group(dir string, entries []store.Entry) (uploads []*RemoteSegment, others []Object) {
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
				uploads = append(uploads, byName[name])
			}
			byName[name].Objects = append(byName[name].Objects, object)
		}
	}
	slices.SortFunc(uploads, func(a, b *RemoteSegment) int { return cmp.Or(cmp.Compare(a.Base, b.Base), strings.Compare(a.ID, b.ID)) })
	slices.SortFunc(others, func(a, b Object) int { return strings.Compare(a.Path, b.Path) })
	return uploads, others
}

// Object is the stored part, or nil.
func (u *RemoteSegment) Object(part Part) *Object {
	if i := slices.IndexFunc(u.Objects, func(o Object) bool { return o.Part == part }); i >= 0 {
		return &u.Objects[i]
	}
	return nil
}

// Has reports whether the part is stored as an object of its own.
func (u *RemoteSegment) Has(part Part) bool { return u.Object(part) != nil }

// Path is where a View has the part, or empty. A part that is packed lies inside
// its .indexes object, as a member does in an archive.
func (u *RemoteSegment) Path(part Part) string {
	if object := u.Object(part); object != nil {
		return object.Path
	}
	// An upload that no plan has looked at is taken to have the indexes that all do.
	packed := !u.looked && u.Has(Manifest) && (part == OffsetIndex || part == TimeIndex) || u.Manifest != nil && u.Manifest.spans[part] != nil
	if !packed || !u.Has(Indexes) || u.Unsupported != nil {
		return ""
	}
	return store.Join(u.Path(Indexes), u.packedName(part))
}

func (u *RemoteSegment) packedName(part Part) string {
	switch part {
	case Epochs:
		return sidefile.EpochsName
	case Snapshot:
		return format.SegmentFileName(u.ClaimedEnd()+1, format.SnapshotFile)
	}
	return format.SegmentFileName(u.Base, format.UnknownFile) + part.Suffix()
}

// Key is the path that the part's object has, or would have.
func (u *RemoteSegment) Key(part Part) string {
	return strings.TrimSuffix(u.Objects[0].Path, u.Objects[0].Part.Suffix()) + part.Suffix()
}

// Metadata is the manifest's, or nil.
func (u *RemoteSegment) Metadata() *SegmentMetadata {
	if u.Manifest == nil {
		return nil
	}
	return u.Manifest.Described
}

// ClaimedEnd is the manifest's last offset, or else End.
func (u *RemoteSegment) ClaimedEnd() int64 {
	if d := u.Metadata(); d != nil {
		return d.End
	}
	return u.End
}

// Finished reports whether the upload got as far as its last object. Without an
// id there is no second try under another name, so the log counts as it is.
func (u *RemoteSegment) Finished() bool { return u.Has(Manifest) || u.Has(OffsetIndex) || u.ID == "" }

// Cut reports whether a plan reads less than the whole log.
func (u *RemoteSegment) Cut() bool { return u.until <= u.End }

// SnapshotOffset is the offset that the producer snapshot was taken at, if that
// is known and is where the plan's reading of the log ends.
func (u *RemoteSegment) SnapshotOffset() (int64, bool) {
	known := u.Metadata() != nil || u.endsWell
	return u.ClaimedEnd() + 1, known && !u.OnDisk && u.ID != "" && u.Path(Snapshot) != "" && u.until > u.ClaimedEnd()
}

func (u *RemoteSegment) noteBad(chunk BadChunk) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.bad == nil {
		u.bad = map[int]BadChunk{}
	}
	u.bad[chunk.Number] = chunk
}

// BadChunks are those that reading has met so far, in order.
func (u *RemoteSegment) BadChunks() []BadChunk {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	return slices.SortedFunc(maps.Values(u.bad), func(a, b BadChunk) int { return cmp.Compare(a.Number, b.Number) })
}

// divergingOffset is the first offset to which the segment and a history give different epochs.
func (u *RemoteSegment) divergingOffset(history epoch.History) (int64, bool) {
	return history.DivergingOffset(u.Epochs, u.Base, u.End)
}

// extend puts the segment's earlier epochs before a history that it agrees with.
func (u *RemoteSegment) extend(history epoch.History) epoch.History {
	if len(history) == 0 {
		return u.Epochs
	}
	earlier := u.Epochs.UpTo(history[0].Start - 1)
	if _, diverges := u.divergingOffset(history); diverges || earlier.Last() > history[0].Epoch {
		return history
	}
	return slices.Clip(earlier).Append(history...)
}
