package repair

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/index"
	"kseg/internal/agree"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
	"kseg/internal/verify"
)

// appendedSegment is a new segment at the end of a log. The last one stays as it is, since it may be large.
type appendedSegment struct {
	*planner
	partition *logdir.Partition
	// base is its base offset, and next the offset that the next batch gets.
	base, next int64
	// lastEpoch is the leader epoch of the last batch.
	lastEpoch int32
	epochs    epoch.History
	// openFrom has the first offset of each producer's open transaction.
	openFrom map[int64]int64
	// log and aborts are the bytes of its .log and its .txnindex.
	log, aborts []byte
	// indexes are its offset and time index. previousIndexes are those of the segment before, as the broker leaves them
	// when it rolls, or nil if it follows no segment directly.
	indexes, previousIndexes *index.Builder
	// reasons has each distinct reason for its batches.
	reasons []string
}

// newAppendedSegment finds the log's end. If bytes follow the last batch, it plans to cut those off instead.
func (p *planner) newAppendedSegment(report *verify.Report) (*appendedSegment, error) {
	partition, end := report.Partition, report.Partition.LogEnd()
	t := &appendedSegment{planner: p, partition: partition, base: max(0, end.Offset, partition.Checkpointed(sidefile.LogStartOffsets)), lastEpoch: max(0, end.Epoch)}
	t.epochs, _ = partition.EpochsLenient()
	t.openFrom = report.EndState.OpenFrom()
	for _, snapshot := range partition.KRaftSnapshots {
		if offset, epoch, named := kafka.ParseSnapshotName(filepath.Base(snapshot.Path)); named && offset >= t.base {
			t.base, t.lastEpoch = offset, max(t.lastEpoch, epoch)
		}
	}
	interval := p.topicSettings(partition.Topic).IndexIntervalBytes.Value
	if t.next, t.indexes = t.base, index.NewBuilder(t.base, interval); len(partition.Segments) == 0 || t.base > end.Offset {
		return t, nil
	}
	last := partition.Segments[len(partition.Segments)-1]
	t.previousIndexes = index.NewBuilder(last.Offset, interval)
	for piece, err := range last.Pieces(0) {
		if err != nil {
			return nil, logdir.InputError(last.Path, err)
		}
		if !piece.Sound() {
			return t, p.repairPartition(report, []finding.Finding{last.Finding(finding.DamagedBytes, "Bytes follow the last batch, where the log needs new records.")})
		}
		t.previousIndexes.Add(&piece.Header, piece.Position)
	}
	return t, nil
}

func (t *appendedSegment) addFix(fix agree.Fix) error {
	// A leader may have begun an epoch, and written nothing in it.
	t.lastEpoch = max(t.lastEpoch, t.epochs.At(t.next), fix.LeaderEpoch)
	if fix.Marker != nil {
		return t.addMarker(fix.Marker)
	}
	record := format.Record{Offset: t.next, Timestamp: fix.Timestamp, Key: fix.Key, Value: fix.Value}
	h := format.NewHeader(record)
	h.LeaderEpoch = t.lastEpoch
	data, err := format.EncodeBatch(h, record)
	if err == nil {
		t.appendBatch(&h, data, fix.Reason)
	}
	return err
}

func (t *appendedSegment) addMarker(e *txn.NeededMarker) error {
	if e.State != txn.Committed && e.State != txn.Aborted {
		return fmt.Errorf("the plan has no outcome for the transaction from offset %d", e.FirstOffset)
	}
	data, marker, err := e.TransactionAt(t.next).MakeMarker(e.State == txn.Committed, t.lastEpoch)
	if err != nil {
		return err
	}
	t.appendBatch(&marker.Header, data, describeNewMarker(e))
	// The index follows this log, in which earlier steps may have ended the transaction, or a part of it.
	first, open := t.openFrom[e.ProducerID]
	if delete(t.openFrom, e.ProducerID); open && e.State == txn.Aborted {
		stable := slices.Min(slices.AppendSeq([]int64{t.next}, maps.Values(t.openFrom)))
		t.aborts = index.AbortedTxn{ProducerID: e.ProducerID, FirstOffset: first, LastOffset: marker.BaseOffset, LastStableOffset: stable}.Append(t.aborts)
	}
	return nil
}

func (t *appendedSegment) appendBatch(h *format.Header, batch []byte, reason string) {
	t.indexes.Add(h, int64(len(t.log)))
	if t.log, t.next = append(t.log, batch...), t.next+1; !slices.Contains(t.reasons, reason) {
		t.reasons = append(t.reasons, reason)
	}
}

// write puts the segment into the overlay, with the changes that it needs in the partition's other files.
func (t *appendedSegment) write() {
	segments := t.partition.Segments
	if t.previousIndexes == nil {
		// The broker would delete these segments, since they end below the log start offset or the snapshot.
		for _, segment := range segments {
			t.removeSegment(segment, "All of the segment lies below the offset at which the log goes on.")
			t.keptElsewhere[pathKey(segment.Path)] = true
		}
	} else if last := segments[len(segments)-1]; last.Offset < t.base && !last.Trimmed() {
		t.sealAndWriteIndexes(last.Offset, t.previousIndexes, "A new segment follows this one.")
		t.logsOfNewIndexes[pathKey(last.Path)] = true
	}
	reason := strings.Join(t.reasons, " ")
	t.writeFile(t.partition.SegmentPath(t.base, format.LogFile), t.log, reason)
	t.sealAndWriteIndexes(t.base, t.indexes, reason)
	if len(t.epochs) > 0 && t.lastEpoch > t.epochs.Last() {
		t.writeFile(t.partition.FilePath(sidefile.EpochsName), sidefile.EncodeEpochs(t.epochs.UpTo(t.base-1).Append(epoch.Entry{Epoch: t.lastEpoch, Start: t.base})), reason)
	}
	if len(t.aborts) > 0 {
		t.writeFile(t.partition.SegmentPath(t.base, format.TxnIndexFile), t.aborts, reason)
	}
}

func (t *appendedSegment) sealAndWriteIndexes(base int64, indexes *index.Builder, reason string) {
	indexes.Seal()
	t.writeFile(t.partition.SegmentPath(base, format.IndexFile), indexes.Offsets, reason)
	t.writeFile(t.partition.SegmentPath(base, format.TimeIndexFile), indexes.Times, reason)
}
