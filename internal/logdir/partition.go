package logdir

import (
	"cmp"
	"path/filepath"
	"slices"
	"sort"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// Partition is a partition directory, a partition in tiered storage, or one file that was asked for.
type Partition struct {
	Files *Files
	Dir   string
	// Topic is empty, and Number -1, if the directory is not named TOPIC-PARTITION.
	Topic  string
	Number int32
	// LogDir is the log directory that holds it. It is nil if the directory was not found as a partition of one.
	LogDir *LogDir
	// Segments are the live logs, in offset order.
	Segments []*Segment

	// Remote is nil unless segments come from tiered storage.
	Remote Remote
	// SearchFrom is an offset below which the remote segments' manifests show that every record is earlier than the
	// time sought.
	SearchFrom int64

	// RequestedFile is the file that was asked for, or nil for a whole directory.
	RequestedFile *File
	// Standalone says that RequestedFile is not known to belong to a live segment of a partition, so nothing can be
	// concluded from what is beside it.
	Standalone bool

	// Snapshots are the producer snapshots.
	Snapshots      []File
	KRaftSnapshots []*Segment
	// OrphanedIndexes are indexes whose log is gone.
	OrphanedIndexes []File
	// MisnamedLogs are logs that were skipped, because they were renamed or another log has the same base offset.
	MisnamedLogs []File
	// Leftovers are files that the broker would delete, and UnexpectedEntries ones that would stop it.
	Leftovers, UnexpectedEntries []string
	// These paths are empty for a file that is not there.
	EpochsFile, TopicIDFile, QuorumStateFile string

	// names is the directory's listing, to tell later whether it has changed.
	names []string
	// whole is the partition that RequestedFile is a live part of, or nil.
	whole *Partition
}

// Remote is the tiered storage behind a partition.
type Remote interface {
	// Findings are the faults that any answer from it must mention, as far as it has been read.
	Findings(*Partition) []finding.Finding
}

// Name is the topic and the number.
func (p *Partition) Name() kafka.TopicPartition {
	return kafka.TopicPartition{Topic: p.Topic, Number: p.Number}
}

// HasPlainName reports whether the directory is named TOPIC-PARTITION, with no ending and no padding as in orders-01.
func (p *Partition) HasPlainName() bool { return filepath.Base(p.Dir) == p.Name().String() }

// NodeID is the id in the log directory's meta.properties, or -1.
func (p *Partition) NodeID() int32 {
	if p.LogDir == nil || !p.LogDir.HasBrokerFiles {
		return -1
	}
	return p.LogDir.Meta().NodeID
}

// FilePath is the path of a file in the partition's directory.
func (p *Partition) FilePath(name string) string { return store.Join(p.Dir, name) }

// SegmentPath is the path that a broker gives one of a segment's files, or a producer snapshot.
func (p *Partition) SegmentPath(base int64, kind format.FileKind) string {
	return p.FilePath(format.SegmentFileName(base, kind))
}

// SetWhole records that a requested file is a live part of the partition whole.
func (p *Partition) SetWhole(whole *Partition) {
	p.Standalone, p.LogDir, p.whole = false, whole.LogDir, whole
}

// Whole is the partition that a given file is a live part of, or else p itself.
func (p *Partition) Whole() *Partition { return cmp.Or(p.whole, p) }

// FileNames lists the files in the partition's directory, in order.
func (p *Partition) FileNames() []string { return p.names }

// File is one of Kafka's files.
type File struct {
	Path string
	format.FileName
}

// Segment is a log with its indexes. A KRaft snapshot is one without indexes.
type Segment struct {
	File
	Partition *Partition
	// These paths are empty for a file that is not there.
	Index, TimeIndex, TxnIndex string
	// Next is the base offset of the following segment, or 0 if this is the last.
	Next int64
	// Remote says that the segment is read from tiered storage. RemoteID is its id there, if Kafka copied it.
	Remote   bool
	RemoteID string
}

// Base is the segment's base offset, or -1 if its name does not give one.
func (s *Segment) Base() int64 {
	if s.Kind == format.KRaftSnapshotFile {
		return 0
	}
	return s.Offset
}

// Closed reports whether the broker has finished writing the file.
func (s *Segment) Closed() bool { return s.Next > 0 || s.Kind == format.KRaftSnapshotFile }

// Trimmed reports whether the broker has trimmed the segment's files: when it
// rolled to the next, or at a clean shutdown.
func (s *Segment) Trimmed() bool {
	return s.Closed() || s.Partition.CleanShutdown() && s.State == format.Live
}

// Finding makes a finding about the log.
func (s *Segment) Finding(code finding.Code, message string) finding.Finding {
	return s.Partition.Finding(code, s.Path, message)
}

// Finding makes a finding about one of the partition's files.
func (p *Partition) Finding(code finding.Code, file, message string) finding.Finding {
	return finding.New(code, file, message).InPartition(p.Name())
}

// Path is what was asked for: the file, or else the directory.
func (p *Partition) Path() string {
	if p.RequestedFile != nil {
		return p.RequestedFile.Path
	}
	return p.Dir
}

// CleanShutdown reports whether the broker closed the partition at a clean shutdown. The marker does not apply to the
// metadata log, which KRaft closes by itself.
func (p *Partition) CleanShutdown() bool {
	return p.LogDir != nil && p.LogDir.CleanShutdown && schema.Topic(p.Topic) != schema.Metadata
}

// RunningOrCrashed reports whether the partition belongs to a broker that runs, or crashed.
func (p *Partition) RunningOrCrashed() bool {
	return p.LogDir != nil && p.LogDir.HasBrokerFiles && !p.CleanShutdown()
}

// Checkpointed is the partition's offset in one of the log directory's checkpoints, or -1.
func (p *Partition) Checkpointed(which sidefile.Checkpoint) int64 {
	if p.LogDir == nil {
		return -1
	}
	if offset, listed := p.LogDir.Checkpoint(which).Offsets[p.Name()]; listed {
		return offset
	}
	return -1
}

// LogStart is the first offset that consumers can get, or -1 if it is not known.
func (p *Partition) LogStart() int64 {
	start := p.Checkpointed(sidefile.LogStartOffsets)
	if len(p.Segments) > 0 {
		start = max(start, p.Segments[0].Base())
	}
	return start
}

// KRaftSnapshotEnd is the offset after the metadata log's newest snapshot, or 0.
func (p *Partition) KRaftSnapshotEnd() int64 {
	if len(p.KRaftSnapshots) == 0 {
		return 0
	}
	return p.KRaftSnapshots[len(p.KRaftSnapshots)-1].Offset
}

// Compacted reports whether the log cleaner has worked on the partition.
func (p *Partition) Compacted() bool { return p.Checkpointed(sidefile.CleanerOffsets) >= 0 }

// CheckpointWarnings warns of the checkpoints, among those that an answer depends on, that cannot be read.
func (p *Partition) CheckpointWarnings(used ...sidefile.Checkpoint) []finding.Finding {
	if p.LogDir == nil {
		return nil
	}
	var warnings []finding.Finding
	for _, which := range used {
		if file := p.LogDir.Checkpoint(which); file.Err != nil && file.Offsets == nil {
			f := p.Finding(finding.CheckpointMalformed, file.Path, "Ignored this file: "+Cause(file.Err).Error()+".")
			warnings = append(warnings, f.WithIf(!sidefile.IsMalformed(file.Err), finding.NotRead).With(finding.FileIgnored))
		}
	}
	return warnings
}

// ListingChanged reports whether files have come or gone since the directory was listed.
func (p *Partition) ListingChanged() bool {
	if p.names == nil {
		return false
	}
	now, err := p.Files.List(p.Dir)
	return err != nil || !slices.Equal(now.Files, p.names)
}

// OffsetsBelowLocal gives the offsets that the log has, by its checkpoint, below the first segment here.
func (p *Partition) OffsetsBelowLocal() (first, last int64, some bool) {
	if len(p.Segments) == 0 || p.RequestedFile != nil {
		return 0, 0, false
	}
	first, last = p.Checkpointed(sidefile.LogStartOffsets), p.Segments[0].Base()-1
	return first, last, 0 <= first && first <= last
}

// SegmentWithBase is the segment whose name has this offset, or nil.
func (p *Partition) SegmentWithBase(offset int64) *Segment {
	if next := p.SegmentAfter(offset - 1); next != nil && next.Offset == offset {
		return next
	}
	return nil
}

// SegmentAfter is the first segment whose name is above this offset, or nil.
func (p *Partition) SegmentAfter(offset int64) *Segment {
	if n := p.segmentsUpTo(offset); n < len(p.Segments) {
		return p.Segments[n]
	}
	return nil
}

// SegmentOf is the last segment whose name is at or below this offset, or nil.
func (p *Partition) SegmentOf(offset int64) *Segment {
	if n := p.segmentsUpTo(offset); n > 0 {
		return p.Segments[n-1]
	}
	return nil
}

func (p *Partition) segmentsUpTo(offset int64) int {
	return sort.Search(len(p.Segments), func(i int) bool { return p.Segments[i].Offset > offset })
}
