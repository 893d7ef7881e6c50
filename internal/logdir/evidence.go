package logdir

import (
	"slices"

	"kseg/decode"
	"kseg/format"
	"kseg/index"
	"kseg/internal/sidefile"
)

// gatherEvidence gathers the offsets and positions that the indexes, snapshots and checkpoints give for a log. It skips
// a file that cannot be read, which verify reports.
func (s *Segment) gatherEvidence() decode.Evidence {
	p := s.Partition.Whole()
	if s.Kind == format.KRaftSnapshotFile || s.Base() < 0 {
		return decode.Evidence{}
	}
	e := decode.Evidence{
		Index: s.readIndexEntries(s.Index, format.IndexFile), TimeIndex: s.readIndexEntries(s.TimeIndex, format.TimeIndexFile),
		Compacted: p.Compacted(),
	}
	for _, snapshot := range p.Snapshots {
		e.Ends = append(e.Ends, snapshot.Offset)
	}
	// The first snapshot after a closed segment is best. Otherwise the newest is used.
	best := slices.IndexFunc(p.Snapshots, func(f File) bool { return s.Next > 0 && f.Offset >= s.Next })
	if best < 0 {
		best = len(p.Snapshots) - 1
	}
	if best >= 0 && p.Snapshots[best].Offset > s.Offset {
		if producers, _, corrupt, err := p.Files.ReadSnapshot(p.Snapshots[best].Path); corrupt == nil && err == nil {
			e.Producers = producers
		}
	}
	for _, which := range [...]sidefile.Checkpoint{sidefile.RecoveryPoints, sidefile.HighWatermarks} {
		if offset := p.Checkpointed(which); offset > s.Offset {
			e.Ends = append(e.Ends, offset)
		}
	}
	return e
}

func (s *Segment) readIndexEntries(path string, kind format.FileKind) []byte {
	var contents index.Contents
	if path == "" || s.Partition.Files.ReadIndex(path, kind, &contents) != nil {
		return nil
	}
	return contents.Data[:contents.Len()*contents.EntrySize]
}
