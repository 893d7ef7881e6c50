package output

import (
	"encoding/hex"
	"slices"
	"strings"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/display"
	"kseg/internal/row"
	"kseg/output/table"
)

const (
	flagsWidth = len("BAD-CRC")
	// recordIndent indents records under their batch, when both are shown.
	recordIndent = 2
)

// tableRenderer renders a dump as a table. Its columns depend on the file alone, so
// that every worker draws the same.
type tableRenderer struct {
	table.Style
	indent    int
	hidesKeys bool
	// windowWidth is the part of the key's column that its window takes.
	windowWidth int
	// showsFirstOffset adds a column for the offset at which a duplicate record first appeared.
	showsFirstOffset bool
	// partitionWidth is not 0 if the rows of several partitions alternate. Each row then starts with partitionText, and
	// largestOffset, the highest in those partitions, sets the width of the offset column.
	partitionWidth int
	largestOffset  int64
	partitionText  string

	// source is the file that the columns were laid out for.
	source                                        *display.Source
	batchColumns, recordColumns, fileEntryColumns []table.Column
	// row is the line that is being written.
	row table.Row
	// spill writes out the start of a line that is too large to hold. It is nil for other lines.
	spill   row.Spill
	scratch []byte
	// prefix is a record's line up to its key, which goes at keyPlace and may take keyWidth.
	prefix   row.Prefix
	keyPlace table.Place
	keyWidth int
}

// setSource lays out the columns for a file, unless it is the same as before.
func (t *tableRenderer) setSource(source *display.Source) {
	if t.source == source {
		return
	}
	t.source = source
	t.prefix.Clear()
	offset, position := table.Digits(source.LargestOffset), 10
	if t.partitionWidth > 0 {
		offset = table.Digits(t.largestOffset)
	}
	if source.Size >= 0 {
		position = table.Digits(source.Size)
	}
	width, timeWidth := t.Width, table.SecondsWidth
	if width >= 100 {
		timeWidth = table.MillisWidth
	}
	t.batchColumns = []table.Column{
		{Title: "OFFSET", Width: offset}, {Title: "LAST", Width: offset, Rank: 4}, {Title: "COUNT", Rank: 1},
		{Title: "POSITION", Width: position}, {Title: "SIZE", Width: min(position, 6)}, {Title: "V", Rank: 5},
		{Title: "CODEC", Width: 6, Left: true, Rank: 3}, {Title: "TIME (UTC)", Width: timeWidth, Left: true, Rank: 2},
		{Title: "PRODUCER", Rank: 6}, {Title: "EPOCH", Rank: 7}, {Title: "SEQUENCE", Width: 10, Rank: 8},
		{Title: "LEADER EPOCH", Rank: 9}, {Title: "CRC", Width: 10, Rank: 10}, {Title: "FLAGS", Width: flagsWidth, Left: true},
	}
	table.FitColumns(t.batchColumns, width)

	t.recordColumns = []table.Column{{Title: "OFFSET", Width: offset}, {Title: "TIME (UTC)", Width: table.MillisWidth, Left: true, Rank: 1}}
	if source.Schema != "" || t.partitionWidth > 0 || t.showsFirstOffset || t.windowWidth > 0 {
		t.recordColumns[1].Width = timeWidth
	}
	if t.showsFirstOffset {
		t.recordColumns = slices.Insert(t.recordColumns, 1, table.Column{Title: "FIRST", Width: offset})
	}
	if t.partitionWidth > 0 {
		nameWidth := min(t.partitionWidth, width/4)
		t.partitionText = table.FitEnd(partitionName(source.Partition), nameWidth)
		t.recordColumns = slices.Insert(t.recordColumns, 0, table.Column{Title: "PARTITION", Width: nameWidth, Left: true})
	}
	if source.Schema != "" {
		t.recordColumns = append(t.recordColumns, table.Column{Title: "RECORD", Width: 24, Left: true})
	} else {
		const widestKey, uncutKey = 40, 13
		keyWidth := max(8, min((width-offset-table.MillisWidth)/4, widestKey))
		if width == table.Unlimited {
			// A longer key moves its value to the right.
			keyWidth = uncutKey
		}
		t.recordColumns = append(t.recordColumns, table.Column{Title: "KEY", Width: keyWidth + t.windowWidth, Left: true}, table.Column{Title: "VALUE", Width: 16, Left: true})
		if t.hidesKeys {
			t.recordColumns[len(t.recordColumns)-2].Width = 0
		}
	}
	table.FitColumns(t.recordColumns, width-t.indent)
	t.fileEntryColumns = entryColumns(source.Kind, offset)
	table.FitColumns(t.fileEntryColumns, width)
}

// Batch appends a batch's line.
func (t *tableRenderer) Batch(dst []byte, source *display.Source, b *decode.Piece) []byte {
	t.setSource(source)
	r := &t.row
	r.Start(dst, t.batchColumns, 0)
	r.Int(b.BaseOffset)
	r.Int(b.LastOffset)
	r.IntOrDash(int64(b.Count))
	r.Int(b.Position)
	r.Int(b.Size)
	r.Int(int64(b.Magic))
	r.Word(b.Codec().String())
	r.Time(b.MaxTimestamp)
	r.IntOrDash(b.ProducerID)
	r.IntOrDash(int64(b.ProducerEpoch))
	r.IntOrDash(int64(b.BaseSequence))
	r.IntOrDash(int64(b.LeaderEpoch))
	r.Int(int64(b.CRC))

	_, hasHorizon := b.DeleteHorizon()
	flags := [...]struct {
		set    bool
		name   string
		colour string
	}{
		{!b.CRCValid, "BAD-CRC", table.Red}, {b.Misplaced, "STRAY", table.Red}, {b.Control(), controlName(b), table.Cyan},
		{b.Transactional() && !b.Control(), "txn", ""}, {b.LogAppendTime(), "append", ""}, {hasHorizon, "horizon", ""},
	}
	first := true
	for _, flag := range flags {
		switch {
		case !flag.set:
		case first:
			r.Next(0)
			first = false
			t.writeLabel(flag.colour, flag.name)
		case r.Used+1+len(flag.name) < t.Width:
			t.writeLabel("", " ")
			t.writeLabel(flag.colour, flag.name)
		case r.Used < t.Width:
			return append(r.Buffer, table.CutMark+"\n"...)
		}
	}
	return r.End()
}

// controlName distinguishes a transaction's markers from other control batches.
func controlName(b *decode.Piece) string {
	if b.Control() {
		if records := b.Records(); records.Next() {
			if kind, err := format.ParseControlType(records.Key); err == nil && kind.Marker() {
				return kind.String()
			}
		}
	}
	return "control"
}

// writePrefix writes a record's cells before its key, and keeps them in prefix if the next record can copy them.
func (t *tableRenderer) writePrefix(dst []byte, record *display.Record) {
	t.setSource(record.Source)
	t.spill = nil
	r := &t.row
	r.Start(dst, t.recordColumns, t.indent)
	if t.partitionWidth > 0 {
		r.Next(0)
		t.writePrintable([]byte(t.partitionText), table.Unlimited)
	}
	r.Int(record.Offset)
	offset := row.Digits{Value: record.Offset, End: len(r.Buffer) - len(dst)}
	if t.showsFirstOffset {
		r.Int(record.FirstOffset)
	}
	showsMillis := r.RemainingColumns()[0].Shows(table.MillisWidth)
	r.Time(record.Timestamp)
	timestamp := row.Digits{Value: record.Timestamp, End: len(r.Buffer) - len(dst)}
	if t.keyWidth = r.RemainingColumns()[0].Width - t.windowWidth; t.Width == table.Unlimited {
		t.keyWidth = table.Unlimited
	}
	if r.Next(0); showsMillis && !t.showsFirstOffset {
		t.prefix.Set(r.Buffer[len(dst):], offset, timestamp)
		t.keyPlace = r.Place
	}
}

// Record appends a record's line.
func (t *tableRenderer) Record(dst []byte, record *display.Record) []byte {
	r := &t.row
	if line, copied := t.prefix.Append(dst, record.Offset, record.Timestamp); copied && t.source == record.Source {
		r.Buffer, r.Place = line, t.keyPlace
	} else {
		t.writePrefix(dst, record)
	}
	if t.spill = record.Spill; !record.Intact {
		t.writeLabel(table.Red, "BAD-CRC ")
	}
	if record.Aborted {
		t.writeLabel(table.Yellow, "ABORTED ")
	}
	if record.Deleted() {
		t.writeLabel(table.Yellow, "DELETED ")
	}
	formatted := record.KeySide.Format != display.Auto || record.ValueSide.Format != display.Auto
	if record.Batch.Control() || record.Source.Schema != "" && (record.Decoded != nil || record.DecodeErr != nil) && !formatted {
		t.writeSummary(record)
		return r.End()
	}

	t.writeKey(record.KeyWithoutWindow(), &record.KeySide, t.keyWidth)
	if record.Window.Size > 0 || record.KeySide.Trailing > 0 {
		t.writeLabel(table.Dim, keySuffixText(record))
	}
	if len(r.RemainingColumns()) > 0 {
		r.Next(0)
	} else {
		t.writeLabel("", "  ")
	}
	room := t.Width - r.Used
	if len(record.Headers) > 0 && room >= 80 {
		room -= room / 4
	}
	t.writeKeyOrValue(record.Value, &record.ValueSide, room)
	if room = t.Width - r.Used - table.ColumnGap; len(record.Headers) > 0 && room > 1 {
		t.writeLabel("", "  ")
		t.writeHeaders(record.Headers, room)
	}
	if record.DecodeErr != nil && record.Source.Schema == "" {
		// The reason gets lines of its own, since it must not be cut.
		indent := strings.Repeat(" ", t.indent+t.recordColumns[0].Width+table.ColumnGap)
		for _, line := range table.Wrap("NOT DECODED: "+table.Printable(record.DecodeErr.Error()), t.Width-len(indent)) {
			r.Buffer = append(r.Buffer, "\n"+indent+t.Paint(table.Red, line)...)
		}
	}
	return r.End()
}

// keySuffixText shows the window, or the other bytes, after a key.
func keySuffixText(r *display.Record) string {
	const mostBytes = 16
	if suffix := r.KeySuffix(); len(suffix) > 0 {
		return "+0x" + table.Fit(hex.EncodeToString(suffix[:min(len(suffix), mostBytes+1)]), 2*mostBytes)
	}
	if r.Window.Size == 0 {
		return ""
	}
	at := func(ms int64) string { return strings.TrimSuffix(table.Time(ms, table.MillisWidth), ".000") }
	if r.Window.End < 0 {
		return "@" + at(r.Window.Start)
	}
	return "@" + at(r.Window.Start) + "+" + table.Duration(r.Window.End-r.Window.Start)
}

// writeSummary writes a decoded record, and cuts it between numbers rather than in one.
func (t *tableRenderer) writeSummary(record *display.Record) {
	r := &t.row
	t.scratch = display.AppendSummary(t.scratch[:0], record)
	start := len(r.Buffer)
	t.writePrintable(t.scratch, t.Width-r.Used)
	kept := len(r.Buffer) - start - len(table.CutMark)
	if kept < 0 || string(r.Buffer[start+kept:]) != table.CutMark || len(t.scratch) > 0 && string(r.Buffer[start:]) == string(t.scratch) {
		return
	}
	for kept > 0 && '0' <= r.Buffer[start+kept-1] && r.Buffer[start+kept-1] <= '9' {
		kept--
	}
	r.Buffer = append(r.Buffer[:start+kept], table.CutMark...)
}

// entryColumns are the columns of an index or a producer snapshot. offset is the width of an offset.
func entryColumns(kind format.FileKind, offset int) []table.Column {
	switch kind {
	case format.IndexFile:
		return []table.Column{{Title: "OFFSET", Width: offset}, {Title: "POSITION", Width: 10}}
	case format.TimeIndexFile:
		return []table.Column{{Title: "TIMESTAMP", Width: 13}, {Title: "TIME (UTC)", Width: table.MillisWidth, Left: true, Rank: 1}, {Title: "OFFSET", Width: offset}}
	case format.TxnIndexFile:
		return []table.Column{{Title: "PRODUCER"}, {Title: "FIRST OFFSET", Width: offset}, {Title: "LAST OFFSET", Width: offset}, {Title: "LAST STABLE", Width: offset}}
	}
	return []table.Column{
		{Title: "PRODUCER"}, {Title: "EPOCH"}, {Title: "COORD", Rank: 3}, {Title: "SEQUENCE", Rank: 1}, {Title: "LAST OFFSET", Width: offset},
		{Title: "DELTA", Rank: 4}, {Title: "TIME (UTC)", Width: table.SecondsWidth, Left: true, Rank: 2}, {Title: "OPEN TXN", Width: offset},
	}
}

// Entry appends the line of an index's or a producer snapshot's entry.
func (t *tableRenderer) Entry(dst []byte, source *display.Source, e *display.Entry) []byte {
	t.setSource(source)
	r := &t.row
	r.Start(dst, t.fileEntryColumns, 0)
	switch p := &e.Producer; source.Kind {
	case format.IndexFile:
		r.Int(e.Offset.Offset)
		r.Int(e.Offset.Position)
	case format.TimeIndexFile:
		r.Int(e.Time.Timestamp)
		r.Time(e.Time.Timestamp)
		r.Int(e.Time.Offset)
	case format.TxnIndexFile:
		r.Int(e.Abort.ProducerID)
		r.Int(e.Abort.FirstOffset)
		r.Int(e.Abort.LastOffset)
		r.Int(e.Abort.LastStableOffset)
	default:
		r.Int(p.ID)
		r.Int(int64(p.Epoch))
		r.IntOrDash(int64(p.CoordinatorEpoch))
		r.IntOrDash(int64(p.LastSequence))
		r.IntOrDash(p.LastOffset)
		r.Int(int64(p.OffsetDelta))
		r.Time(p.Timestamp)
		r.IntOrDash(p.OpenTransactionStart)
	}
	return r.End()
}
