package load

import (
	"fmt"
	"math"
	"slices"
	"time"

	"kseg/format"
	"kseg/internal/broker/policy"
	"kseg/internal/broker/settings"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/remote"
)

// Expiry is the readable records of one partition that the first retention pass after the start would delete.
type Expiry struct {
	Topic     string
	Partition int32
	Dir       string
	// Records includes control records. LogStartOffset is what the broker would then report.
	Records, LogStartOffset int64
	// Limit is the setting that deletes the last of these records.
	Limit settings.Origin
	// Tiered says that the records are deleted from remote storage too. Records that are only there are counted by
	// their offsets.
	Tiered bool `json:",omitempty"`
}

// predictRetention follows UnifiedLog.deleteOldSegments on a log as the start leaves it. A tiered log loses records only
// by the limits on the whole log, which RemoteLogManager applies in the same way.
func (n *node) predictRetention(r *replica) error {
	config := n.settings(r.Topic)
	retention := policy.Retention{MaxAgeMs: config.RetentionMs.Value, MaxBytes: config.RetentionBytes.Value, Now: n.now.UnixMilli()}
	if !config.Cleanup.Value.Delete || retention.MaxAgeMs < 0 && retention.MaxBytes < 0 || r.end <= r.start {
		return nil
	}
	segments, log := r.segments(), policy.Log{Start: r.start, End: r.end, HighWatermark: r.end}
	if r.tiered && len(segments) > 0 && r.start < segments[0].base {
		var err error
		if log.Segments, err = n.remoteOnlySegments(r, segments[0]); err != nil {
			return err
		}
	}
	remotes := len(log.Segments)
	segments = append(make([]*segment, remotes), segments...)
	for _, s := range segments[remotes:] {
		log.Segments = append(log.Segments, policy.Segment{Base: s.base, Bytes: s.size, Time: retention.Now})
	}
	// A segment's time may cost a read, so it is looked up only until one is new enough to stay.
	var verdicts []policy.Decision
	kept := 0
	for timed := -1; timed < kept && kept < len(segments); {
		for timed = kept; timed < len(segments) && retention.MaxAgeMs >= 0; timed++ {
			if timed >= remotes {
				log.Segments[timed].Time = r.largestTimestamp(segments[timed], retention.Now)
			}
			if !pastRetention(retention, log.Segments[timed].Time) {
				break
			}
		}
		verdicts = log.PredictRetention(retention)
		for kept < len(verdicts) && verdicts[kept].Deletable() {
			kept++
		}
		if retention.MaxAgeMs < 0 {
			break
		}
	}
	if kept == 0 {
		return nil
	}
	expiry := Expiry{Topic: r.Topic, Partition: r.Partition, Dir: r.partition.Dir, LogStartOffset: r.end, Limit: config.RetentionMs.Origin, Tiered: r.tiered}
	if kept < len(segments) {
		expiry.LogStartOffset = max(r.start, log.Segments[kept].Base)
	}
	if remotes > 0 {
		expiry.Records = min(expiry.LogStartOffset, segments[remotes].base) - r.start
	}
	if verdicts[kept-1] == policy.BySize {
		expiry.Limit = config.RetentionBytes.Origin
	}
	counter := n.newLoader(r.partition, r.check, r.loadConfig)
	for i := remotes; i < kept; i++ {
		s := segments[i]
		records, err := counter.countKeptRecords(s)
		if err != nil {
			return err
		}
		if expiry.Records += records; verdicts[i] == policy.ByTime && records > 0 {
			n.checkExpiryTime(r, s, log.Segments[i].Time, retention)
		}
	}
	if expiry.Records > 0 {
		n.Expiries = append(n.Expiries, expiry)
	}
	return nil
}

// remoteOnlySegments lists the segments before the first local one. If this node does not have their metadata, one
// segment stands for all of them, and retention deletes it no sooner than the first local segment.
func (n *node) remoteOnlySegments(r *replica, first *segment) (segments []policy.Segment, err error) {
	if n.remoteMetadata == nil {
		var found logdir.Found
		for _, d := range n.logDirs {
			found.LogDirs = append(found.LogDirs, d.LogDir)
		}
		if n.remoteMetadata, err = remote.ReadFound(n.ctx, n.options, found); err != nil {
			return nil, err
		}
	}
	next := r.start
	if p := n.remoteMetadata.Partition(r.topicID, r.Partition); p != nil {
		for _, s := range p.ServedSegments() {
			if s.Base <= next && s.End >= next && next < first.base {
				segments, next = append(segments, policy.Segment{Base: next, Bytes: s.Size, Time: s.MaxTimestamp}), s.End+1
			}
		}
	}
	if next < first.base {
		n.unknownTieredPartitions = append(n.unknownTieredPartitions, r.topicPartition().String())
		segments = append(segments, policy.Segment{Base: next, Time: r.largestTimestamp(first, n.now.UnixMilli())})
	}
	return segments, nil
}

// segments gives the segments that the broker has after the start.
func (r *replica) segments() (segments []*segment) {
	if r.loader != nil {
		return r.loader.segments
	}
	for _, file := range r.partition.Segments {
		if checked := r.check.segmentCheck(file.Path); checked != nil {
			segments = append(segments, &segment{base: file.Offset, path: file.Path, size: checked.ValidBytes, check: checked})
		}
	}
	return segments
}

// segmentFileOf finds the listed file of a segment of the model. It is nil for a segment that the start creates.
func segmentFileOf(p *logdir.Partition, s *segment) *logdir.Segment {
	if file := p.SegmentOf(s.base); file != nil && file.Path == s.path {
		return file
	}
	if i := slices.IndexFunc(p.Segments, func(file *logdir.Segment) bool { return file.Path == s.path }); i >= 0 {
		return p.Segments[i]
	}
	return nil
}

// largestTimestamp follows LogSegment.largestTimestamp, which trusts the time index unless recovery has rebuilt it.
func (r *replica) largestTimestamp(s *segment, now int64) int64 {
	file := segmentFileOf(r.partition, s)
	if file == nil {
		return now
	}
	if s.check != nil && s.check.MaxTimestamp > 0 && (s.recovered || r.loader == nil) {
		return s.check.MaxTimestamp
	}
	if indexed, known := file.LargestIndexedTime(); known && indexed >= 0 && !s.recovered && (file.Trimmed() || indexed > 0) {
		return indexed
	}
	if info, err := r.partition.Files.Stat(s.path); err == nil {
		return info.ModTime().UnixMilli()
	}
	return now
}

// countKeptRecords counts the readable records that a segment has after the start.
func (l *loader) countKeptRecords(s *segment) (int64, error) {
	file := segmentFileOf(l.partition, s)
	if file == nil || s.size == 0 {
		return 0, nil
	}
	// Without compaction, the offsets give the count of a flushed segment that the caller has left unread.
	if l.check != nil && file.Offset < l.check.UnreadBelow && !s.recovered && !l.partition.Compacted() {
		next := l.check.UnreadBelow
		if file.Closed() {
			next = file.Next
		}
		return max(0, next-max(file.Offset, l.logStart)), nil
	}
	all, err := l.countRecords(file, 0, math.MinInt64)
	if err != nil {
		return 0, err
	}
	cut, err := l.countRecords(file, s.size, math.MaxInt64)
	return all.Records - cut.Records, err
}

// checkExpiryTime reports a segment that retention deletes only because its time index is wrong.
func (n *node) checkExpiryTime(r *replica, s *segment, used int64, retention policy.Retention) {
	if s.check == nil || s.check.MaxTimestamp <= 0 || pastRetention(retention, s.check.MaxTimestamp) {
		return
	}
	path := r.partition.SegmentPath(s.base, format.TimeIndexFile)
	message := fmt.Sprintf("The broker takes the segment to be from %s, so retention deletes it right after the start, though its records are newer.",
		time.UnixMilli(used).UTC().Format(time.RFC3339))
	f := r.partition.Finding(finding.TimeIndexMismatch, path, message)
	n.Consequences = append(n.Consequences, Consequence{Finding: f, Condition: finding.ExpiresEarly, Sentence: message, CauseFiles: []string{path}})
}

func pastRetention(r policy.Retention, timestamp int64) bool { return r.Now-timestamp > r.MaxAgeMs }
