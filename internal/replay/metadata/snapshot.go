package metadata

import (
	"context"
	"errors"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// replayCopy loads a snapshot, and then the log from where that ends.
func replayCopy(ctx context.Context, options walk.Options, source cluster.Replica, quorum sidefile.QuorumState, request Request) (*State, error) {
	f := &startFinder{ctx: ctx, options: options, source: source, quorum: quorum, request: request, earliestStateTime: -1}
	r, err := f.loadStart()
	switch {
	case err != nil:
		return nil, err
	case !r.TooEarly && !isSnapshot(source.Partition):
		err = r.replayLog(ctx, options)
	}
	r.Damaged = r.Damaged || f.sawDamagedSnapshot
	return r.State, err
}

// startFinder finds where the replay of one replica can start.
type startFinder struct {
	ctx     context.Context
	options walk.Options
	source  cluster.Replica
	quorum  sidefile.QuorumState
	request Request

	sawDamagedSnapshot bool
	// earliestStateTime is the time of the oldest snapshot that was too late for the request.
	earliestStateTime int64
}

// loadStart gives a replayer that holds the first valid snapshot: the newest, or for
// a history the oldest. If the log starts at offset 0, no snapshot is needed.
func (f *startFinder) loadStart() (*replayer, error) {
	snapshots, fromZero := usableSnapshots(f.source.Partition)
	if f.request.OnChange == nil {
		slices.Reverse(snapshots)
	} else if fromZero {
		snapshots = slices.DeleteFunc(snapshots, func(s *logdir.Segment) bool { return s.Offset > 0 })
	}
	var firstDamaged *logdir.Segment
	for _, snapshot := range snapshots {
		r, err := f.loadSnapshot(snapshot, f.request.Reporter)
		switch {
		case errors.Is(err, errAfterRequestedTime):
			if f.earliestStateTime < 0 || r.Timestamp < f.earliestStateTime {
				f.earliestStateTime = r.Timestamp
			}
		case err != nil || !r.Damaged:
			return r, err
		default:
			if f.sawDamagedSnapshot = true; firstDamaged == nil {
				firstDamaged = snapshot
			}
		}
	}
	if firstDamaged != nil && !fromZero {
		r, err := f.loadSnapshot(firstDamaged, nil)
		r.Incomplete = true
		return r, err
	}
	r := newReplayer(f.source, f.quorum, f.request)
	if !fromZero && f.earliestStateTime >= 0 {
		r.TooEarly, r.EarliestStateTime = true, f.earliestStateTime
	}
	return r, nil
}

// usableSnapshots lists, oldest first, the snapshots that the log continues from, and always the newest.
func usableSnapshots(p *logdir.Partition) (snapshots []*logdir.Segment, fromZero bool) {
	if isSnapshot(p) {
		return slices.Clone(p.Segments), false
	}
	for i, snapshot := range p.KRaftSnapshots {
		if i == len(p.KRaftSnapshots)-1 || len(p.Segments) > 0 && snapshot.Offset >= p.Segments[0].Base() {
			snapshots = append(snapshots, snapshot)
		}
	}
	return snapshots, len(p.Segments) > 0 && p.Segments[0].Base() <= 0
}

func (f *startFinder) loadSnapshot(snapshot *logdir.Segment, reporter finding.Reporter) (*replayer, error) {
	p := f.source.Partition
	r := newReplayer(f.source, f.quorum, Request{Reporter: reporter, At: f.request.At})
	// The snapshot at offset 0 has a new cluster's first records, which the log repeats.
	s := &snapshotReader{replayer: r, onlyControl: snapshot.Offset == 0 && !isSnapshot(p)}
	r.Snapshot, r.inSnapshot = snapshot.Path, true
	file := p.Files.KRaftSnapshot(snapshot.Path, p)
	file.Topic, file.Number = string(schema.Metadata), 0
	_, err := walk.Replay(f.ctx, f.options, file, walk.Unbounded, r, s.apply)
	if err == nil && !r.Damaged && (!s.hasHeader || !s.hasFooter) {
		err = r.Finding(snapshot.Finding(finding.KRaftSnapshotIncomplete, "The snapshot lacks its header or its footer."))
	}
	r.request, r.inSnapshot, r.gapExplained = f.request, false, false
	r.nextOffset = max(0, snapshot.Offset)
	r.Offset, r.CommittedOffset = r.nextOffset-1, r.nextOffset-1
	if _, epoch, named := kafka.ParseSnapshotName(snapshot.Stem); named {
		r.lastEpoch, r.snapshotEpoch = epoch, epoch
	}
	return r, err
}

type snapshotReader struct {
	*replayer
	// onlyControl says that all but the control records are skipped.
	onlyControl bool
	// started says that a record has been read. hasHeader says that the first was the header, and hasFooter that the
	// last so far is the footer.
	started, hasHeader, hasFooter bool
}

func (s *snapshotReader) apply(record *walk.Record) error {
	kind := format.ControlType(-1)
	if record.Batch.Control() {
		// The walk reports a key that cannot be parsed.
		kind, _ = format.ParseControlType(record.Key)
	}
	s.hasFooter = kind == format.SnapshotFooter
	if !s.started && !s.onlyControl {
		s.Timestamp = s.lastChangeTime(kind, record)
		if s.request.At != nil && s.Timestamp > *s.request.At {
			return errAfterRequestedTime
		}
	}
	s.hasHeader, s.started = s.hasHeader || !s.started && kind == format.SnapshotHeader, true
	if s.onlyControl && kind < 0 {
		return nil
	}
	return s.applyRecord(record)
}

// lastChangeTime is the time of the last change in the snapshot. Its own records have
// the time when it was written, which may be an hour later.
func (s *snapshotReader) lastChangeTime(kind format.ControlType, first *walk.Record) int64 {
	if kind == format.SnapshotHeader {
		if header, err := s.decoder.DecodeControl(kind, first.Value); err == nil {
			if last := header.Data.Field("lastContainedLogTimestamp").Int; last > 0 {
				return last
			}
		}
	}
	return first.Timestamp
}
