package output

import (
	"fmt"
	"path/filepath"
	"strings"

	"kseg/internal/display"
	"kseg/internal/finding"
	"kseg/internal/locate"
	"kseg/internal/logdir"
	"kseg/internal/row"
	"kseg/output/table"
)

// Location prints find's answer for one partition. withRecord puts the record into its row.
func (p *Printer) Location(search *locate.Search, l *locate.Location, withRecord bool) error {
	if l.OutcomeUnknown {
		defer p.Notice(fmt.Sprintf("warning: %s: offset %d is in a transaction whose outcome is not known; see kseg txn", l.Partition.Path(), l.Record.Offset))
	}
	if l.LikelyLogStart > 0 {
		defer p.Notice(fmt.Sprintf("warning: %s: %s", l.Partition.Dir, logdir.LikelyDeletedMessage(l.LikelyLogStart)))
	}
	return p.show(func() {
		p.warnOfFindings(l.Findings)
		o := addLocationFields(p.newRow("location"), l)
		if withRecord {
			o = p.addRecordField(o, "record", l.Display)
		}
		p.emit(o)
	}, func() {
		if !l.Hidden() {
			p.warnOfFindings(l.Findings)
		}
		if !search.IsSummarised(l) {
			p.printLocation(l)
		}
	})
}

// EndSearch ends find's table with the partitions that lack the target.
func (p *Printer) EndSearch(s *locate.Search) error {
	return p.show(nil, func() {
		if p.EndFindings(); len(s.Lacking) == 0 {
			return
		}
		target := "offset " + table.Number(s.Target.Value)
		if s.Target.ByTime {
			target = "a record from " + table.Time(s.Target.Value, table.MillisWidth) + " UTC on"
		}
		p.Section()
		if searched := table.CountOf(s.Searched, "partition"); s.Found > 0 {
			p.Status(table.Yellow, "FOUND IN SOME", fmt.Sprintf("%s is in %s of %s. Of the others:", target, table.Count(s.Found), searched))
		} else {
			p.Status(table.Red, "NOT FOUND", fmt.Sprintf("%s was found in none of %s:", target, searched))
		}
		for _, why := range []struct {
			locate.Reason
			words string
		}{{locate.AfterEnd, "ending before it"}, {locate.BeforeStart, "starting after it"}, {locate.Gap, "with a gap there"}} {
			if names := s.Lacking[why.Reason]; len(names) > 0 {
				p.Paragraph("  ", fmt.Sprintf("%s %s: %s", table.Count(int64(len(names))), why.words, finding.JoinFirst(names, 2)))
			}
		}
		p.Paragraph("", "For the details of one, give its directory, or --topic and --partition.")
	})
}

// addRecordField writes a record's row, or null, as a field of another.
func (p *Printer) addRecordField(o row.Object, name string, record *display.Record) row.Object {
	if record == nil {
		return o.Null(name)
	}
	spilling := *record
	spilling.Spill = p.encoder.partWriter()
	o = new(display.Rows).Record(o.Key(name), &spilling)
	return o[:len(o)-len("\n")]
}

// warnOfFindings prints the first few findings as warnings on standard error.
func (p *Printer) warnOfFindings(findings []finding.Finding) {
	for _, f := range findings[:min(len(findings), maxShownInPartition)] {
		p.Notice(fmt.Sprintf("warning: %s: %s: %s Run kseg verify.", f.File, f.Code, f.Message))
	}
}

func (p *Printer) printLocation(l *locate.Location) {
	p.Section()
	p.Line(p.Paint(table.Bold, table.FitEnd(partitionName(l.Partition), p.Width)))
	if l.Found() {
		p.Status(table.Green, "FOUND", foundSentence(l))
	} else {
		p.Status(table.Red, "NOT FOUND", notFoundSentence(l))
	}
	p.Facts(searchSteps(l)...)
	if l.Segment != nil {
		p.Line("")
		p.printRecord(l)
	}
	if l.Hidden() {
		p.printFindings(l.Findings)
	}
}

func partitionName(p *logdir.Partition) string {
	if p.Topic == "" {
		return table.Printable(p.Path())
	}
	return table.Printable(p.Topic) + "-" + table.Number(int64(p.Number))
}

func addLocationFields(o row.Object, l *locate.Location) row.Object {
	o = o.Bool("found", l.Found()).StringOrNull("reason", string(l.Reason)).Partition(l.Partition.Topic, l.Partition.Number).IntOrNull("nodeId", int64(l.Partition.NodeID()))
	if l.Segment == nil {
		o = o.Null("offset").Null("timestamp").Null("file").Null("position").Null("batchBaseOffset").Null("batchLastOffset").Null("batchSize")
	} else {
		o = o.Int("offset", l.Record.Offset).Int("timestamp", l.Record.Timestamp).StringOrNull("file", l.Segment.Path).
			Int("position", l.Batch.Position).Int("batchBaseOffset", l.Batch.BaseOffset).
			Int("batchLastOffset", l.Batch.LastOffset).Int("batchSize", l.Batch.Size)
	}
	if entry := l.Start.Entry; entry == nil {
		o = o.Null("indexEntry")
	} else {
		o = o.Nested("indexEntry", row.Object{}.Int("offset", entry.Offset).Int("position", entry.Position))
	}
	if o = o.Int("scannedBytes", l.ScannedBytes).Bool("belowLogStart", l.BelowLogStart()); l.BelowLogStart() {
		o = o.Bool("deleted", true)
	}
	if l.Display != nil && l.Display.Aborted {
		o = o.Bool("aborted", true)
	}
	return o
}

func foundSentence(l *locate.Location) string {
	sentence := fmt.Sprintf("offset %d is in the batch at byte %d.", l.Record.Offset, l.Batch.Position)
	if l.Target.ByTime {
		sentence = fmt.Sprintf("the first record from %s UTC on is offset %d, in the batch at byte %d.",
			table.Time(l.Target.Value, table.MillisWidth), l.Record.Offset, l.Batch.Position)
	}
	if l.Display.Aborted {
		sentence += " Its transaction was aborted, so read_committed consumers do not get it."
	}
	if l.BelowLogStart() {
		sentence += fmt.Sprintf(" It lies below the log start offset, %d, so consumers no longer get it.", l.Partition.LogStart())
	}
	return sentence
}

func notFoundSentence(l *locate.Location) string {
	target := "offset " + table.Number(l.Target.Value)
	if l.Target.ByTime {
		target = table.Time(l.Target.Value, table.MillisWidth) + " UTC"
	}
	var why string
	switch {
	case l.Reason == locate.Gap:
		why = "was removed by compaction, or its segment is missing"
	case l.Reason == locate.BeforeStart:
		why = "lies before the log's start"
	case l.Reason == locate.AfterEnd && l.Target.ByTime:
		why = "is later than every record"
	case l.Reason == locate.AfterEnd:
		why = fmt.Sprintf("lies after the log's end; the next offset to be written is %d", max(0, l.EndOffset))
	case l.Reason == locate.OverLimit:
		why = "falls in a batch that is larger than --max-batch-bytes"
	default:
		why = "falls in a damaged part of the log"
	}
	if reason := fmt.Sprint(l.Reason); !strings.Contains(why, reason) {
		why += " (" + reason + ")"
	}
	sentence := target + " " + why + "."
	if l.Segment != nil {
		sentence += fmt.Sprintf(" The next record is offset %d.", l.Record.Offset)
	}
	return sentence
}

// searchSteps describes the three steps of the search: segment name, index and scan.
func searchSteps(l *locate.Location) [][2]string {
	segments, start := l.Partition.Segments, l.Start
	if len(segments) == 0 {
		return nil
	}
	segment := fmt.Sprintf("%s, number %d of %d", table.Printable(filepath.Base(segments[l.SegmentIndex].Path)), l.SegmentIndex+1, len(segments))

	var hints []string
	if entry := start.TimeEntry; entry != nil {
		hints = append(hints, fmt.Sprintf("time %s → offset %d", table.Time(entry.Timestamp, table.MillisWidth), entry.Offset))
	}
	switch entry := start.Entry; {
	case entry != nil:
		hints = append(hints, fmt.Sprintf("offset %d → byte %d, of %s", entry.Offset, entry.Position, table.CountOf(int64(start.Entries), "entry")))
	case segments[l.SegmentIndex].Index == "":
		hints = append(hints, "there is none, so from byte 0")
	default:
		hints = append(hints, "no entry to start from, so from byte 0")
	}
	if start.IndexMismatch {
		hints = append(hints, "an entry disagreed with the log and was ignored")
	}

	scan := table.CountOf(l.ScannedBytes, "byte")
	if l.Segment == nil {
		return [][2]string{{"1 segment", segment}, {"2 index", strings.Join(hints, "; ")}, {"3 scan", scan + ", to the end"}}
	}
	scan += fmt.Sprintf(", to the batch at byte %d (%s, %s)", l.Batch.Position, table.Span("offset", l.Batch.BaseOffset, l.Batch.LastOffset), table.CountOf(l.Batch.Size, "byte"))
	return [][2]string{{"1 segment", segment}, {"2 index", strings.Join(hints, "; ")}, {"3 scan", scan}, {"file", table.Printable(l.Segment.Path)}}
}

func (p *Printer) printRecord(l *locate.Location) {
	record, rows := *l.Display, &tableRenderer{Style: p.Style, indent: recordIndent}
	rows.setSource(record.Source)
	p.Line(p.Paint(table.Bold, table.Heading(rows.recordColumns, rows.indent)))
	record.Spill = p.writeAndReset
	p.writeAndReset(rows.Record(nil, &record))
}
