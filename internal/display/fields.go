package display

import (
	"strings"

	"kseg/format"
	"kseg/internal/row"
)

// Fields is a record's row as a row.Fields. Every worker has its own.
type Fields struct {
	record *Record
	// others is the row without its key, value and headers, once a field of it has been asked for.
	others    row.Line
	hasOthers bool
	// withoutPayload is the copy of record that others is rendered from, and withoutHeaders is the raw record in it.
	withoutPayload Record
	withoutHeaders format.Record
	rows           Rows
	// line is the JSON text behind others, and headers that of the record's headers.
	line, headers []byte
	// numberBuffers hold the key and the value where they are shown as integers.
	numberBuffers [2][]byte
}

// Reset makes f the fields of r.
func (f *Fields) Reset(r *Record) *Fields {
	f.record, f.hasOthers = r, false
	return f
}

// Field gives a field of the row.
func (f *Fields) Field(name string) row.Cell {
	switch r := f.record; name {
	case KeyFields.data:
		return r.KeySide.cell(r.KeyWithoutWindow(), &f.numberBuffers[0])
	case ValueFields.data:
		return r.ValueSide.cell(r.Value, &f.numberBuffers[1])
	case headersName:
		if len(r.Headers) > largeRecordSize && !r.Batch.Control() {
			return row.Cell{Large: headerList(r.Headers)}
		} else if !r.Batch.Control() {
			f.headers = headerList(r.Headers).Append(f.headers[:0], nil)
			return row.Cell{Bytes: f.headers}
		}
	case KeyFields.encoding:
		return r.KeySide.encodingCell(f.Field(KeyFields.data))
	case ValueFields.encoding:
		return r.ValueSide.encodingCell(f.Field(ValueFields.data))
	}
	return f.otherFields().Field(name)
}

// Names lists the row's fields.
func (f *Fields) Names() []string {
	names := f.otherFields().Names()
	for _, name := range [...]string{KeyFields.data, KeyFields.encoding, ValueFields.data, ValueFields.encoding} {
		if f.Field(name).Bytes != nil {
			names = append(names, name)
		}
	}
	return names
}

func (f *Fields) otherFields() *row.Line {
	if !f.hasOthers {
		withoutPayload := &f.withoutPayload
		*withoutPayload, f.withoutHeaders = *f.record, *f.record.Record
		withoutPayload.Record, f.withoutHeaders.Headers = &f.withoutHeaders, nil
		withoutPayload.KeySide.Format, withoutPayload.ValueSide.Format, withoutPayload.Spill = None, None, nil
		f.line, f.hasOthers = f.rows.Record(f.line[:0], withoutPayload), true
		f.others.Read(f.line)
	}
	return &f.others
}

const headersName = "headers"

var null, quotedHex, quotedBase64 = []byte("null"), []byte(`"hex"`), []byte(`"base64"`)

// cell is the row's key or value field for the bytes data. scratch holds the digits of an integer.
func (s *Side) cell(data []byte, scratch *[]byte) row.Cell {
	switch json := s.JSON(); {
	case s.Format == None:
		return row.Cell{}
	case json != nil:
		return row.Cell{Bytes: json, FromSchema: true}
	case data == nil:
		return row.Cell{Bytes: null}
	case s.Format == Int32 || s.Format == Int64:
		if number, fits := AppendAs((*scratch)[:0], data, s.Format); fits {
			*scratch = number
			return row.Cell{Bytes: number}
		}
	}
	if s.Format == Hex || s.Format == Base64 {
		return row.Cell{Bytes: data, IsText: true, Encode: s.Format.Encoder()}
	}
	return row.Cell{Bytes: data, IsText: true, Unchecked: true}
}

// encodingCell is the keyEncoding or valueEncoding field for data. It is absent unless data is shown as hex or base64.
func (s *Side) encodingCell(data row.Cell) row.Cell {
	switch {
	case data.Checked().Encode == nil:
		return row.Cell{}
	case s.Format == Hex:
		return row.Cell{Bytes: quotedHex}
	}
	return row.Cell{Bytes: quotedBase64}
}

// RowFields lists CSV's default columns for a type of dump's rows, and all the fields that it may have.
func RowFields(rowType string) (csvColumns, all []string) {
	const common = "topic partition offset timestamp "
	lists, known := map[string][2]string{
		"record": {common + "key value keyEncoding valueEncoding",
			"segment position producerId keySize valueSize headers keySchemaId valueSchemaId trailingBytes keySuffix windowStart windowEnd firstOffset decodeError aborted deleted masked crcValid"},
		"control": {common + "producerId controlType data", "segment position key value keyEncoding valueEncoding decodeError crcValid"},
		"batch": {"file position size magic baseOffset lastOffset count codec crc crcValid timestampType baseTimestamp maxTimestamp " +
			"producerId producerEpoch baseSequence lastSequence partitionLeaderEpoch transactional control deleteHorizon"},
		"index":     {"file offset position"},
		"timeindex": {"file timestamp offset"},
		"txnindex":  {"file producerId firstOffset lastOffset lastStableOffset"},
		"snapshot":  {"file producerId producerEpoch coordinatorEpoch lastSequence lastOffset offsetDelta timestamp openTransactionStart", "crcValid"},
	}[rowType]
	if !known {
		return nil, nil
	}
	return strings.Fields(lists[0]), strings.Fields("type nodeId " + lists[0] + " " + lists[1])
}
