package metadata

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

var errAfterRequestedTime = errors.New("the record is later than the time asked for")

// maxSkipReports limits the findings about a log that a newer Kafka wrote.
const maxSkipReports = 10

// keptRecord is a record that can be kept after its batch has gone, once its value is cloned.
type keptRecord struct {
	offset, timestamp int64
	value             []byte
	segment           *logdir.Segment
}

func keptRecordOf(r *walk.Record) keptRecord {
	return keptRecord{r.Offset, r.Timestamp, r.Value, r.Segment}
}

// replayer applies records to a State, and marks the State as incomplete or damaged when a finding requires that.
type replayer struct {
	*State
	// delta changes the State's image, as Kafka's MetadataDelta does.
	delta   delta
	request Request
	decoder schema.Decoder

	// inSnapshot says that the records come from a snapshot, and not yet from the log.
	inSnapshot bool
	// snapshotEpoch is the leader epoch in the name of the snapshot that was loaded.
	snapshotEpoch int32
	// lastLeader is the leader in the last LeaderChange record, or -1.
	lastLeader int32
	// nextOffset is the offset that must come next, since this log is never compacted.
	nextOffset int64
	// gapExplained says that a finding was reported for a gap at nextOffset.
	gapExplained bool
	// transactionRecords holds the records of the open transaction.
	transactionRecords []keptRecord
	// current is the record being applied, and onChangeErr the first error of request.OnChange.
	current     keptRecord
	onChangeErr error
	// lastContradiction describes the latest record that contradicted the image.
	lastContradiction string
}

func newReplayer(source cluster.Replica, quorum sidefile.QuorumState, request Request) *replayer {
	request.setDefaults()
	state := &State{
		Image: NewImage(), Source: source, Quorum: quorum, Voters: quorum.Voters, lastEpoch: -1,
		Offset: -1, Timestamp: -1, CommittedOffset: -1, FirstOffset: -1, FirstTimestamp: -1, OpenTransactionStart: -1, EarliestStateTime: -1,
	}
	return &replayer{State: state, delta: delta{Image: state.Image}, request: request, lastLeader: NoLeader, snapshotEpoch: math.MinInt32}
}

func (r *replayer) replayLog(ctx context.Context, options walk.Options) error {
	p := r.Source.Partition
	if r.request.OnChange != nil {
		r.delta.onChange = r.noteChange
		if err := r.replayBeforeSnapshot(ctx, options); err != nil {
			return err
		}
	}
	_, err := walk.Replay(ctx, options, p, walk.Bounds{From: r.nextOffset, To: math.MaxInt64}, r, r.applyIfNext)
	// The newest snapshot shows how far the log was committed, even if the replay did not use it.
	snapshotEnd := p.KRaftSnapshotEnd()
	r.CommittedOffset = min(r.Offset, snapshotEnd-1)
	if r.ContinuesAfterAt = errors.Is(err, errAfterRequestedTime); r.ContinuesAfterAt {
		if r.Quorum.Epoch != r.lastEpoch {
			r.Quorum = sidefile.QuorumState{Leader: r.lastLeader, Epoch: r.lastEpoch}
		}
		return nil
	}
	r.EndsBeforeAt = r.request.At != nil && *r.request.At > r.Timestamp
	if err != nil {
		return err
	}
	return r.checkEnd(snapshotEnd)
}

// checkEnd reports a log that has lost its last segments, or all of them. A node
// always has an active segment, so the snapshot alone is out of date by an unknown amount.
func (r *replayer) checkEnd(snapshotEnd int64) error {
	p := r.Source.Partition
	if len(p.Segments) > 0 {
		last := p.Segments[len(p.Segments)-1]
		if err := r.checkGapBefore(max(snapshotEnd, last.Base()), last); err != nil {
			return err
		}
	}
	if r.gapExplained || r.Incomplete {
		return nil
	}
	var evidence string
	switch epochStart := r.lastEpochStart(); {
	case len(p.Segments) == 0 && snapshotEnd == 0 && p.QuorumStateFile == "":
		// The directory was formatted, and the node has never run.
		return nil
	case len(p.Segments) == 0:
		evidence = "The metadata log has no segment"
	case r.nextOffset == snapshotEnd && p.LogEnd().Offset < snapshotEnd:
		evidence = "The metadata log ends before its newest snapshot"
	case epochStart > r.nextOffset:
		evidence = fmt.Sprintf("The metadata log ends before offset %d, where %s has its last epoch", epochStart, sidefile.EpochsName)
	default:
		return nil
	}
	r.Incomplete, r.Damaged = true, true
	message := fmt.Sprintf("%s, so the changes from offset %d on are missing.", evidence, r.nextOffset)
	return r.request.Reporter.Finding(p.Finding(finding.LogMissing, p.Path(), message).Offsets(r.nextOffset, finding.Unknown).With(finding.InMetadataLog))
}

// lastEpochStart is the start offset of the last entry in leader-epoch-checkpoint, or -1.
func (r *replayer) lastEpochStart() int64 {
	p := r.Source.Partition
	epochs, err := p.Epochs()
	(&walk.SideFiles{Reporter: r.request.Reporter}).ReportReadError(p.EpochsFile, err)
	if err == nil && len(epochs) > 0 {
		return epochs[len(epochs)-1].Start
	}
	return -1
}

// replayBeforeSnapshot lists the changes that the log still holds from before the snapshot. A change's old value is
// known only if the record that set it is still in the log.
func (r *replayer) replayBeforeSnapshot(ctx context.Context, options walk.Options) error {
	p := r.Source.Partition
	if len(p.Segments) == 0 || p.Segments[0].Base() >= r.nextOffset {
		return nil
	}
	earlier := newReplayer(r.Source, sidefile.QuorumState{}, r.request)
	earlier.nextOffset = p.Segments[0].Base()
	earlier.delta.nextSnapshot, earlier.delta.missedRecords, earlier.delta.onChange = r.Image, true, earlier.noteChange
	_, err := walk.Replay(ctx, options, p, walk.Bounds{From: earlier.nextOffset, To: r.nextOffset - 1}, earlier, earlier.applyIfNext)
	r.FirstOffset, r.FirstTimestamp = earlier.FirstOffset, earlier.FirstTimestamp
	r.Incomplete, r.Damaged, r.SkippedRecords = r.Incomplete || earlier.Incomplete, r.Damaged || earlier.Damaged, r.SkippedRecords+earlier.SkippedRecords
	if errors.Is(err, errAfterRequestedTime) {
		return nil
	}
	return err
}

// applyIfNext takes the log's next record. It checks the offset and the time, and then calls applyRecord.
func (r *replayer) applyIfNext(record *walk.Record) error {
	// After fetching a snapshot, KafkaRaftLog.truncateToLatestSnapshot drops a log of an older epoch.
	if record.Offset < r.nextOffset || record.Batch.LeaderEpoch < r.snapshotEpoch && r.Offset == r.CommittedOffset {
		return nil
	}
	if err := r.checkGapBefore(record.Offset, record.Segment); err != nil {
		return err
	}
	if r.request.At != nil && record.Timestamp > *r.request.At {
		return errAfterRequestedTime
	}
	if r.FirstOffset < 0 {
		r.FirstOffset, r.FirstTimestamp = record.Offset, record.Timestamp
	}
	r.nextOffset, r.gapExplained = record.Offset+1, false
	r.Offset, r.Timestamp, r.lastEpoch = record.Offset, record.Timestamp, record.Batch.LeaderEpoch
	return r.applyRecord(record)
}

// applyRecord applies a record of a log or a snapshot, whatever its offset.
func (r *replayer) applyRecord(record *walk.Record) error {
	if !record.Batch.Control() {
		return r.applyMetadataRecord(keptRecordOf(record))
	}
	// The walk reports a key that cannot be parsed.
	kind, _ := format.ParseControlType(record.Key)
	return r.applyControl(kind, record)
}

// checkGapBefore reports any offsets that are missing before offset.
func (r *replayer) checkGapBefore(offset int64, segment *logdir.Segment) error {
	if offset <= r.nextOffset {
		return nil
	}
	r.Incomplete, r.Damaged, r.delta.missedRecords = true, true, true
	// The open transaction's end may be in the gap. Nearly all are committed, so it is applied.
	if err := r.endTransaction(); err != nil || r.gapExplained {
		return err
	}
	message := fmt.Sprintf("Neither the log nor a valid snapshot holds these %d offsets.", offset-r.nextOffset)
	return r.request.Reporter.Finding(segment.Finding(finding.OffsetGap, message).Offsets(r.nextOffset, offset-1).With(finding.InMetadataLog))
}

func (r *replayer) applyMetadataRecord(e keptRecord) error {
	decoded, err := r.decoder.Decode(schema.Metadata, nil, e.value)
	if r.delta.needs.addRecord(decoded, err); err != nil {
		if decoded, err = r.decodeUnknown(e, err); decoded == nil || err != nil {
			return err
		}
	}
	switch message := &decoded.Value; {
	case message.Type == "BeginTransactionRecord":
		r.OpenTransactionStart, r.transactionRecords = e.offset, nil
	case message.Type == "AbortTransactionRecord":
		r.OpenTransactionStart, r.transactionRecords = -1, nil
	case message.Type == "EndTransactionRecord":
		return r.endTransaction()
	case r.OpenTransactionStart >= 0:
		e.value = bytes.Clone(e.value)
		r.transactionRecords = append(r.transactionRecords, e)
	default:
		r.current = e
		if r.delta.apply(message); r.delta.contradiction != "" && r.onChangeErr == nil {
			return r.reportContradiction(e, message.Type)
		}
	}
	return r.onChangeErr
}

func (r *replayer) endTransaction() error {
	inTransaction := r.transactionRecords
	r.OpenTransactionStart, r.transactionRecords = -1, nil
	for _, e := range inTransaction {
		if err := r.applyMetadataRecord(e); err != nil {
			return err
		}
	}
	return nil
}

// decodeUnknown reports a record that kseg does not know. A newer version that fits
// the last known layout adds only tagged fields, and is returned. A record of a new type holds
// nothing that the image has, and is skipped. Any other record would have changed the image, which
// is then incomplete.
func (r *replayer) decodeUnknown(e keptRecord, cause error) (*schema.Record, error) {
	message := fmt.Sprintf("Ignored this record: %v.", cause)
	unknown, isUnknown := errors.AsType[*schema.UnknownError](cause)
	decoded, err := (&schema.Decoder{Lenient: true}).Decode(schema.Metadata, nil, e.value)
	switch {
	case err == nil:
		message = fmt.Sprintf("Ignored this record's newer fields: %v.", cause)
	case isUnknown && unknown.Type == "":
		decoded = nil
	default:
		decoded, r.Incomplete, r.Damaged = nil, true, true
	}
	if r.SkippedRecords++; r.SkippedRecords > maxSkipReports {
		return decoded, nil
	}
	return decoded, r.request.Reporter.Finding(r.findingAtRecord(e, message))
}

// reportContradiction reports a record that cannot follow the others, unless missing records explain that.
func (r *replayer) reportContradiction(e keptRecord, recordType string) error {
	if r.lastContradiction = r.delta.contradiction; r.Incomplete {
		return nil
	}
	r.Incomplete, r.Damaged = true, true
	return r.request.Reporter.Finding(r.findingAtRecord(e, fmt.Sprintf("This %s cannot follow the records before it: %s.", recordType, r.lastContradiction)))
}

func (r *replayer) findingAtRecord(e keptRecord, message string) finding.Finding {
	return e.segment.Finding(finding.RecordSkipped, message).Offsets(e.offset, e.offset)
}

func (r *replayer) applyControl(kind format.ControlType, record *walk.Record) error {
	if kind != format.LeaderChange && kind != format.KRaftVoters && kind != format.KRaftVersion {
		return nil
	}
	message, err := r.decoder.DecodeControl(kind, record.Value)
	if r.current = keptRecordOf(record); err != nil {
		r.SkippedRecords++
		return r.request.Reporter.Finding(r.findingAtRecord(r.current, fmt.Sprintf("Ignored this control record: %v.", err)))
	}
	data := &message.Data
	if kind == format.KRaftVersion {
		r.delta.setFeature(KRaftVersion, int16(data.Field("kRaftVersion").Int))
		return r.onChangeErr
	}
	var voters []int32
	for _, voter := range data.Field("voters").Items {
		voters = append(voters, int32(voter.Field("voterId").Int))
	}
	slices.Sort(voters)
	subject := Subject{Kind: QuorumSubject, Name: "epoch " + strconv.Itoa(int(record.Batch.LeaderEpoch))}
	if kind == format.KRaftVoters {
		r.VoterDirectories = map[int32]kafka.UUID{}
		for _, voter := range data.Field("voters").Items {
			r.VoterDirectories[int32(voter.Field("voterId").Int)] = idOf(voter.Field("voterDirectoryId"))
		}
		r.delta.noteChange(subject, "voters", nodesValue(r.Voters), nodesValue(voters))
	} else {
		leader := int32(data.Field("leaderId").Int)
		r.lastLeader = leader
		r.delta.noteChange(subject, "leader", None(), leaderValue(leader))
		if epoch := record.Batch.LeaderEpoch; epoch > r.Quorum.Epoch {
			r.Quorum.Leader, r.Quorum.Epoch = leader, epoch
		}
	}
	r.Voters = voters
	return r.onChangeErr
}

func (r *replayer) noteChange(subject Subject, what string, from, to Value) {
	if r.onChangeErr == nil {
		r.onChangeErr = r.request.OnChange(Change{r.current.offset, r.current.timestamp, subject, what, from, to})
	}
}

// Finding takes the walk's findings. It leaves gaps to checkGapBefore, which
// knows what the snapshot covers.
func (r *replayer) Finding(f finding.Finding) error {
	if f.Code == finding.OffsetGap && !r.inSnapshot {
		return nil
	}
	if walk.MakesIncomplete(f) {
		// A torn last write was never acknowledged. If records follow, checkGapBefore finds the gap.
		r.Incomplete = r.Incomplete || f.Code != finding.TornTail
		r.Damaged, r.gapExplained = true, true
	}
	if r.inSnapshot {
		return r.request.Reporter.Finding(f.With(finding.InKRaftSnapshot))
	}
	return r.request.Reporter.Finding(f.With(finding.InMetadataLog))
}

// Failure takes a file that could not be read.
func (r *replayer) Failure(err error) {
	r.Incomplete, r.Damaged, r.gapExplained = true, true, true
	r.request.Reporter.Failure(err)
}
