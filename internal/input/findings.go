package input

import (
	"fmt"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/store/tiered"
)

// Findings are the faults that any answer from tiered storage must mention. Chunks are known to be bad only once they
// have been read.
func (b *Bucket) Findings(p *logdir.Partition) []finding.Finding {
	var found []finding.Finding
	if f, lacks := missingStartFinding(p); lacks && b.Local != nil {
		found = append(found, f)
	}
	for _, stale := range b.Plan.Stale {
		found = append(found, divergedSegmentFinding(p, stale))
	}
	for _, rs := range b.Plan.Chosen {
		if rs.ManifestErr != nil {
			found = append(found, CorruptManifest(p, rs).With(finding.FileIgnored))
		}
		for _, chunk := range rs.BadChunks() {
			object, message := rs.Object(tiered.Log), fmt.Sprintf("Chunk %d, which has the segment from byte %d on, %v.", chunk.Number, chunk.Original, chunk.Err)
			if chunk.Part != tiered.Log {
				object, message = rs.Object(tiered.Indexes), fmt.Sprintf("The segment's %s %v.", chunk.Part.Suffix(), chunk.Err)
			}
			size, _ := b.StoredSize(object)
			found = append(found, p.Finding(finding.ChunkCorrupt, object.Path, message).Bytes(chunk.Position, chunk.Length, size))
		}
	}
	return found
}

// missingStartFinding reports the offsets that a joined partition should begin with, and does not.
func missingStartFinding(p *logdir.Partition) (finding.Finding, bool) {
	first, last, lacks := p.OffsetsBelowLocal()
	for _, orphan := range p.OrphanedIndexes {
		last = min(last, orphan.Offset-1)
	}
	message := fmt.Sprintf("The log starts at offset %d, but neither the log directory nor the bucket has anything below %d.", first, last+1)
	return p.Finding(finding.UploadMissing, p.Dir, message).Offsets(first, last).WithIf(p.RunningOrCrashed(), finding.BrokerRunning), lacks && first <= last
}

func divergedSegmentFinding(p *logdir.Partition, stale tiered.StaleSegment) finding.Finding {
	what := "This remote segment"
	if stale.OnDisk {
		what = "This segment"
	}
	message := fmt.Sprintf("%s has leader epoch %d at offset %d, where the latest leader's log has epoch %d. Its records from there on were replaced, and are left out.",
		what, stale.Epoch, stale.From, stale.LogEpoch)
	return p.Finding(finding.UploadDiverged, stale.Path(tiered.Log), message).Offsets(stale.From, stale.End)
}

// CorruptManifest reports a remote segment whose manifest cannot be parsed.
func CorruptManifest(p *logdir.Partition, rs *tiered.RemoteSegment) finding.Finding {
	message := fmt.Sprintf("The manifest cannot be used: %v. kseg reads the log without it.", rs.ManifestErr)
	return p.Finding(finding.ManifestCorrupt, rs.Path(tiered.Manifest), message).Offsets(rs.Base, max(rs.End, rs.Base))
}
