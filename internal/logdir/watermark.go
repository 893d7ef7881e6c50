package logdir

import (
	"fmt"
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/sidefile"
)

// HighWatermarkBeyond reports the committed offsets that are missing from a log that ends at end.
func (p *Partition) HighWatermarkBeyond(end int64) (finding.Finding, bool) {
	watermark := p.Checkpointed(sidefile.HighWatermarks)
	if watermark <= max(0, end) || p.RequestedFile != nil || p.deletedTopicReached(watermark) {
		return finding.Finding{}, false
	}
	message := fmt.Sprintf("Committed offsets are not on this disk: the high watermark of %s is %d, but its log ends at %d.", p.Name(), watermark, max(0, end))
	f := p.Finding(finding.CheckpointAhead, p.LogDir.Checkpoint(sidefile.HighWatermarks).Path, message)
	return f.Offsets(max(0, end), watermark-1).With(finding.Confirmed), true
}

// deletedTopicReached reports whether a checkpoint's offset may be that of a deleted topic of the same name.
// A running broker keeps such an entry for seconds, and the -delete directory for a minute.
func (p *Partition) deletedTopicReached(offset int64) bool {
	if !p.RunningOrCrashed() || p.LogDir.List() != nil {
		return false
	}
	return slices.ContainsFunc(p.LogDir.Leftovers, func(path string) bool {
		if name, _ := format.ParseDirName(filepath.Base(path)); name != (format.DirName{Topic: p.Topic, Partition: p.Number, State: DeleteDir}) {
			return false
		}
		deleted, err := p.LogDir.Partition(filepath.Base(path))
		return err == nil && deleted.LogEnd().Offset >= offset
	})
}

// SnapshotBeyond is the finding for a producer snapshot that was taken after the log's end.
func (p *Partition) SnapshotBeyond(snapshot File, end int64) finding.Finding {
	message := fmt.Sprintf("The snapshot was taken at offset %d, but the log ends at %d.", snapshot.Offset, max(0, end))
	return p.Finding(finding.SnapshotBeyondEnd, snapshot.Path, message).Offsets(max(0, end), snapshot.Offset-1)
}
