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
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

var errPastAt = errors.New("the record is later than the time asked for")

// maxSkipReports bounds the findings about a log that is all of a newer Kafka.
const maxSkipReports = 10

// entry is a record, less what ties it to its batch.
type entry struct {
	offset, timestamp int64
	value             []byte
	segment           *logdir.Segment
}

func entryOf(r *walk.Record) entry { return entry{r.Offset, r.Timestamp, r.Value, r.Segment} }

// replayer feeds a state with records, and judges the findings met on the way.
type replayer struct {
	*State
	editor  editor
	request Request
	decoder schema.Decoder

	inSnapshot    bool
	snapshotEpoch int32
	// lastLeader is the latest that the log names, or -1.
	lastLeader int32
	// next is the offset that must come next, since this log is never compacted.
	next int64
	// explained says that a finding accounts for a gap at next.
	explained bool
	// held are the records of the open transaction.
	held []entry
	// current is the record being applied, and failed the first error of request.Changed.
	current entry
	failed  error
	// contradiction is the editor's latest.
	contradiction string
}

func newReplayer(source cluster.Replica, quorum Quorum, request Request) *replayer {
	state := &State{
		Image: NewImage(), Source: source, Quorum: quorum, Voters: quorum.Voters, lastEpoch: -1,
		Offset: -1, Timestamp: -1, Committed: -1, FirstOffset: -1, FirstTimestamp: -1, OpenTransaction: -1, Earliest: -1,
	}
	return &replayer{State: state, editor: editor{Image: state.Image}, request: request, lastLeader: NoLeader}
}

func (r *replayer) replayLog(ctx context.Context, options walk.Options) error {
	p := r.Source.Partition
	if r.request.Changed != nil {
		r.editor.changed = r.noteChange
		if err := r.replayPrelude(ctx, options); err != nil {
			return err
		}
	}
	_, err := walk.Replay(ctx, options, p, walk.Bounds{From: r.next, To: math.MaxInt64}, r, r.apply)
	// A snapshot that was passed over still shows how far the log was committed.
	reached := int64(0)
	if len(p.KRaftSnapshots) > 0 {
		reached = p.KRaftSnapshots[len(p.KRaftSnapshots)-1].Offset
	}
	r.Committed = min(r.Offset, reached-1)
	if r.Past = errors.Is(err, errPastAt); r.Past {
		if r.Quorum.Epoch != r.lastEpoch {
			r.Quorum = Quorum{Leader: r.lastLeader, Epoch: r.lastEpoch}
		}
		return nil
	}
	r.Outrun = r.request.At != nil && *r.request.At > r.Timestamp
	if err == nil && len(p.Segments) > 0 {
		last := p.Segments[len(p.Segments)-1]
		err = r.reach(max(reached, last.Base()), last)
	}
	return err
}

// replayPrelude lists the changes that the log still holds from before the
// snapshot. What they replaced is known only where the log has that too.
func (r *replayer) replayPrelude(ctx context.Context, options walk.Options) error {
	p := r.Source.Partition
	if len(p.Segments) == 0 || p.Segments[0].Base() >= r.next {
		return nil
	}
	prelude := newReplayer(r.Source, Quorum{}, r.request)
	prelude.next = p.Segments[0].Base()
	prelude.editor.later, prelude.editor.unsure, prelude.editor.changed = r.Image, true, prelude.noteChange
	_, err := walk.Replay(ctx, options, p, walk.Bounds{From: prelude.next, To: r.next - 1}, prelude, prelude.apply)
	r.FirstOffset, r.FirstTimestamp = prelude.FirstOffset, prelude.FirstTimestamp
	r.Hole, r.Damaged, r.Skipped = r.Hole || prelude.Hole, r.Damaged || prelude.Damaged, r.Skipped+prelude.Skipped
	if errors.Is(err, errPastAt) {
		return nil
	}
	return err
}

func (r *replayer) apply(record *walk.Record) error {
	// A node that was sent a snapshot drops the log of an older epoch that it had.
	if record.Offset < r.next || record.Batch.LeaderEpoch < r.snapshotEpoch && r.Offset == r.Committed {
		return nil
	}
	if err := r.reach(record.Offset, record.Segment); err != nil {
		return err
	}
	if r.request.At != nil && record.Timestamp > *r.request.At {
		return errPastAt
	}
	if r.FirstOffset < 0 {
		r.FirstOffset, r.FirstTimestamp = record.Offset, record.Timestamp
	}
	r.next, r.explained = record.Offset+1, false
	r.Offset, r.Timestamp, r.lastEpoch = record.Offset, record.Timestamp, record.Batch.LeaderEpoch
	return r.applyRecord(record)
}

func (r *replayer) applyRecord(record *walk.Record) error {
	if !record.Batch.Control() {
		return r.applyValue(entryOf(record))
	}
	// A key that cannot be read is the walk's to report.
	kind, _ := format.ParseControlType(record.Key)
	return r.applyControl(kind, record)
}

// reach notes the hole, if there is one, before offset.
func (r *replayer) reach(offset int64, segment *logdir.Segment) error {
	if offset <= r.next {
		return nil
	}
	r.Hole, r.Damaged, r.editor.unsure = true, true, true
	// The hole may have taken the transaction's end, and nearly all are committed.
	if err := r.endTransaction(); err != nil || r.explained {
		return err
	}
	message := fmt.Sprintf("Neither the log nor a sound snapshot holds these %d offsets.", offset-r.next)
	return r.report(segment.Finding(finding.OffsetGap, message).Offsets(r.next, offset-1).Given(finding.InMetadataLog))
}

func (r *replayer) applyValue(e entry) error {
	decoded, err := r.decoder.Decode(schema.Metadata, nil, e.value)
	if err != nil {
		if decoded, err = r.decodeOdd(e, err); decoded == nil || err != nil {
			return err
		}
	}
	switch message := &decoded.Value; {
	case message.Type == "BeginTransactionRecord":
		r.OpenTransaction, r.held = e.offset, nil
	case message.Type == "AbortTransactionRecord":
		r.OpenTransaction, r.held = -1, nil
	case message.Type == "EndTransactionRecord":
		return r.endTransaction()
	case r.OpenTransaction >= 0:
		e.value = bytes.Clone(e.value)
		r.held = append(r.held, e)
	default:
		r.current = e
		if r.editor.apply(message); r.editor.contradiction != "" && r.failed == nil {
			return r.contradict(e, message.Type)
		}
	}
	return r.failed
}

func (r *replayer) endTransaction() error {
	held := r.held
	r.OpenTransaction, r.held = -1, nil
	for _, e := range held {
		if err := r.applyValue(e); err != nil {
			return err
		}
	}
	return nil
}

// decodeOdd reports a record that kseg does not know. A newer version that fits
// the last known layout adds only tagged fields, and is given back. A new type adds
// something that kseg does not show. Any other would have changed what it does show.
func (r *replayer) decodeOdd(e entry, cause error) (*schema.Record, error) {
	message := fmt.Sprintf("The answer does without this record: %v.", cause)
	unknown, isUnknown := errors.AsType[*schema.UnknownError](cause)
	decoded, err := (&schema.Decoder{Lenient: true}).Decode(schema.Metadata, nil, e.value)
	switch {
	case err == nil:
		message = fmt.Sprintf("The answer does without this record's newer fields: %v.", cause)
	case isUnknown && unknown.Type == "":
		decoded = nil
	default:
		decoded, r.Hole, r.Damaged = nil, true, true
	}
	if r.Skipped++; r.Skipped > maxSkipReports {
		return decoded, nil
	}
	return decoded, r.report(r.about(e, message))
}

// contradict reports a record that cannot follow the others, unless a hole accounts for that.
func (r *replayer) contradict(e entry, recordType string) error {
	if r.contradiction = r.editor.contradiction; r.Hole {
		return nil
	}
	r.Hole, r.Damaged = true, true
	return r.report(r.about(e, fmt.Sprintf("This %s cannot follow the records before it: %s.", recordType, r.contradiction)))
}

func (r *replayer) about(e entry, message string) finding.Finding {
	return e.segment.Finding(finding.RecordSkipped, message).Offsets(e.offset, e.offset)
}

func (r *replayer) applyControl(kind format.ControlType, record *walk.Record) error {
	if kind != format.LeaderChange && kind != format.KRaftVoters && kind != format.KRaftVersion {
		return nil
	}
	message, err := r.decoder.DecodeControl(kind, record.Value)
	if r.current = entryOf(record); err != nil {
		r.Skipped++
		return r.report(r.about(r.current, fmt.Sprintf("The answer does without this control record: %v.", err)))
	}
	data := &message.Data
	if kind == format.KRaftVersion {
		r.editor.setFeature(kraftVersion, int16(data.Field("kRaftVersion").Int))
		return r.failed
	}
	var voters []int32
	for _, voter := range data.Field("voters").Items {
		voters = append(voters, int32(voter.Field("voterId").Int))
	}
	slices.Sort(voters)
	subject := Subject{Kind: QuorumSubject, Name: "epoch " + strconv.Itoa(int(record.Batch.LeaderEpoch))}
	if kind == format.KRaftVoters {
		r.editor.note(subject, "voters", nodesValue(r.Voters), nodesValue(voters))
	} else {
		leader := int32(data.Field("leaderId").Int)
		r.lastLeader = leader
		r.editor.note(subject, "leader", None(), leaderValue(leader))
		if epoch := record.Batch.LeaderEpoch; epoch > r.Quorum.Epoch {
			r.Quorum.Leader, r.Quorum.Epoch = leader, epoch
		}
	}
	r.Voters = voters
	return r.failed
}

func (r *replayer) noteChange(subject Subject, what string, from, to Value) {
	if r.failed == nil {
		r.failed = r.request.Changed(Change{r.current.offset, r.current.timestamp, subject, what, from, to})
	}
}

// Finding takes the walk's findings. Gaps are left to reach, which sees them in
// their place, and against the snapshot.
func (r *replayer) Finding(f finding.Finding) error {
	if f.Code == finding.OffsetGap && !r.inSnapshot {
		return nil
	}
	if walk.Shortens(f) {
		// A torn last write was never acknowledged. If records follow, reach finds the hole.
		r.Hole = r.Hole || f.Code != finding.TornTail
		r.Damaged, r.explained = true, true
	}
	if r.inSnapshot {
		return r.report(f.Given(finding.InKRaftSnapshot))
	}
	return r.report(f.Given(finding.InMetadataLog))
}

// Failure takes a file that could not be read.
func (r *replayer) Failure(err error) {
	r.Hole, r.Damaged, r.explained = true, true, true
	if r.request.Reporter != nil {
		r.request.Reporter.Failure(err)
	}
}

func (r *replayer) report(f finding.Finding) error {
	if r.request.Reporter == nil {
		return nil
	}
	return r.request.Reporter.Finding(f)
}
