package output

import (
	"fmt"
	"path/filepath"
	"strings"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/locate"
	"kseg/internal/logdir"
	"kseg/internal/query"
)

// Location prints find's answer for one partition.
func (p *Printer) Location(l *locate.Location) error {
	// Damage that did not hide the target is worth a word, but is not the answer.
	if p.json || l.Reason != locate.Damaged && l.Reason != locate.OverLimit {
		for _, f := range l.Findings[:min(len(l.Findings), repeatsInPartition)] {
			p.Notice(fmt.Sprintf("warning: %s: %s: %s Run kseg verify.", f.File, f.Code, f.Message))
		}
	}
	if p.json {
		return p.emit(locationObject(p.object("location"), l))
	}

	p.section()
	p.line(p.style.paint(bold, fitEnd(partitionName(l.Partition), p.style.width)))
	if l.Reason == "" {
		p.verdict(green, "FOUND", foundSentence(l))
	} else {
		p.verdict(red, "NOT FOUND", notFoundSentence(l))
	}
	p.facts(steps(l)...)
	if l.Segment != nil {
		p.line("")
		p.recordTable(l)
	}
	if l.Reason == locate.Damaged || l.Reason == locate.OverLimit {
		return p.Findings(l.Findings)
	}
	return p.Flush()
}

func partitionName(p *logdir.Partition) string {
	if p.Topic == "" {
		return printable(p.Path())
	}
	return printable(p.Topic) + "-" + number(int64(p.Number))
}

func locationObject(o object, l *locate.Location) object {
	o = o.bool("found", l.Reason == "").text("reason", string(l.Reason)).partition(l.Partition)
	if l.Segment == nil {
		o = o.null("offset").null("timestamp").null("file").null("position").null("batchBaseOffset").null("batchLastOffset").null("batchSize")
	} else {
		o = o.int("offset", l.Record.Offset).int("timestamp", l.Record.Timestamp).text("file", l.Segment.Path).
			int("position", l.Batch.Position).int("batchBaseOffset", l.Batch.BaseOffset).
			int("batchLastOffset", l.Batch.LastOffset).int("batchSize", l.Batch.Size)
	}
	if entry := l.Start.Entry; entry == nil {
		o = o.null("indexEntry")
	} else {
		o = o.nested("indexEntry", object{}.int("offset", entry.Offset).int("position", entry.Position))
	}
	return o.int("scannedBytes", l.ScannedBytes).bool("belowLogStart", l.BelowLogStart)
}

func foundSentence(l *locate.Location) string {
	sentence := fmt.Sprintf("offset %d is in the batch at byte %d.", l.Record.Offset, l.Batch.Position)
	if l.Target.ByTime {
		sentence = fmt.Sprintf("the first record from %s UTC on is offset %d, in the batch at byte %d.",
			timeText(l.Target.Value, millisWidth), l.Record.Offset, l.Batch.Position)
	}
	if l.BelowLogStart {
		sentence += fmt.Sprintf(" It lies below the log start offset, %d, so consumers no longer get it.", l.Partition.LogStart())
	}
	return sentence
}

func notFoundSentence(l *locate.Location) string {
	target := "offset " + number(l.Target.Value)
	if l.Target.ByTime {
		target = timeText(l.Target.Value, millisWidth) + " UTC"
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
	sentence := fmt.Sprintf("%s %s (%s).", target, why, l.Reason)
	if l.Segment != nil {
		sentence += fmt.Sprintf(" The next record is offset %d.", l.Record.Offset)
	}
	return sentence
}

// steps tells how the search went: by name, by index, by scan.
func steps(l *locate.Location) [][2]string {
	segments, start := l.Partition.Segments, l.Start
	if len(segments) == 0 {
		return nil
	}
	segment := fmt.Sprintf("%s, number %d of %d", printable(filepath.Base(segments[l.Searched].Path)), l.Searched+1, len(segments))

	var hints []string
	if entry := start.TimeEntry; entry != nil {
		hints = append(hints, fmt.Sprintf("time %s → offset %d", timeText(entry.Timestamp, millisWidth), entry.Offset))
	}
	switch entry := start.Entry; {
	case entry != nil:
		hints = append(hints, fmt.Sprintf("offset %d → byte %d, of %s", entry.Offset, entry.Position, counted(int64(start.Entries), "entry")))
	case segments[l.Searched].Index == "":
		hints = append(hints, "there is none, so from byte 0")
	default:
		hints = append(hints, "no entry to start from, so from byte 0")
	}
	if start.Distrusted {
		hints = append(hints, "an entry disagreed with the log and was passed over")
	}

	scan := counted(l.ScannedBytes, "byte")
	if l.Segment == nil {
		return [][2]string{{"1 segment", segment}, {"2 index", strings.Join(hints, "; ")}, {"3 scan", scan + ", to the end"}}
	}
	scan += fmt.Sprintf(", to the batch at byte %d (%s, %s)", l.Batch.Position, span("offset", l.Batch.BaseOffset, l.Batch.LastOffset), counted(l.Batch.Size, "byte"))
	return [][2]string{{"1 segment", segment}, {"2 index", strings.Join(hints, "; ")}, {"3 scan", scan}, {"file", printable(l.Segment.Path)}}
}

// locatedRecord decodes the record that a look-up has found.
func locatedRecord(l *locate.Location) (*query.Source, *query.Record) {
	source := &query.Source{
		Partition: l.Partition, Path: l.Segment.Path, Kind: format.LogFile, Base: l.Segment.Offset,
		LargestOffset: l.Record.Offset, Schema: query.SchemaOf(l.Segment),
	}
	record := &query.Record{Record: &l.Record, Batch: &l.Batch, Intact: true}
	record.Decode(new(schema.Decoder), source.Schema)
	return source, record
}

func (p *Printer) recordTable(l *locate.Location) {
	source, record := locatedRecord(l)
	table := &tableRows{payloadFormats: payloadFormats{Auto, Auto}, style: p.style, indent: recordIndent}
	line := table.Record(nil, source, record)
	p.line(p.style.paint(bold, heading(table.records, table.indent)))
	p.line(strings.TrimSuffix(string(line), "\n"))
}
