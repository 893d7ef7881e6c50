package walk

import (
	"errors"
	"fmt"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// Describe gives the finding for a piece, if it has
// one: of a run of misplaced batches, only the first does.
func Describe(log *logdir.Reader, piece *decode.Extent) (finding.Finding, bool) {
	segment, fault := log.Segment, piece.Fault
	switch {
	case piece.Kind == decode.Padding:
		return describePadding(log, piece), true
	case piece.Kind == decode.OverLimit && fault == nil:
		message := fmt.Sprintf("The batch has %d bytes, more than --max-batch-bytes allows, so its records were not read.", piece.Size)
		return batchFinding(log, piece, finding.OverLimit, message), true
	case piece.Disputed:
		return batchFinding(log, piece, finding.OffsetInDoubt, "The bytes can be read in two ways. The batch was kept at its offsets, which no CRC covers, "+
			"but the adjacent batches, an index or a snapshot suggest another place in the gap around it."), true
	case fault == nil:
		return finding.Finding{}, false
	}

	code, message := codeAndMessage(segment, piece)
	if fault.NothingLost {
		message += " No offsets are missing."
	}
	if fault.Ambiguous {
		message += describeAmbiguity(fault.Doubt)
	}
	f := segment.Finding(code, message).WithIf(segment.Kind == format.KRaftSnapshotFile && piece.Kind != decode.Unreadable, finding.InKRaftSnapshot)
	if piece.Kind == decode.Torn && !segment.Closed() && log.StillChanging() {
		f = segment.Finding(finding.FileChanged, "The log was still being written; its last, unfinished batch was not read.").With(finding.Harmless)
	}
	return f.Bytes(piece.Position, fault.Length, log.Size).Offsets(fault.FirstOffset, fault.LastOffset), true
}

func describeAmbiguity(d decode.Doubt) string {
	other := "have a good CRC and were left out, but could be the log's"
	if d.Kept {
		other = "were taken for the log, but could have a damaged offset, or be the start of a record's value"
	}
	return fmt.Sprintf(" The bytes can be read in two ways: offsets %d to %d, at byte %d, %s. Compare with another replica.", d.FirstOffset, d.LastOffset, d.Position, other)
}

func codeAndMessage(segment *logdir.Segment, piece *decode.Extent) (finding.Code, string) {
	fault := piece.Fault
	switch {
	case piece.Kind == decode.Unreadable:
		return finding.Unreadable, fmt.Sprintf("Part of these %d bytes cannot be read: %v.", piece.Size, logdir.Cause(fault.Err))
	case piece.Kind == decode.Torn && fault.Cause == decode.Zeroed:
		return finding.TornTail, "The last batch turns into zeros before it ends."
	case piece.Kind == decode.Torn && fault.ClaimedSize > 0:
		return finding.TornTail, fmt.Sprintf("The log ends %d bytes into a batch of %d.", piece.Size, fault.ClaimedSize)
	case piece.Kind == decode.Torn:
		return finding.TornTail, fmt.Sprintf("The log ends %d bytes into a batch's header.", piece.Size)
	}
	switch fault.Cause {
	case decode.WrongCRC:
		return finding.BadCRC, fmt.Sprintf("The batch's stored CRC is %d, but the computed CRC is %d.", piece.CRC, fault.ComputedCRC)
	case decode.WrongLength:
		return finding.DamagedBytes, fmt.Sprintf("The batch's length field is damaged: it makes the batch %d bytes, but the CRC matches for %d.",
			fault.ClaimedSize, piece.Size)
	case decode.WrongMagic:
		return finding.DamagedBytes, "The batch's magic byte is damaged: the CRC matches for another format."
	case decode.Zeroed:
		return finding.DamagedBytes, fmt.Sprintf("These %d bytes hold no valid batch; some or all have been zeroed.", piece.Size)
	case decode.OutOfOrder:
		return finding.OffsetOrder, fmt.Sprintf("The batch has offsets %d to %d, which are out of order with the batches before and after it.%s",
			piece.BaseOffset, piece.LastOffset, describeLaterBatches(piece))
	case decode.BelowName:
		return finding.OffsetBelowName, fmt.Sprintf("The batch starts at offset %d, below the file's name, %d.%s",
			piece.BaseOffset, segment.Base(), describeLaterBatches(piece))
	case decode.BeyondNext:
		return finding.SegmentOverlap, fmt.Sprintf("The batch reaches offset %d, but the next segment starts at %d.%s",
			piece.LastOffset, segment.Next, describeLaterBatches(piece))
	}
	return finding.DamagedBytes, fmt.Sprintf("These %d bytes hold no valid batch of this log.", piece.Size)
}

func describeLaterBatches(piece *decode.Extent) string {
	if piece.Fault.Length > piece.Size {
		return " The batches after it, in this range, are out of order too."
	}
	return ""
}

func describePadding(log *logdir.Reader, piece *decode.Extent) finding.Finding {
	segment := log.Segment
	f := segment.Finding(finding.ZeroPadding, fmt.Sprintf("The log ends in %d zero bytes", piece.Size)).
		Bytes(piece.Position, piece.Size, log.Size)
	switch {
	case segment.Closed():
		f.Message += ", though the segment is closed."
	case segment.Trimmed():
		f.Message += ", though the broker shut down cleanly."
	default:
		f.Message += ", as a preallocated log does until it is closed."
		return f
	}
	return f.With(finding.Sealed)
}

// DescribeRecords gives the finding for an error from a valid batch's records.
func DescribeRecords(log *logdir.Reader, batch *decode.Extent, err error) finding.Finding {
	switch {
	case errors.Is(err, decode.ErrOverLimit):
		return batchFinding(log, batch, finding.OverLimit, "The batch decompresses to more than --max-batch-bytes allows, so its records were not read.")
	case errors.Is(err, decode.ErrInnerCRC):
		return batchFinding(log, batch, finding.BadInnerCRC, fmt.Sprintf("The wrapper's CRC is right, but %v.", err))
	case errors.Is(err, decode.ErrMagicMismatch):
		return batchFinding(log, batch, finding.MagicMismatch, fmt.Sprintf("The wrapper is v%d, but holds messages of the other format.", batch.Magic))
	}
	return batchFinding(log, batch, finding.BadRecords, fmt.Sprintf("The batch's CRC is right, but its records are invalid: %v.", err))
}

func batchFinding(log *logdir.Reader, batch *decode.Extent, code finding.Code, message string) finding.Finding {
	return log.Segment.Finding(code, message).Bytes(batch.Position, batch.Size, log.Size).Offsets(batch.BaseOffset, batch.LastOffset)
}

// DescribeMaxTimestamp gives the finding for a batch whose header and records
// disagree about the largest timestamp, if they do.
func DescribeMaxTimestamp(log *logdir.Reader, b *Batch) (finding.Finding, bool) {
	// A value below -1 also means no timestamp, and a wrapper of mixed formats has its own finding.
	if !b.RecordsRead || b.LatestTime == b.MaxTimestamp || b.Count <= 0 || b.Magic == 0 || b.Err != nil || b.MaxTimestamp < 0 && b.LatestTime < 0 {
		return finding.Finding{}, false
	}
	message := fmt.Sprintf("The batch gives its largest timestamp as %d, but its records' is %d.", b.MaxTimestamp, b.LatestTime)
	return batchFinding(log, &b.Extent, finding.BadMaxTimestamp, message), true
}

// DescribeCutShort is the finding for a log whose batches end at dataEnd, before the
// offset next, though its indexes go on to the offset indexed.
func DescribeCutShort(log *logdir.Reader, dataEnd, next, indexed int64) finding.Finding {
	message := fmt.Sprintf("The log ends before offset %d, but its indexes go on to %d.", next, indexed)
	return log.Segment.Finding(finding.LogCutShort, message).Bytes(dataEnd, 0, log.Size).Offsets(next, max(indexed, log.Next-1))
}

// DescribeEnd gives the DescribeCutShort finding if the indexes' last entries lie beyond the log's end. One
// damaged entry is not enough: the other index, the next segment or the entry's position must confirm it.
func DescribeEnd(log *logdir.Reader, dataEnd, next int64) (finding.Finding, bool) {
	if log.Next > 0 && next >= log.Next {
		return finding.Finding{}, false
	}
	byOffset, byTime := log.Segment.LastEntries()
	confirmed := byTime.Offset >= next || byOffset.Offset < log.Next || byOffset.Position == dataEnd
	if byOffset.Offset < next || byOffset.Position < dataEnd || !confirmed || log.Changed() {
		return finding.Finding{}, false
	}
	return DescribeCutShort(log, dataEnd, next, byOffset.Offset), true
}

// ReportUnread says why a log could not be read to its end. On a live broker, a
// file that was listed may be gone by the time it is opened.
func ReportUnread(reporter finding.Reporter, segment *logdir.Segment, err error) error {
	if logdir.IsAbsent(err) {
		return reporter.Finding(segment.Finding(finding.FileChanged, "The file was removed before it could be read."))
	}
	reporter.Failure(logdir.InputError(segment.Path, err))
	return nil
}
