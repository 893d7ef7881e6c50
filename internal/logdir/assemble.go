package logdir

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// assemble sorts a directory's files into a partition, as the broker's LogLoader would.
func assemble(p *Partition, names []string) {
	p.names = names
	files := make([]File, 0, len(names))
	firstCleaned := int64(math.MaxInt64)
	for _, name := range names {
		file := File{store.Join(p.Dir, name), format.ParseFileName(name)}
		switch {
		case name == sidefile.EpochsName:
			p.EpochsFile = file.Path
		case name == sidefile.TopicIDName:
			p.TopicIDFile = file.Path
		case name == sidefile.QuorumStateName:
			p.QuorumStateFile = file.Path
		case file.Kind == format.UnknownFile:
		case file.Offset < 0:
			p.noteUnexpected(file)
		default:
			files = append(files, file)
			if file.State == format.Cleaned {
				firstCleaned = min(firstCleaned, file.Offset)
			}
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Offset, b.Offset) })

	// A swap is complete only if no .cleaned file at or below it is still waiting.
	for i := range files {
		if files[i].State == format.Swap && files[i].Offset >= firstCleaned {
			files[i].State = format.Cleaned
		}
	}
	replacedFrom, replacedUntil := swapRange(p, files)
	for rest := files; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Offset == rest[0].Offset {
			n++
		}
		p.addFiles(rest[:n], replacedFrom <= rest[0].Offset && rest[0].Offset < replacedUntil)
		rest = rest[n:]
	}
	p.FindMisnamedLogs(names)
}

// noteUnexpected keeps a file that the broker would try, and fail, to read an offset from.
func (p *Partition) noteUnexpected(file File) {
	loaded := file.Kind != format.KRaftSnapshotFile && strings.HasSuffix(file.Path, file.Kind.Extension())
	if loaded && !file.Exact {
		p.UnexpectedEntries = append(p.UnexpectedEntries, file.Path)
	}
}

// swapRange gives the offsets of the segments that the .swap logs replace.
func swapRange(p *Partition, files []File) (from, until int64) {
	from = math.MaxInt64
	for _, file := range files {
		if file.Kind == format.LogFile && file.State == format.Swap {
			swap := &Segment{File: file, Partition: p}
			from, until = min(from, file.Offset), max(until, swap.endOffset(), file.Offset+1)
		}
	}
	return from, until
}

// addFiles adds the files that share one offset. replaced says that a .swap log replaces the segment at that offset.
func (p *Partition) addFiles(files []File, replaced bool) {
	var segment *Segment
	for _, file := range files {
		live := file.State == format.Swap || file.State == format.Live && !replaced
		if file.Kind == format.LogFile && live && (segment == nil || file.Exact && !segment.Exact) {
			segment = &Segment{File: file, Partition: p}
		}
	}
	if segment != nil {
		segment.findIndexes(files)
		p.AppendSegment(segment)
	}
	for _, file := range files {
		switch {
		case file.State != format.Live && file.State != format.Swap, file.State == format.Live && replaced:
			p.Leftovers = append(p.Leftovers, file.Path)
		case file.Kind == format.SnapshotFile:
			p.Snapshots = append(p.Snapshots, file)
		case file.Kind == format.KRaftSnapshotFile:
			p.KRaftSnapshots = append(p.KRaftSnapshots, &Segment{File: file, Partition: p})
		case segment == nil && halfDeleted(files, file.Kind):
			p.Leftovers = append(p.Leftovers, file.Path)
		case segment == nil:
			p.OrphanedIndexes = append(p.OrphanedIndexes, file)
		case file.Stem != segment.Stem || p.LogDir != nil && p.LogDir.HasBrokerFiles:
			p.noteUnexpected(file)
		}
	}
}

// halfDeleted reports whether the broker has renamed a log for deletion, and not yet its index of this kind. If that
// index is renamed too, one with the plain name belongs to a cleaned log.
func halfDeleted(files []File, index format.FileKind) bool {
	deleted := func(kind format.FileKind) bool {
		return slices.ContainsFunc(files, func(file File) bool { return file.Kind == kind && file.State == format.Deleted })
	}
	return deleted(format.LogFile) && !deleted(index)
}

// findIndexes pairs the log with the indexes that were renamed along with it.
func (s *Segment) findIndexes(files []File) {
	for _, file := range files {
		// The broker renames the log first, so its indexes may still end in .swap.
		promoted := s.State == format.Live && file.State == format.Swap
		if file.Stem != s.Stem || file.State != s.State && !promoted {
			continue
		}
		if path := s.indexPathField(file.Kind); path != nil && (*path == "" || promoted) {
			*path = file.Path
		}
	}
}

// IndexKinds are the three indexes that a segment has.
var IndexKinds = [...]format.FileKind{format.IndexFile, format.TimeIndexFile, format.TxnIndexFile}

// IndexPath is where one of the segment's indexes is, or empty. The segment may be nil.
func (s *Segment) IndexPath(kind format.FileKind) string {
	if s == nil {
		return ""
	}
	return *s.indexPathField(kind)
}

func (s *Segment) indexPathField(kind format.FileKind) *string {
	switch kind {
	case format.IndexFile:
		return &s.Index
	case format.TimeIndexFile:
		return &s.TimeIndex
	case format.TxnIndexFile:
		return &s.TxnIndex
	}
	return nil
}

// AppendSegment adds the partition's next segment.
func (p *Partition) AppendSegment(s *Segment) {
	if n := len(p.Segments); n > 0 {
		p.Segments[n-1].Next = s.Offset
	}
	s.Partition, p.Segments = p, append(p.Segments, s)
}
