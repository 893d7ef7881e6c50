package output

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kseg/format"
	"kseg/internal/replay/metadata"
	"kseg/internal/row"
	"kseg/internal/stats"
	"kseg/output/table"
)

// Stats prints the answer of the stats command.
type Stats struct {
	*Printer
	// Detailed says that there is one partition, which is described in full.
	Detailed bool
	// Segments lists each partition's segments. In JSON, so does Retention.
	Segments bool
	// These ask what retention would delete, and what the log cleaner would do.
	Retention, Cleaner bool

	// partitionCells has each partition's line for the table that End prints.
	partitionCells               [][]string
	total                        stats.Counts
	segmentCount                 int64
	retentionLines, cleanerLines []overviewLine
	// printedCaveats has every sentence so far on assumed or overridden settings, and pendingCaveats those that End prints.
	printedCaveats map[string]bool
	pendingCaveats []string
	// anyCompacted says that some partition is compacted.
	anyCompacted bool
}

// Partition prints one partition, or keeps its row for End.
func (s *Stats) Partition(p *stats.Partition) error {
	s.anyCompacted = s.anyCompacted || p.Cleaner != nil
	return s.show(func() { s.emitPartition(p) }, func() { s.printPartition(p) })
}

func (s *Stats) printPartition(p *stats.Partition) {
	if s.partitionCells == nil {
		s.total = stats.NoCounts()
	}
	s.total.Add(&p.Counts)
	s.segmentCount += int64(len(p.Segments))
	s.partitionCells = append(s.partitionCells, slices.Concat(
		[]string{partitionName(p.Partition), table.Count(int64(len(p.Segments))), table.NumberOrDash(p.LogStartOffset), table.NumberOrDash(p.LogEndOffset)},
		countCells(&p.Counts)))

	if s.Detailed || s.Segments {
		s.Title(table.FitEnd(p.Partition.Path(), s.Width))
	}
	if s.Detailed {
		s.printPartitionFacts(p)
	}
	if s.Segments {
		if s.Detailed {
			s.Line("")
		}
		s.printSegments(p)
	}
	if s.Detailed || s.Segments {
		s.printPolicyEffects(p)
	} else {
		s.keepForOverview(p)
	}
	// The charts would push the answer about retention or the cleaner off the screen.
	if s.Detailed && !s.Retention && !s.Cleaner {
		s.printCharts(p)
	}
}

// End prints the table of all partitions, with their total.
// state is the metadata log's, if settings came from one.
func (s *Stats) End(state *metadata.State) error {
	s.showBuffered(nil, func() {
		if s.EndFindings(); state != nil {
			s.printIfIncomplete(state)
		}
		s.printAllPartitions()
	})
	if s.Cleaner && !s.anyCompacted {
		s.Notice("none of these partitions is known to be compacted")
	}
	if state != nil {
		return s.showMetadataSource(state)
	}
	return s.Flush()
}

func (s *Stats) printAllPartitions() {
	if s.Detailed || len(s.partitionCells) == 0 {
		return
	}
	if (s.Retention || s.Cleaner) && !s.Segments {
		s.printOverviews()
		return
	}
	s.Section()
	columns := []table.Column{{Title: "PARTITION", Left: true}, {Title: "SEGMENTS", Rank: 2}, {Title: "START", Rank: 1}, {Title: "END"}}
	total := append([]string{"total", table.Count(s.segmentCount), "", ""}, countCells(&s.total)...)
	s.Table(append(columns, countColumns()...), append(s.partitionCells, total))
}

// countColumns are the columns for a stats.Counts, and countCells its cells.
func countColumns() []table.Column {
	return []table.Column{
		{Title: "SIZE"}, {Title: "RECORDS", Rank: 1}, {Title: "TOMBSTONES", Rank: 6},
		{Title: "OLDEST (UTC)", Left: true, Rank: 4}, {Title: "NEWEST (UTC)", Left: true, Rank: 3},
		{Title: "FORMATS", Left: true, Rank: 7}, {Title: "CODECS", Left: true, Rank: 5},
	}
}

func countCells(c *stats.Counts) []string {
	formats, codecs := formatsAndCodecs(c, func(int64) string { return "" })
	return []string{
		table.Size(c.Bytes), table.Count(c.Records), table.Count(c.Tombstones), table.Time(c.MinTimestamp, table.SecondsWidth), table.Time(c.MaxTimestamp, table.SecondsWidth),
		strings.Join(formats, " "), strings.Join(codecs, ", "),
	}
}

// formatsAndCodecs names the formats and codecs in use. suffix gives the text for the number of batches of each.
func formatsAndCodecs(c *stats.Counts, suffix func(batches int64) string) (formats, codecs []string) {
	for magic, batches := range c.BatchesByMagic {
		if batches > 0 {
			formats = append(formats, "v"+strconv.Itoa(magic)+suffix(batches))
		}
	}
	for codec, use := range c.Codecs {
		name := format.Codec(codec).String()
		if format.Codec(codec) != format.None && use.Ratio() > 0 {
			name += fmt.Sprintf(" %.1fx", use.Ratio())
		}
		if use.Batches > 0 {
			codecs = append(codecs, name+suffix(use.Batches))
		}
	}
	return formats, codecs
}

func (s *Stats) printPartitionFacts(p *stats.Partition) {
	offsets := fmt.Sprintf("log start %s, log end %s", table.NumberOrDash(p.LogStartOffset), table.NumberOrDash(p.LogEndOffset))
	if p.HighWatermark >= 0 {
		offsets += ", high watermark " + table.Number(p.HighWatermark)
	}
	times := "no record has a timestamp"
	if p.MaxTimestamp >= 0 {
		times = fmt.Sprintf("%s to %s UTC (%s)", table.Time(p.MinTimestamp, table.SecondsWidth), table.Time(p.MaxTimestamp, table.SecondsWidth), table.Duration(p.MaxTimestamp-p.MinTimestamp))
	}
	formats, codecs := formatsAndCodecs(&p.Counts, func(batches int64) string { return " (" + table.CountOf(batches, "batch") + ")" })
	s.Facts(
		[2]string{"offsets", offsets},
		[2]string{"size", fmt.Sprintf("%s in %s", table.Size(p.Bytes), table.CountOf(int64(len(p.Segments)), "segment"))},
		[2]string{"records", fmt.Sprintf("%s in %s; %s", table.Count(p.Records), table.CountOf(p.Batches, "batch"), table.CountOf(p.Tombstones, "tombstone"))},
		[2]string{"time", times}, [2]string{"formats", strings.Join(formats, ", ")}, [2]string{"codecs", strings.Join(codecs, ", ")})
	if p.Incomplete {
		s.Paragraph("  ", "Only the valid batches are counted; see the findings above.")
	}
}

func (s *Stats) printSegments(p *stats.Partition) {
	columns := append([]table.Column{{Title: "SEGMENT"}, {Title: "LAST", Rank: 2}}, countColumns()...)
	if s.Retention {
		columns = append(columns, table.Column{Title: "RETENTION", Left: true})
	}
	var rows [][]string
	for _, segment := range p.Segments {
		cells := append([]string{table.NumberOrDash(segment.BaseOffset), table.NumberOrDash(segment.LastOffset)}, countCells(&segment.Counts)...)
		if segment.RetentionDecision.Deletable() {
			cells = append(cells, "deleted: "+string(segment.RetentionDecision))
		} else if s.Retention {
			cells = append(cells, string(segment.RetentionDecision))
		}
		rows = append(rows, cells)
	}
	s.Table(columns, rows)
}

func (s *Stats) emitPartition(p *stats.Partition) {
	o := s.newRow("partition").Partition(p.Partition.Topic, p.Partition.Number).StringOrNull("dir", p.Partition.Dir).
		IntOrNull("nodeId", int64(p.Partition.NodeID())).Int("segments", int64(len(p.Segments))).
		IntOrNull("logStartOffset", p.LogStartOffset).IntOrNull("logEndOffset", p.LogEndOffset).IntOrNull("highWatermark", p.HighWatermark)
	s.emit(addCountFields(o, &p.Counts).Bool("compacted", p.Partition.Compacted()).Bool("damaged", p.Incomplete))
	s.emitSettings(p)
	for _, caveat := range s.takeNewCaveats(p) {
		s.Notice(caveat)
	}
	if p.Cleaner != nil {
		s.emitCleaner(p)
	}
	for i := 0; (s.Segments || s.Retention) && i < len(p.Segments); i++ {
		segment := p.Segments[i]
		o := s.newRow("segment").Partition(p.Partition.Topic, p.Partition.Number).StringOrNull("file", segment.Path).
			IntOrNull("nodeId", int64(p.Partition.NodeID())).
			IntOrNull("baseOffset", segment.BaseOffset).IntOrNull("lastOffset", segment.LastOffset)
		o = addCountFields(o, &segment.Counts).IntOrNull("maxTimestampOffset", segment.MaxTimestampOffset).Bool("active", !segment.Closed()).Int("paddingBytes", segment.Padding)
		if s.Retention {
			o = o.Bool("deletable", segment.RetentionDecision.Deletable()).Word("reason", string(segment.RetentionDecision)).
				IntOrNull("retentionTime", segment.Time).Word("datedBy", string(segment.TimeSource))
		}
		s.emit(o)
	}
}

func addCountFields(o row.Object, c *stats.Counts) row.Object {
	o = o.Int("bytes", c.Bytes).Int("batches", c.Batches).Int("records", c.Records).Int("tombstones", c.Tombstones).
		IntOrNull("minTimestamp", c.MinTimestamp).IntOrNull("maxTimestamp", c.MaxTimestamp)
	var formats, codecs, ratios row.Object
	for magic, batches := range c.BatchesByMagic {
		if batches > 0 {
			formats = formats.Int("v"+strconv.Itoa(magic), batches)
		}
	}
	for codec, use := range c.Codecs {
		if name := format.Codec(codec).String(); use.Batches > 0 {
			if codecs = codecs.Int(name, use.Batches); use.Ratio() > 0 {
				ratios = strconv.AppendFloat(ratios.Key(name), use.Ratio(), 'f', 2, 64)
			}
		}
	}
	return o.Nested("formats", formats).Nested("codecs", codecs).Nested("compressionRatios", ratios)
}
