package metadata

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// replayCopy loads a snapshot, and then the log from where that ends.
func replayCopy(ctx context.Context, options walk.Options, source cluster.Replica, quorum Quorum, request Request) (*State, error) {
	c := &copyReader{ctx: ctx, options: options, source: source, quorum: quorum, request: request, earliest: -1}
	r, err := c.start()
	switch {
	case err != nil:
		return nil, err
	case !r.TooEarly && !isSnapshot(source.Partition):
		err = r.replayLog(ctx, options)
	}
	r.Damaged = r.Damaged || c.damaged
	return r.State, err
}

// copyReader finds where the replay of one copy can start.
type copyReader struct {
	ctx     context.Context
	options walk.Options
	source  cluster.Replica
	quorum  Quorum
	request Request

	damaged bool
	// earliest is the time of the oldest snapshot that was too late for the request.
	earliest int64
}

// start gives a replayer that holds the first sound snapshot: the newest, or for
// a history the oldest. An empty one serves if the log is there from offset 0.
func (c *copyReader) start() (*replayer, error) {
	snapshots, fromZero := usableSnapshots(c.source.Partition)
	if c.request.Changed == nil {
		slices.Reverse(snapshots)
	} else if fromZero {
		snapshots = slices.DeleteFunc(snapshots, func(s *logdir.Segment) bool { return s.Offset > 0 })
	}
	var firstDamaged *logdir.Segment
	for _, snapshot := range snapshots {
		r, err := c.load(snapshot, c.request.Reporter)
		switch {
		case errors.Is(err, errPastAt):
			if c.earliest < 0 || r.Timestamp < c.earliest {
				c.earliest = r.Timestamp
			}
		case err != nil || !r.Damaged:
			return r, err
		default:
			if c.damaged = true; firstDamaged == nil {
				firstDamaged = snapshot
			}
		}
	}
	if firstDamaged != nil && !fromZero {
		r, err := c.load(firstDamaged, nil)
		r.Hole = true
		return r, err
	}
	r := newReplayer(c.source, c.quorum, c.request)
	if !fromZero && c.earliest >= 0 {
		r.TooEarly, r.Earliest = true, c.earliest
	}
	return r, nil
}

// usableSnapshots lists, oldest first, those from which the log goes on, or else the newest.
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

func (c *copyReader) load(snapshot *logdir.Segment, reporter finding.Reporter) (*replayer, error) {
	p := c.source.Partition
	r := newReplayer(c.source, c.quorum, Request{Reporter: reporter, At: c.request.At})
	// The records of the snapshot at offset 0 are a new cluster's first, and are in the log again.
	l := &snapshotReader{replayer: r, onlyControl: snapshot.Offset == 0 && !isSnapshot(p)}
	r.Snapshot, r.inSnapshot = snapshot.Path, true
	file := p.Files.KRaftSnapshot(snapshot.Path, p)
	file.Topic, file.Number = string(schema.Metadata), 0
	_, err := walk.Replay(c.ctx, c.options, file, walk.Unbounded, r, l.apply)
	if err == nil && !r.Damaged && (!l.header || !l.footer) {
		err = r.Finding(snapshot.Finding(finding.KRaftSnapshotIncomplete, "The snapshot lacks its header or its footer."))
	}
	r.request, r.inSnapshot, r.explained = c.request, false, false
	r.next = max(0, snapshot.Offset)
	r.Offset, r.Committed = r.next-1, r.next-1
	if _, epoch, named := strings.Cut(snapshot.Stem, "-"); named {
		number, _ := strconv.ParseInt(epoch, 10, 32)
		r.lastEpoch, r.snapshotEpoch = int32(number), int32(number)
	}
	return r, err
}

// snapshotReader reads one snapshot.
type snapshotReader struct {
	*replayer
	onlyControl             bool
	started, header, footer bool
}

func (l *snapshotReader) apply(record *walk.Record) error {
	kind := format.ControlType(-1)
	if record.Batch.Control() {
		// A key that cannot be read is the walk's to report.
		kind, _ = format.ParseControlType(record.Key)
	}
	l.footer = kind == format.SnapshotFooter
	if !l.started && !l.onlyControl {
		l.Timestamp = l.timeOfContents(kind, record)
		if l.request.At != nil && l.Timestamp > *l.request.At {
			return errPastAt
		}
	}
	l.header, l.started = l.header || !l.started && kind == format.SnapshotHeader, true
	if l.onlyControl && kind < 0 {
		return nil
	}
	return l.applyRecord(record)
}

// timeOfContents is that of the last change in the snapshot. Its own records are
// dated when it was written, which may be an hour later.
func (l *snapshotReader) timeOfContents(kind format.ControlType, first *walk.Record) int64 {
	if kind == format.SnapshotHeader {
		if header, err := l.decoder.DecodeControl(kind, first.Value); err == nil {
			if last := header.Data.Field("lastContainedLogTimestamp").Int; last > 0 {
				return last
			}
		}
	}
	return first.Timestamp
}
