package output

import (
	"kseg/decode"
	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/query"
)

// payloadFormats is the part of a query.Renderer that tables and JSON share.
type payloadFormats struct{ keyFormat, valueFormat Format }

func (t payloadFormats) KeyText(dst []byte, r *query.Record) ([]byte, bool) {
	if t.showsDecodedKey(r) {
		return appendMessage(dst, &r.Decoded.Key, false), true
	}
	return appendAs(dst, r.Key, t.keyFormat)
}

func (t payloadFormats) ValueText(dst []byte, r *query.Record) ([]byte, bool) {
	if r.Decoded != nil && r.Decoded.Value.Type != "" && (t.valueFormat == Auto || t.valueFormat == None) {
		return appendMessage(dst, &r.Decoded.Value, true), true
	}
	return appendAs(dst, r.Value, t.valueFormat)
}

func (t payloadFormats) showsDecodedKey(r *query.Record) bool {
	return r.Decoded != nil && r.Decoded.Key.Type != "" && (t.keyFormat == Auto || t.keyFormat == None)
}

// jsonRows renders a dump as JSON Lines.
type jsonRows struct {
	payloadFormats
	// These parts of a row are made once a file, and once a batch.
	source          *query.Source
	file, place     []byte
	position, owner int64
	head, producer  []byte
}

func (j *jsonRows) use(source *query.Source) {
	if j.source != source {
		j.source, j.position = source, -1
		j.file = object(j.file[:0]).text("file", source.Path)
		base := source.Base
		if source.Kind == format.KRaftSnapshotFile {
			base = 0
		}
		j.place = object(j.place[:0]).partition(source.Partition).known("segment", base)
	}
}

func (j *jsonRows) Batch(dst []byte, source *query.Source, b *decode.Piece) []byte {
	j.use(source)
	o := append(newObject(dst, "batch"), j.file...).int("position", b.Position).int("size", b.Size).int("magic", int64(b.Magic))
	if b.Wrapper() && b.Count < 0 {
		o = o.null("baseOffset").int("lastOffset", b.LastOffset).null("count")
	} else {
		o = o.int("baseOffset", b.BaseOffset).int("lastOffset", b.LastOffset).int("count", int64(b.Count))
	}
	o = o.word("codec", b.Codec().String()).int("crc", int64(b.CRC)).bool("crcValid", b.CRCValid).
		word("timestampType", b.TimestampType()).int("baseTimestamp", b.BaseTimestamp).int("maxTimestamp", b.MaxTimestamp).
		int("producerId", b.ProducerID).int("producerEpoch", int64(b.ProducerEpoch)).
		int("baseSequence", int64(b.BaseSequence)).int("lastSequence", int64(b.LastSequence())).
		int("partitionLeaderEpoch", int64(b.LeaderEpoch)).bool("transactional", b.Transactional()).bool("control", b.Control())
	if horizon, set := b.DeleteHorizon(); set {
		return o.int("deleteHorizon", horizon).end()
	}
	return o.null("deleteHorizon").end()
}

func (j *jsonRows) Record(dst []byte, source *query.Source, r *query.Record) []byte {
	j.use(source)
	b := r.Batch
	if j.position != b.Position {
		kind := "record"
		if j.position = b.Position; b.Control() {
			kind = "control"
		}
		j.head = append(newObject(j.head[:0], kind), j.place...).int("position", b.Position).key("offset")
	}
	if j.producer == nil || j.owner != b.ProducerID {
		j.owner, j.producer = b.ProducerID, object(j.producer[:0]).int("producerId", b.ProducerID)
	}
	o := append(object(appendInt(append(dst, j.head...), r.Offset)).int("timestamp", r.Timestamp), j.producer...)
	if b.Control() {
		o = controlFields(o, r)
	} else {
		o = j.recordFields(o, r)
	}
	if r.DecodeErr != nil {
		o = o.text("decodeError", r.DecodeErr.Error())
	}
	if !r.Intact {
		o = o.bool("crcValid", false)
	}
	return o.end()
}

func (t payloadFormats) recordFields(o object, r *query.Record) object {
	o = o.int("keySize", sizeOf(r.Key)).int("valueSize", sizeOf(r.Value))
	if t.keyFormat == Auto && t.showsDecodedKey(r) {
		o = appendMessage(o.key("key"), &r.Decoded.Key, false)
	} else {
		o = o.payload(keyNames, r.Key, t.keyFormat)
	}
	if r.Decoded != nil && r.Decoded.Value.Type != "" && t.valueFormat == Auto {
		o = appendMessage(o.key("value"), &r.Decoded.Value, true)
	} else {
		o = o.payload(valueNames, r.Value, t.valueFormat)
	}
	o = append(o, `,"headers":[`...)
	for headers, first := r.Headers, true; len(headers) > 0; first = false {
		key, value, _ := headers.Next()
		if !first {
			o = append(o, ',')
		}
		o = append(append(o, `{"key":`...).payloadValue(keyNames, key, Auto).payload(valueNames, value, Auto), '}')
	}
	return append(o, ']')
}

func controlFields(o object, r *query.Record) object {
	o = o.word("controlType", r.ControlType.String())
	if r.Control == nil {
		return o.null("data").payload(keyNames, r.Key, Base64).payload(valueNames, r.Value, Base64)
	}
	return appendValue(o.key("data"), &r.Control.Data)
}

func sizeOf(data []byte) int64 {
	if data == nil {
		return -1
	}
	return int64(len(data))
}

func appendMessage(dst []byte, m *schema.Message, versioned bool) []byte {
	o := newObject(dst, m.Type)
	if versioned {
		o = o.int("version", int64(m.Version))
	}
	return append(appendValue(o.key("data"), &m.Data), '}')
}

func (j *jsonRows) Entry(dst []byte, source *query.Source, e *query.Entry) []byte {
	j.use(source)
	o := append(newObject(dst, source.Kind.Extension()[1:]), j.file...)
	switch p := &e.Producer; source.Kind {
	case format.IndexFile:
		o = o.int("offset", e.Offset.Offset).int("position", e.Offset.Position)
	case format.TimeIndexFile:
		o = o.int("timestamp", e.Time.Timestamp).int("offset", e.Time.Offset)
	case format.TxnIndexFile:
		o = o.int("producerId", e.Abort.ProducerID).int("firstOffset", e.Abort.FirstOffset).
			int("lastOffset", e.Abort.LastOffset).int("lastStableOffset", e.Abort.LastStableOffset)
	default:
		o = o.int("producerId", p.ID).int("producerEpoch", int64(p.Epoch)).int("coordinatorEpoch", int64(p.CoordinatorEpoch)).
			int("lastSequence", int64(p.LastSequence)).int("lastOffset", p.LastOffset).int("offsetDelta", int64(p.OffsetDelta)).
			int("timestamp", p.Timestamp).int("openTransactionStart", p.OpenTransactionStart)
	}
	if e.Suspect {
		o = o.bool("crcValid", false)
	}
	return o.end()
}
