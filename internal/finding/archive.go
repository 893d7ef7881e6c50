package finding

import "slices"

var copyArchiveAgain = Remedy{NoAction, "The archive is incomplete, and a missing file may be the only cause. Copy the archive again."}

// InIncompleteArchive returns the finding for a file in an incomplete archive. A finding about the file's own
// bytes is unchanged. Any other becomes a note, because a missing member may be its only cause.
func (f Finding) InIncompleteArchive() Finding {
	aboutOwnBytes := []Code{
		BadCRC, BadInnerCRC, BadRecords, DamagedBytes, TornTail, Unreadable, BadMaxTimestamp, MagicMismatch, OverLimit,
		OffsetOrder, OffsetBelowName, OffsetOverflow, SegmentTooLarge, FutureTimestamp, IndexRagged, SnapshotCorrupt,
		ManifestCorrupt, ChunkCorrupt,
	}
	if f.Severity > Note && !slices.Contains(aboutOwnBytes, f.Code) {
		f.Ruling = note(copyArchiveAgain)
	}
	return f
}
