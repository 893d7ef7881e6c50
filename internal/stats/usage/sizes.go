package usage

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"

	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/stats"
	"kseg/internal/walk"
)

// Sizes divides the space by topic, node or partition.
type Sizes struct {
	By   By
	rows map[sizeKey]*Row
	// partitions has the size of each partition's largest replica.
	partitions map[kafka.TopicPartition]int64
}

// sizeKey identifies a row. node is -1 if the row is not about one node.
type sizeKey struct {
	name string
	node int32
}

func (s *Sizes) add(p *logdir.Partition, segments []segmentSize) {
	if s.rows == nil {
		s.rows, s.partitions = map[sizeKey]*Row{}, map[kafka.TopicPartition]int64{}
	}
	total, seen := int64(0), map[*Row]bool{}
	for _, segment := range segments {
		key := s.keyOf(p, segment.Remote)
		row := s.rows[key]
		if row == nil {
			row = &Row{Name: []byte(key.name), NodeID: key.node, Batches: -1, Skew: -1}
			if s.rows[key] = row; s.By != ByNode {
				row.Topic = p.Topic
			}
		}
		if !seen[row] {
			seen[row] = true
			row.Partitions++
		}
		row.Bytes, row.Records, total = row.Bytes+segment.Bytes, sumIfKnown(row.Records, segment.Records), total+segment.Bytes
	}
	s.partitions[p.Name()] = max(s.partitions[p.Name()], total)
}

// segmentSize is the size of a log. Records is -1 if it was not read.
type segmentSize struct {
	Bytes, Records int64
	Remote         bool
}

// AddByFileSize adds partitions by the sizes of their logs alone. reporter gets the failures.
func (s *Sizes) AddByFileSize(partitions []*logdir.Partition, reporter finding.Reporter) {
	for _, p := range partitions {
		var segments []segmentSize
		for _, segment := range p.Segments {
			// A running broker may just have deleted it.
			if info, err := p.Files.Stat(segment.Path); err == nil {
				segments = append(segments, segmentSize{info.Size(), -1, segment.Remote})
			} else if !logdir.IsAbsent(err) {
				reporter.Failure(logdir.InputError(segment.Path, err))
			}
		}
		s.add(p, segments)
	}
}

// AddByReading adds partitions, and counts their records. reporter gets the damage.
func (s *Sizes) AddByReading(ctx context.Context, options walk.Options, partitions []*logdir.Partition, reporter finding.Reporter) error {
	return stats.Collect(ctx, options, partitions, reporter, func(p *stats.Partition) error {
		var segments []segmentSize
		for _, segment := range p.Segments {
			segments = append(segments, segmentSize{segment.Bytes, segment.Records, segment.Remote})
		}
		s.add(p.Partition, segments)
		return nil
	})
}

// sumIfKnown is a+b, or -1 if either is unknown, which is negative.
func sumIfKnown(a, b int64) int64 {
	if a < 0 || b < 0 {
		return -1
	}
	return a + b
}

func (s *Sizes) keyOf(p *logdir.Partition, remote bool) sizeKey {
	switch {
	case s.By == ByNode && remote:
		return sizeKey{"remote storage", -1}
	case s.By == ByNode && p.NodeID() >= 0:
		return sizeKey{strconv.Itoa(int(p.NodeID())), p.NodeID()}
	case s.By == ByNode && p.LogDir != nil:
		return sizeKey{p.LogDir.Path, -1}
	case s.By == ByNode || p.Topic == "":
		return sizeKey{p.Path(), -1}
	case s.By == ByTopic:
		return sizeKey{p.Topic, -1}
	}
	return sizeKey{p.Name().String(), p.NodeID()}
}

// Result gives the rows of what was added.
func (s *Sizes) Result() *Result {
	type topicSize struct{ total, largest, partitions int64 }
	topics := map[string]topicSize{}
	for name, size := range s.partitions {
		t := topics[name.Topic]
		topics[name.Topic] = topicSize{t.total + size, max(t.largest, size), t.partitions + 1}
	}
	result := &Result{By: s.By, Distinct: int64(len(s.rows)), Topics: len(topics)}
	var rows []*Row
	for _, row := range s.rows {
		t := topics[row.Topic]
		size := t.largest
		switch s.By {
		case ByTopic:
			row.Partitions = t.partitions
		case ByPartition:
			size, row.Partitions = row.Bytes, -1
		}
		if row.Topic != "" && t.total > 0 {
			row.Skew = float64(size) * float64(t.partitions) / float64(t.total)
		}
		rows, result.Bytes, result.Records = append(rows, row), result.Bytes+row.Bytes, sumIfKnown(result.Records, row.Records)
	}
	slices.SortFunc(rows, func(a, b *Row) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), bytes.Compare(a.Name, b.Name), cmp.Compare(a.NodeID, b.NodeID))
	})
	result.Largest = func(n int) iter.Seq2[*Row, error] {
		return func(yield func(*Row, error) bool) {
			for i, row := range rows {
				if i == n || !yield(row, nil) {
					return
				}
			}
		}
	}
	return result
}
