package display

import (
	"kseg/decode"
	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/row"
)

// Rows makes the rows of batches, records and index entries. Every worker has its own.
type Rows struct {
	// The JSON text that is cached. fileFields and segmentFields say where source is, in the rows of batches and
	// entries and in those of records. prefix is the start of a record's row, for the batch that batch describes.
	source                    *Source
	fileFields, segmentFields []byte
	batch                     batchFields
	prefix                    row.Prefix
}

// batchFields is what a record's row takes from its batch.
type batchFields struct {
	position, producerID int64
	control              bool
}

func (w *Rows) setSource(source *Source) {
	if w.source != source {
		w.source = source
		w.prefix.Clear()
		w.fileFields = row.Object(w.fileFields[:0]).StringOrNull("file", source.Path).IntOrNull("nodeId", int64(source.Partition.NodeID()))
		base := source.Base
		if source.Kind == format.KRaftSnapshotFile {
			base = 0
		}
		w.segmentFields = row.Object(w.segmentFields[:0]).Partition(source.Partition.Topic, source.Partition.Number).IntOrNull("segment", base).
			IntOrNull("nodeId", int64(source.Partition.NodeID()))
	}
}

// Batch appends a batch's row.
func (w *Rows) Batch(dst []byte, source *Source, b *decode.Piece) []byte {
	w.setSource(source)
	o := append(row.New(dst, "batch"), w.fileFields...).Int("position", b.Position).Int("size", b.Size).Int("magic", int64(b.Magic))
	if b.Wrapper() && b.Count < 0 {
		o = o.Null("baseOffset").Int("lastOffset", b.LastOffset).Null("count")
	} else {
		o = o.Int("baseOffset", b.BaseOffset).Int("lastOffset", b.LastOffset).Int("count", int64(b.Count))
	}
	o = o.Word("codec", b.Codec().String()).Int("crc", int64(b.CRC)).Bool("crcValid", b.CRCValid).
		Word("timestampType", b.TimestampType()).Int("baseTimestamp", b.BaseTimestamp).Int("maxTimestamp", b.MaxTimestamp).
		Int("producerId", b.ProducerID).Int("producerEpoch", int64(b.ProducerEpoch)).
		Int("baseSequence", int64(b.BaseSequence)).Int("lastSequence", int64(b.LastSequence())).
		Int("partitionLeaderEpoch", int64(b.LeaderEpoch)).Bool("transactional", b.Transactional()).Bool("control", b.Control())
	if horizon, set := b.DeleteHorizon(); set {
		return o.Int("deleteHorizon", horizon).End()
	}
	return o.Null("deleteHorizon").End()
}

// Record appends a record's row.
func (w *Rows) Record(dst []byte, r *Record) []byte {
	batch := batchFields{r.Batch.Position, r.Batch.ProducerID, r.Batch.Control()}
	var o row.Object
	var copied bool
	if w.source == r.Source && w.batch == batch {
		o, copied = w.prefix.Append(dst, r.Offset, r.Timestamp)
	}
	if !copied {
		w.batch = batch
		o = w.appendNewPrefix(dst, r)
	}
	if batch.control {
		o = appendControlFields(o, r)
	} else {
		o = appendRecordFields(o, r)
	}
	if r.DecodeErr != nil {
		o = o.StringOrNull("decodeError", r.DecodeErr.Error())
	}
	if r.Duplicate {
		o = o.Int("firstOffset", r.FirstOffset)
	}
	if r.Aborted {
		o = o.Bool("aborted", true)
	}
	if r.Deleted() {
		o = o.Bool("deleted", true)
	}
	if r.Masked {
		o = o.Bool("masked", true)
	}
	if !r.Intact {
		o = o.Bool("crcValid", false)
	}
	return o.End()
}

// appendNewPrefix appends the fields that every record has, and caches them in w.prefix.
func (w *Rows) appendNewPrefix(dst []byte, r *Record) row.Object {
	w.setSource(r.Source)
	kind := "record"
	if w.batch.control {
		kind = "control"
	}
	o := append(row.New(dst, kind), w.segmentFields...).Int("position", w.batch.position).Int("offset", r.Offset)
	offset := row.Digits{Value: r.Offset, End: len(o) - len(dst)}
	o = o.Int("timestamp", r.Timestamp)
	timestamp := row.Digits{Value: r.Timestamp, End: len(o) - len(dst)}
	o = o.Int("producerId", w.batch.producerID)
	w.prefix.Set(o[len(dst):], offset, timestamp)
	return o
}

func appendRecordFields(o row.Object, r *Record) row.Object {
	o = row.AppendInt(append(o, `,"keySize":`...), SizeOf(r.Key))
	o = row.AppendInt(append(o, `,"valueSize":`...), SizeOf(r.Value))
	if plain, fits := appendPlainFields(o, r); fits {
		return plain
	}
	o = r.ValueSide.appendFields(r.AppendKeyFields(o, KeyFields), ValueFields, r.Value, r.Spill)
	if trailing := r.Trailing(); trailing > 0 {
		o = o.Int("trailingBytes", int64(trailing))
	}
	return headerList(r.Headers).Append(o.Key(headersName), r.Spill)
}

// AppendKeyFields writes the key, and what follows it.
func (r *Record) AppendKeyFields(o row.Object, names *FieldNames) row.Object {
	o = r.KeySide.appendFields(o, names, r.KeyWithoutWindow(), r.Spill)
	if suffix := r.KeySuffix(); len(suffix) > 0 {
		return append(r.Spill.Bytes(append(o.Key("keySuffix"), '"'), suffix, Hex.Encoder()), '"')
	}
	if r.Window.Size > 0 {
		if o = o.Int("windowStart", r.Window.Start); r.Window.End >= 0 {
			o = o.Int("windowEnd", r.Window.End)
		}
	}
	return o
}

// appendPlainFields is the fast path for most records: text or null, not decoded, with no header.
func appendPlainFields(o row.Object, r *Record) (_ row.Object, fits bool) {
	if len(r.Headers) > 0 || r.Value == nil || r.Spill != nil || r.Window.Size > 0 || !r.KeySide.isPlain() || !r.ValueSide.isPlain() {
		return nil, false
	}
	if r.Key == nil {
		o = append(o, `,"key":null`...)
	} else if o, fits = row.AppendQuoted(append(o, `,"key":`...), r.Key); !fits {
		return nil, false
	}
	o, fits = row.AppendQuoted(append(o, `,"value":`...), r.Value)
	return append(o, `,"headers":[]`...), fits
}

func (s *Side) isPlain() bool {
	return s.Format == Auto && s.json == nil && s.message == nil && !s.HasSchemaID
}

// appendFields appends the key or the value, with its encoding and schema id if it has them.
func (s *Side) appendFields(o row.Object, names *FieldNames, data []byte, spill row.Spill) row.Object {
	if json := s.JSON(); json != nil && s.Format != None {
		o = spill.Text(o.Key(names.data), json, row.Verbatim)
	} else {
		o = AppendPayload(o, names, data, s.Format, spill)
	}
	if s.HasSchemaID {
		return o.Int(names.schemaID, s.SchemaID)
	}
	return o
}

func appendControlFields(o row.Object, r *Record) row.Object {
	o = o.Word("controlType", r.ControlType.String())
	if r.Control == nil {
		return AppendPayload(AppendPayload(o.Null("data"), KeyFields, r.Key, Base64, r.Spill), ValueFields, r.Value, Base64, r.Spill)
	}
	return AppendValueJSON(o.Key("data"), &r.Control.Data)
}

// SizeOf is the size of a key or value, or -1 for null.
func SizeOf(data []byte) int64 {
	if data == nil {
		return -1
	}
	return int64(len(data))
}

// AppendMessageJSON appends an internal record's key or value as JSON.
func AppendMessageJSON(dst []byte, m *schema.Message, versioned bool) []byte {
	o := row.New(dst, m.Type)
	if versioned {
		o = o.Int("version", int64(m.Version))
	}
	return append(AppendValueJSON(o.Key("data"), &m.Data), '}')
}

// Entry appends an entry's row.
func (w *Rows) Entry(dst []byte, source *Source, e *Entry) []byte {
	w.setSource(source)
	o := append(row.New(dst, source.Kind.Extension()[1:]), w.fileFields...)
	switch p := &e.Producer; source.Kind {
	case format.IndexFile:
		o = o.Int("offset", e.Offset.Offset).Int("position", e.Offset.Position)
	case format.TimeIndexFile:
		o = o.Int("timestamp", e.Time.Timestamp).Int("offset", e.Time.Offset)
	case format.TxnIndexFile:
		o = o.Int("producerId", e.Abort.ProducerID).Int("firstOffset", e.Abort.FirstOffset).
			Int("lastOffset", e.Abort.LastOffset).Int("lastStableOffset", e.Abort.LastStableOffset)
	default:
		o = o.Int("producerId", p.ID).Int("producerEpoch", int64(p.Epoch)).Int("coordinatorEpoch", int64(p.CoordinatorEpoch)).
			Int("lastSequence", int64(p.LastSequence)).Int("lastOffset", p.LastOffset).Int("offsetDelta", int64(p.OffsetDelta)).
			Int("timestamp", p.Timestamp).Int("openTransactionStart", p.OpenTransactionStart)
	}
	if e.Corrupt {
		o = o.Bool("crcValid", false)
	}
	return o.End()
}
