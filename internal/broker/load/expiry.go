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
)

// Expiry is the readable records of one partition that the first retention pass after the start would delete.
type Expiry struct {
	Topic     string
	Partition int32
	Dir       string
	// Records includes control records. LogStartOffset is what the broker would then report.
	Records, LogStartOffset int64
	// Limit is the setting that deletes the last of them.
	Limit settings.Origin
}

// expire follows UnifiedLog.deleteOldSegments on a log as the start leaves it.
func (n *node) expire(r *replica) error {
	config := n.settings(r.Topic)
	retention := policy.Retention{Millis: config.RetentionMs.Value, Bytes: config.RetentionBytes.Value, Now: n.now.UnixMilli()}
	if !config.Cleanup.Value.Delete || retention.Millis < 0 && retention.Bytes < 0 || r.end <= r.start {
		return nil
	}
	if r.tiered {
		n.tiered = append(n.tiered, r.key().String())
		return nil
	}
	segments, log := r.segments(), policy.Log{Start: r.start, End: r.end, HighWatermark: r.end}
	for _, s := range segments {
		log.Segments = append(log.Segments, policy.Segment{Base: s.base, Bytes: s.size, Time: retention.Now})
	}
	// A segment's time may cost a read, so it is looked up only until one is new enough to stay.
	var verdicts []policy.Verdict
	kept := 0
	for timed := -1; timed < kept && kept < len(segments); {
		for timed = kept; timed < len(segments) && retention.Millis >= 0; timed++ {
			if log.Segments[timed].Time = r.largestTimestamp(segments[timed], retention.Now); !tooOld(retention, log.Segments[timed].Time) {
				break
			}
		}
		verdicts = log.Retain(retention)
		for kept < len(verdicts) && verdicts[kept].Deletable() {
			kept++
		}
		if retention.Millis < 0 {
			break
		}
	}
	if kept == 0 {
		return nil
	}
	expiry := Expiry{Topic: r.Topic, Partition: r.Partition, Dir: r.partition.Dir, LogStartOffset: r.end, Limit: config.RetentionMs.Origin}
	if kept < len(segments) {
		expiry.LogStartOffset = max(r.start, segments[kept].base)
	}
	if verdicts[kept-1] == policy.BySize {
		expiry.Limit = config.RetentionBytes.Origin
	}
	counter := n.newLoader(r.partition, r.check, r.loadConfig)
	for i, s := range segments[:kept] {
		records, err := counter.countKept(s)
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

// segments gives those that the broker has after the start.
func (r *replica) segments() (segments []*segment) {
	if r.loader != nil {
		return r.loader.segments
	}
	for _, file := range r.partition.Segments {
		if checked := r.check.log(file.Path); checked != nil {
			segments = append(segments, &segment{base: file.Offset, path: file.Path, size: checked.ValidBytes, checked: checked})
		}
	}
	return segments
}

func fileOf(p *logdir.Partition, s *segment) *logdir.Segment {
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
	file := fileOf(r.partition, s)
	if file == nil {
		return now
	}
	if s.checked != nil && s.checked.MaxTimestamp > 0 && (s.recovered || r.loader == nil) {
		return s.checked.MaxTimestamp
	}
	if indexed, known := file.LargestIndexedTime(); known && indexed >= 0 && !s.recovered && (file.Sealed() || indexed > 0) {
		return indexed
	}
	if info, err := r.partition.Files.Stat(s.path); err == nil {
		return info.ModTime().UnixMilli()
	}
	return now
}

// countKept counts the readable records that a segment has after the start.
func (l *loader) countKept(s *segment) (int64, error) {
	file := fileOf(l.partition, s)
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
	if s.checked == nil || s.checked.MaxTimestamp <= 0 || tooOld(retention, s.checked.MaxTimestamp) {
		return
	}
	path := r.partition.SegmentPath(s.base, format.TimeIndexFile)
	message := fmt.Sprintf("The broker takes the segment to be from %s, so retention deletes it right after the start, though its records are newer.",
		time.UnixMilli(used).UTC().Format(time.RFC3339))
	f := r.partition.Finding(finding.TimeIndexMismatch, path, message)
	n.Consequences = append(n.Consequences, Consequence{Finding: f, Condition: finding.ExpiresEarly, Sentence: message, Suspects: []string{path}})
}

func tooOld(r policy.Retention, timestamp int64) bool { return r.Now-timestamp > r.Millis }
