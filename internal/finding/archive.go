package finding

import "slices"

var copyArchiveAgain = Remedy{NoAction, "The archive is not whole, and a file that it lacks may be the only cause. Copy the archive again."}

// InCutArchive rules on a finding about an archive that may have lost files. What
// a file's own bytes show stands. Anything else may be the archive's doing.
func (f Finding) InCutArchive() Finding {
	inTheBytes := []Code{
		BadCRC, BadInnerCRC, BadRecords, DamagedBytes, TornTail, Unreadable, BadMaxTimestamp, MagicMismatch, OverLimit,
		OffsetOrder, OffsetBelowName, OffsetOverflow, SegmentTooLarge, FutureTimestamp, IndexRagged, SnapshotCorrupt,
		ManifestCorrupt, ChunkCorrupt,
	}
	if f.Severity > Note && !slices.Contains(inTheBytes, f.Code) {
		f.Ruling = note(copyArchiveAgain)
	}
	return f
}
