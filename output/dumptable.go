package output

import (
	"encoding/hex"
	"unicode/utf8"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/query"
)

const (
	flagsWidth = len("BAD-CRC")
	// recordIndent sets records off from their batch, when both are shown.
	recordIndent = 2
)

// tableRows renders a dump as a table. Its columns depend on the file alone, so
// that every worker draws the same.
type tableRows struct {
	payloadFormats
	style  style
	indent int

	source                   *query.Source
	batches, records, others []column
	row                      row
	clock                    clock
	text                     []byte
}

func (t *tableRows) use(source *query.Source) {
	if t.source == source {
		return
	}
	t.source = source
	offset, position := digits(source.LargestOffset), 10
	if source.Size >= 0 {
		position = digits(source.Size)
	}
	width, timeWidth := t.style.width, secondsWidth
	if width >= 100 {
		timeWidth = millisWidth
	}
	t.batches = []column{
		{title: "OFFSET", width: offset}, {title: "LAST", width: offset, rank: 4}, {title: "COUNT", rank: 1},
		{title: "POSITION", width: position}, {title: "SIZE", width: min(position, 6)}, {title: "V", rank: 5},
		{title: "CODEC", width: 6, left: true, rank: 3}, {title: "TIME (UTC)", width: timeWidth, left: true, rank: 2},
		{title: "PRODUCER", rank: 6}, {title: "EPOCH", rank: 7}, {title: "SEQUENCE", width: 10, rank: 8},
		{title: "LEADER EPOCH", rank: 9}, {title: "CRC", width: 10, rank: 10}, {title: "FLAGS", width: flagsWidth, left: true},
	}
	fitColumns(t.batches, width)

	t.records = []column{{title: "OFFSET", width: offset}, {title: "TIME (UTC)", width: millisWidth, left: true, rank: 1}}
	if source.Schema != "" {
		t.records[1].width = timeWidth
		t.records = append(t.records, column{title: "RECORD", width: 24, left: true})
	} else {
		const widestKey = 40
		keyWidth := max(8, min((width-offset-millisWidth)/4, widestKey))
		t.records = append(t.records, column{title: "KEY", width: keyWidth, left: true}, column{title: "VALUE", width: 16, left: true})
		if t.keyFormat == None {
			t.records[2].width = 0
		}
	}
	fitColumns(t.records, width-t.indent)
	t.others = entryColumns(source.Kind, offset)
	fitColumns(t.others, width)
}

func (t *tableRows) Batch(dst []byte, source *query.Source, b *decode.Piece) []byte {
	t.use(source)
	r := &t.row
	r.start(dst, t.batches, 0)
	r.int(b.BaseOffset)
	r.int(b.LastOffset)
	r.known(int64(b.Count))
	r.int(b.Position)
	r.int(b.Size)
	r.int(int64(b.Magic))
	r.word(b.Codec().String())
	r.time(&t.clock, b.MaxTimestamp)
	r.known(b.ProducerID)
	r.known(int64(b.ProducerEpoch))
	r.known(int64(b.BaseSequence))
	r.known(int64(b.LeaderEpoch))
	r.int(int64(b.CRC))

	_, hasHorizon := b.DeleteHorizon()
	flags := [...]struct {
		set    bool
		name   string
		colour string
	}{
		{!b.CRCValid, "BAD-CRC", red}, {b.Misplaced, "STRAY", red}, {b.Control(), controlName(b), cyan},
		{b.Transactional() && !b.Control(), "txn", ""}, {b.LogAppendTime(), "append", ""}, {hasHorizon, "horizon", ""},
	}
	first := true
	for _, flag := range flags {
		switch {
		case !flag.set:
		case first:
			r.next(0)
			first = false
			t.mark(flag.colour, flag.name)
		case r.used+1+len(flag.name) < t.style.width:
			t.mark("", " ")
			t.mark(flag.colour, flag.name)
		case r.used < t.style.width:
			return append(r.buffer, cutMark+"\n"...)
		}
	}
	return r.end()
}

// controlName tells a transaction's markers from other control batches.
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

// mark writes kseg's own word into the current cell.
func (t *tableRows) mark(colour, word string) {
	r := &t.row
	if r.used += len(word); t.style.colour && colour != "" {
		r.buffer = append(append(append(r.buffer, colour...), word...), plain...)
		return
	}
	r.buffer = append(r.buffer, word...)
}

func (t *tableRows) Record(dst []byte, source *query.Source, record *query.Record) []byte {
	t.use(source)
	r := &t.row
	r.start(dst, t.records, t.indent)
	r.int(record.Offset)
	r.time(&t.clock, record.Timestamp)
	keyWidth := r.columns[0].width
	if r.next(0); !record.Intact {
		t.mark(red, "BAD-CRC ")
	}
	formatted := t.keyFormat != Auto || t.valueFormat != Auto
	if record.Batch.Control() || (record.Decoded != nil || record.DecodeErr != nil) && !formatted {
		t.summary(record)
		return r.end()
	}

	if t.style.width == unlimitedWidth {
		keyWidth = unlimitedWidth
	}
	t.cell(record.Key, t.keyFormat, keyWidth)
	if len(r.columns) > 0 {
		r.next(0)
	} else {
		t.mark("", "  ")
	}
	room := t.style.width - r.used
	if len(record.Headers) > 0 && room >= 80 {
		room -= room / 4
	}
	t.cell(record.Value, t.valueFormat, room)
	if room = t.style.width - r.used - columnGap; len(record.Headers) > 0 && room > 1 {
		t.mark("", "  ")
		t.text = appendHeaders(t.text[:0], record.Headers, room)
		t.printable(t.text, room)
	}
	return r.end()
}

// summary writes a decoded record, and cuts it between numbers rather than in one.
func (t *tableRows) summary(record *query.Record) {
	r := &t.row
	t.text = appendSummary(t.text[:0], record)
	start := len(r.buffer)
	t.printable(t.text, t.style.width-r.used)
	kept := len(r.buffer) - start - len(cutMark)
	if kept < 0 || string(r.buffer[start+kept:]) != cutMark || len(t.text) > 0 && string(r.buffer[start:]) == string(t.text) {
		return
	}
	for kept > 0 && '0' <= r.buffer[start+kept-1] && r.buffer[start+kept-1] <= '9' {
		kept--
	}
	r.buffer = append(r.buffer[:start+kept], cutMark...)
}

func (t *tableRows) printable(text []byte, room int) {
	var used int
	t.row.buffer, used = appendPrintable(t.row.buffer, text, room)
	t.row.used += used
}

// cell writes a key or a value in at most room columns, unless it is a number.
func (t *tableRows) cell(data []byte, as Format, room int) {
	switch {
	case as == None:
		t.mark(dim, "-")
		return
	case data == nil:
		t.mark(dim, "<null>")
		return
	case len(data) == 0:
		t.mark(dim, "<empty>")
		return
	case as == Int32 || as == Int64:
		room = max(room, len("-9223372036854775808"))
	}
	// No more of it can be shown than this, however it is encoded.
	head := data[:min(int64(len(data)), utf8.UTFMax*(int64(max(room, 0))+2))]
	if as == JSON {
		head = data
	}
	if as != Auto {
		var fits bool
		if t.text, fits = appendAs(t.text[:0], head, as); fits {
			t.printable(t.text, room)
			return
		}
	}
	if !looksLikeText(head, room) {
		t.text = hex.AppendEncode(append(t.text[:0], "0x"...), head)
		head = t.text
	}
	t.printable(head, room)
}

// looksLikeText judges by the part that will be shown.
func looksLikeText(data []byte, room int) bool {
	if data[0] == 0 {
		return false
	}
	end := min(len(data), max(room, 1))
	for limit := end + utf8.UTFMax; end < min(len(data), limit) && !utf8.RuneStart(data[end]); {
		end++
	}
	return utf8.Valid(data[:end])
}

func appendHeaders(dst []byte, headers format.Headers, room int) []byte {
	dst = append(dst, '[')
	for first := true; len(headers) > 0 && len(dst)/utf8.UTFMax <= room; first = false {
		key, value, _ := headers.Next()
		if !first {
			dst = append(dst, ", "...)
		}
		if dst = append(dst, key...); value != nil {
			dst = append(append(dst, '='), value...)
		}
	}
	return append(dst, ']')
}

func entryColumns(kind format.FileKind, offset int) []column {
	switch kind {
	case format.IndexFile:
		return []column{{title: "OFFSET", width: offset}, {title: "POSITION", width: 10}}
	case format.TimeIndexFile:
		return []column{{title: "TIMESTAMP", width: 13}, {title: "TIME (UTC)", width: millisWidth, left: true, rank: 1}, {title: "OFFSET", width: offset}}
	case format.TxnIndexFile:
		return []column{{title: "PRODUCER"}, {title: "FIRST OFFSET", width: offset}, {title: "LAST OFFSET", width: offset}, {title: "LAST STABLE", width: offset}}
	}
	return []column{
		{title: "PRODUCER"}, {title: "EPOCH"}, {title: "COORD", rank: 3}, {title: "SEQUENCE", rank: 1}, {title: "LAST OFFSET", width: offset},
		{title: "DELTA", rank: 4}, {title: "TIME (UTC)", width: secondsWidth, left: true, rank: 2}, {title: "OPEN TXN", width: offset},
	}
}

func (t *tableRows) Entry(dst []byte, source *query.Source, e *query.Entry) []byte {
	t.use(source)
	r := &t.row
	r.start(dst, t.others, 0)
	switch p := &e.Producer; source.Kind {
	case format.IndexFile:
		r.int(e.Offset.Offset)
		r.int(e.Offset.Position)
	case format.TimeIndexFile:
		r.int(e.Time.Timestamp)
		r.time(&t.clock, e.Time.Timestamp)
		r.int(e.Time.Offset)
	case format.TxnIndexFile:
		r.int(e.Abort.ProducerID)
		r.int(e.Abort.FirstOffset)
		r.int(e.Abort.LastOffset)
		r.int(e.Abort.LastStableOffset)
	default:
		r.int(p.ID)
		r.int(int64(p.Epoch))
		r.known(int64(p.CoordinatorEpoch))
		r.known(int64(p.LastSequence))
		r.known(p.LastOffset)
		r.int(int64(p.OffsetDelta))
		r.time(&t.clock, p.Timestamp)
		r.known(p.OpenTransactionStart)
	}
	return r.end()
}
