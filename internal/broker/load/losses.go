package load

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// newLossCause makes the cause of a loss. Consequence.withLoss ends its message with the number of records.
func newLossCause(f finding.Finding, causeFiles ...string) *Consequence {
	return &Consequence{Finding: f.With(finding.CostsRecords), Condition: finding.CostsRecords, CauseFiles: causeFiles}
}

func (l *loader) setLossCause(s *segment, position int64, message string) {
	f, causeFiles := readFailureFinding(l.partition, s, position, message)
	l.lossCauses[s.path] = newLossCause(f, causeFiles...)
}

// addCondition adds a condition to the findings in a file, from a position on.
func (l *loader) addCondition(path string, position int64, condition finding.Condition) {
	l.otherEffects = append(l.otherEffects, Consequence{Finding: finding.Finding{File: path, Position: position}, Condition: condition})
}

// firstLiveOffset is the first offset whose loss counts. A log start offset beyond the log's end is wrong, and then the
// loss of any offset counts.
func (l *loader) firstLiveOffset() int64 {
	if l.check != nil && l.logStart > l.check.End {
		return 0
	}
	return l.logStart
}

// findLosses counts the readable records that are not in the loaded log, and gives their causes.
func (l *loader) findLosses() (total RecordRun, causes []Consequence, err error) {
	var order []*Consequence
	costs, kept := map[*Consequence]*RecordRun{}, map[string]*segment{}
	for _, s := range l.segments {
		kept[s.path] = s
	}
	for _, file := range l.partition.Segments {
		size := int64(0)
		if s := kept[file.Path]; s != nil {
			if size = s.size; l.check != nil && !s.recovered && file.Offset < l.check.UnreadBelow && l.check.UnreadBelow <= l.end {
				continue
			}
		}
		lost, err := l.countRecords(file, size, l.end)
		if err != nil {
			return RecordRun{}, nil, err
		}
		if lost.Records == 0 {
			continue
		}
		cause := l.lossCauseOf(file, kept[file.Path])
		if costs[cause] == nil {
			order, costs[cause] = append(order, cause), &RecordRun{}
		}
		costs[cause].Add(lost)
		total.Add(lost)
	}
	for _, cause := range order {
		causes = append(causes, cause.withLoss(*costs[cause]))
	}
	return total, causes, nil
}

// withLoss adds the lost records to a cause.
func (c Consequence) withLoss(lost RecordRun) Consequence {
	noun := "records"
	if lost.Records == 1 {
		noun = "record"
	}
	c.Message += fmt.Sprintf(", which costs %d readable %s from offset %d.", lost.Records, noun, lost.First)
	c.Finding, c.Sentence = c.Offsets(lost.First, lost.Next-1), c.Message
	return c
}

// lossCauseOf says why records of a file are lost. kept is its segment after the start, or nil.
func (l *loader) lossCauseOf(file *logdir.Segment, kept *segment) *Consequence {
	if cause := l.lossCauses[file.Path]; cause != nil {
		return cause
	}
	if kept == nil {
		proper := l.partition.SegmentPath(file.Offset, format.LogFile)
		_, taken := slices.BinarySearch(l.partition.FileNames(), filepath.Base(proper))
		f := file.Finding(finding.SegmentMisnamed, "The broker does not load a log of this name").WithDestination(proper)
		return newLossCause(f.WithIf(taken || !strings.EqualFold(filepath.Ext(file.Path), ".log"), finding.NameInUse))
	}
	last := l.segments[len(l.segments)-1]
	if l.lossCauses[last.path] == nil {
		position := last.size
		if last.check != nil {
			position = last.check.ValidBytes
		}
		l.setLossCause(last, position, fmt.Sprintf("At start the broker takes the log to end at offset %d, and gives the later offsets out again", l.end))
	}
	return l.lossCauses[last.path]
}

// countRecords counts a log's valid records that lie beyond a position or at or above an offset.
func (l *loader) countRecords(file *logdir.Segment, position, offset int64) (RecordRun, error) {
	from := l.firstLiveOffset()
	if checked := l.check.segmentCheck(file.Path); checked != nil {
		all := checked.BeforeDamage
		all.Add(checked.AfterDamage)
		switch {
		case all.Records == 0 || all.Next <= from || position >= checked.Size && position > 0 && all.Next <= offset:
			return RecordRun{}, nil
		case position == 0 && all.First >= from:
			return all, nil
		case position == checked.ValidBytes && checked.BeforeDamage.Next <= offset && (checked.AfterDamage.Records == 0 || checked.AfterDamage.First >= from):
			return checked.AfterDamage, nil
		}
	}
	counter := &recordCounter{from: from, position: position, offset: offset}
	count := walk.Partitions{
		VisitorChecksEnd: true, NewVisitor: func(*logdir.Partition) walk.Visitor { return counter },
		Segments: func(*logdir.Partition) []*logdir.Segment { return []*logdir.Segment{file} },
	}
	err := count.Run(l.ctx, l.options, []*logdir.Partition{l.partition})
	return counter.RecordRun, err
}

// countAllRecords counts all of the partition's readable records.
func (l *loader) countAllRecords() (total RecordRun, err error) {
	for _, file := range l.partition.Segments {
		more, err := l.countRecords(file, 0, math.MinInt64)
		if err != nil {
			return RecordRun{}, err
		}
		total.Add(more)
	}
	return total, nil
}

// recordCounter counts valid records. It drops findings, which the caller's checks report.
type recordCounter struct {
	walk.NopVisitor
	finding.Discard
	RecordRun
	// Records below the offset from never count. Others count if their batch ends beyond position, or reaches offset.
	from, position, offset int64
}

func (c *recordCounter) Batch(b *walk.Batch) error {
	if b.Usable() && b.LastOffset >= c.from && (b.End() > c.position || b.LastOffset >= c.offset) {
		first := max(b.BaseOffset, c.from)
		c.Add(RecordRun{min(int64(b.Count), b.LastOffset-first+1), first, b.LastOffset + 1})
	}
	return nil
}
