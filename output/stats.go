package output

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kseg/format"
	"kseg/internal/stats"
)

// Stats prints the answer of the stats command.
type Stats struct {
	*Printer
	// Detailed says that there is one partition, which gets its charts.
	Detailed bool
	Segments bool
	// Policy is nil unless retention was asked about.
	Policy *stats.Policy

	rows     [][]string
	total    stats.Counts
	segments int64
}

// Partition prints one partition, or keeps its row for End.
func (s *Stats) Partition(p *stats.Partition) error {
	if s.json {
		return s.partitionJSON(p)
	}
	if s.rows == nil {
		s.total = stats.NoCounts()
	}
	s.total.Add(&p.Counts)
	s.segments += int64(len(p.Segments))
	s.rows = append(s.rows, slices.Concat(
		[]string{partitionName(p.Partition), count(int64(len(p.Segments))), knownNumber(p.LogStartOffset), knownNumber(p.LogEndOffset)},
		countCells(&p.Counts)))

	if s.Detailed || s.Segments {
		s.title(fitEnd(p.Partition.Path(), s.style.width))
	}
	if s.Detailed {
		s.overview(p)
	}
	if s.Segments {
		if s.Detailed {
			s.line("")
		}
		s.segmentTable(p)
	}
	if s.Policy != nil {
		s.retention(p)
	}
	if s.Detailed {
		s.charts(p)
	}
	return s.Flush()
}

// End prints the table of all partitions, with their total.
func (s *Stats) End() error {
	s.EndFindings()
	if s.json || s.Detailed || len(s.rows) == 0 {
		return s.Flush()
	}
	s.section()
	columns := []column{{title: "PARTITION", left: true}, {title: "SEGMENTS", rank: 2}, {title: "START", rank: 1}, {title: "END"}}
	total := append([]string{"total", count(s.segments), "", ""}, countCells(&s.total)...)
	s.report(append(columns, countColumns()...), append(s.rows, total))
	return s.Flush()
}

func countColumns() []column {
	return []column{
		{title: "SIZE"}, {title: "RECORDS", rank: 1}, {title: "TOMBSTONES", rank: 6},
		{title: "OLDEST (UTC)", left: true, rank: 4}, {title: "NEWEST (UTC)", left: true, rank: 3},
		{title: "FORMATS", left: true, rank: 7}, {title: "CODECS", left: true, rank: 5},
	}
}

func countCells(c *stats.Counts) []string {
	var formats, codecs []string
	for magic, batches := range c.Formats {
		if batches > 0 {
			formats = append(formats, "v"+strconv.Itoa(magic))
		}
	}
	for codec, use := range c.Codecs {
		if use.Batches > 0 {
			codecs = append(codecs, format.Codec(codec).String()+ratioText(format.Codec(codec), use))
		}
	}
	return []string{
		size(c.Bytes), count(c.Records), count(c.Tombstones), timeText(c.MinTimestamp, secondsWidth), timeText(c.MaxTimestamp, secondsWidth),
		strings.Join(formats, " "), strings.Join(codecs, ", "),
	}
}

func ratioText(codec format.Codec, use stats.CodecUse) string {
	if codec == format.None || use.Ratio() == 0 {
		return ""
	}
	return fmt.Sprintf(" %.1fx", use.Ratio())
}

func (s *Stats) overview(p *stats.Partition) {
	offsets := fmt.Sprintf("log start %s, log end %s", knownNumber(p.LogStartOffset), knownNumber(p.LogEndOffset))
	if p.HighWatermark >= 0 {
		offsets += ", high watermark " + number(p.HighWatermark)
	}
	times := "no record has a timestamp"
	if p.MaxTimestamp >= 0 {
		times = fmt.Sprintf("%s to %s UTC (%s)", timeText(p.MinTimestamp, secondsWidth), timeText(p.MaxTimestamp, secondsWidth), duration(p.MaxTimestamp-p.MinTimestamp))
	}
	var formats, codecs []string
	for magic, batches := range p.Formats {
		if batches > 0 {
			formats = append(formats, fmt.Sprintf("v%d (%s)", magic, counted(batches, "batch")))
		}
	}
	for codec, use := range p.Codecs {
		if use.Batches > 0 {
			codecs = append(codecs, fmt.Sprintf("%s%s (%s)", format.Codec(codec), ratioText(format.Codec(codec), use), counted(use.Batches, "batch")))
		}
	}
	s.facts(
		[2]string{"offsets", offsets},
		[2]string{"size", fmt.Sprintf("%s in %s", size(p.Bytes), counted(int64(len(p.Segments)), "segment"))},
		[2]string{"records", fmt.Sprintf("%s in %s; %s", count(p.Records), counted(p.Batches, "batch"), counted(p.Tombstones, "tombstone"))},
		[2]string{"time", times}, [2]string{"formats", strings.Join(formats, ", ")}, [2]string{"codecs", strings.Join(codecs, ", ")})
	if p.Doubtful {
		s.paragraph("  ", "Only the sound batches are counted; see the findings above.")
	}
}

func (s *Stats) segmentTable(p *stats.Partition) {
	columns := append([]column{{title: "SEGMENT"}, {title: "LAST", rank: 2}}, countColumns()...)
	if s.Policy != nil {
		columns = append(columns, column{title: "RETENTION", left: true})
	}
	var rows [][]string
	for _, segment := range p.Segments {
		cells := append([]string{knownNumber(segment.BaseOffset), knownNumber(segment.LastOffset)}, countCells(&segment.Counts)...)
		if segment.Verdict.Deletable() {
			cells = append(cells, "goes: "+string(segment.Verdict))
		} else if s.Policy != nil {
			cells = append(cells, string(segment.Verdict))
		}
		rows = append(rows, cells)
	}
	s.report(columns, rows)
}

func (s *Stats) retention(p *stats.Partition) {
	var going, goingBytes int64
	for _, segment := range p.Segments {
		if segment.Verdict.Deletable() {
			going, goingBytes = going+1, goingBytes+segment.Bytes
		}
	}
	s.line("")
	text := fmt.Sprintf("The broker would delete %s of %d (%s).", counted(going, "segment"), len(p.Segments), size(goingBytes))
	if first, heldBack := p.FirstKept(); first != nil {
		text += fmt.Sprintf(" It stops at %s: %s.", filepath.Base(first.Path), s.whyKept(p, first))
		heldBytes := int64(0)
		for _, segment := range heldBack {
			heldBytes += segment.Bytes
		}
		if len(heldBack) > 0 {
			text += fmt.Sprintf(" That holds back %s (%s) that would go otherwise.", counted(int64(len(heldBack)), "later segment"), size(heldBytes))
		}
	}
	s.paragraph("", text)
	if p.Partition.Compacted() {
		s.paragraph("", compactionCaveat)
	}
}

const compactionCaveat = "The log cleaner has worked on this partition. With cleanup.policy=compact alone, neither " +
	"limit applies; the policy is not on this disk, so check the topic's configuration."

func (s *Stats) whyKept(p *stats.Partition, segment *stats.Segment) string {
	age := s.Policy.Now - segment.RetentionTime()
	when := timeText(segment.RetentionTime(), secondsWidth)
	switch {
	case segment.Verdict == stats.EmptyActive:
		return "it is the active segment, and empty"
	case segment.Verdict == stats.HighWatermark:
		return fmt.Sprintf("it reaches past the checkpointed high watermark, %d", p.HighWatermark)
	case s.Policy.Millis < 0 && s.Policy.Bytes < 0:
		return "no limit was given"
	case s.Policy.Millis < 0:
		return "without it the log would be smaller than " + size(s.Policy.Bytes)
	case segment.MaxTimestamp < 0:
		return fmt.Sprintf("its records have no timestamps, and the file was modified at %s UTC", when)
	case age < 0:
		return fmt.Sprintf("offset %d has a timestamp in the future, %s UTC, %s from now", segment.MaxTimestampOffset, when, duration(-age))
	}
	return fmt.Sprintf("its newest record, offset %d, is only %s old", segment.MaxTimestampOffset, duration(age))
}

func (s *Stats) partitionJSON(p *stats.Partition) error {
	o := s.object("partition").partition(p.Partition).text("dir", p.Partition.Dir).int("segments", int64(len(p.Segments))).
		known("logStartOffset", p.LogStartOffset).known("logEndOffset", p.LogEndOffset).known("highWatermark", p.HighWatermark)
	err := s.emit(countFields(o, &p.Counts).bool("compacted", p.Partition.Compacted()).bool("damaged", p.Doubtful))
	if s.Policy != nil && p.Partition.Compacted() {
		s.Notice(p.Partition.Path() + ": " + compactionCaveat)
	}
	for i := 0; s.Segments && i < len(p.Segments); i++ {
		segment := p.Segments[i]
		o := s.object("segment").partition(p.Partition).text("file", segment.Path).
			known("baseOffset", segment.BaseOffset).known("lastOffset", segment.LastOffset)
		o = countFields(o, &segment.Counts).known("maxTimestampOffset", segment.MaxTimestampOffset).bool("active", !segment.Closed())
		if s.Policy != nil {
			o = o.bool("deletable", segment.Verdict.Deletable()).word("reason", string(segment.Verdict))
		}
		err = s.emit(o)
	}
	return err
}

func countFields(o object, c *stats.Counts) object {
	o = o.int("bytes", c.Bytes).int("batches", c.Batches).int("records", c.Records).int("tombstones", c.Tombstones).
		known("minTimestamp", c.MinTimestamp).known("maxTimestamp", c.MaxTimestamp)
	var formats, codecs, ratios object
	for magic, batches := range c.Formats {
		if batches > 0 {
			formats = formats.int("v"+strconv.Itoa(magic), batches)
		}
	}
	for codec, use := range c.Codecs {
		if name := format.Codec(codec).String(); use.Batches > 0 {
			if codecs = codecs.int(name, use.Batches); use.Ratio() > 0 {
				ratios = strconv.AppendFloat(ratios.key(name), use.Ratio(), 'f', 2, 64)
			}
		}
	}
	return o.nested("formats", formats).nested("codecs", codecs).nested("compressionRatios", ratios)
}
