// Package logtest builds logs and damages them, for tests and the benchmark. It
// encodes from Kafka's description of the formats, and shares no code with the
// parsers that it is there to check.
package logtest

import (
	"encoding/binary"
	"hash/crc32"

	"kseg/format"
)

// Header is a record header. A nil Value is null.
type Header struct {
	Key   string
	Value []byte
}

// Record is a record to encode. A nil Key or Value is null.
type Record struct {
	Offset, Timestamp int64
	Key, Value        []byte
	Headers           []Header
}

// Producer is who wrote a v2 batch.
type Producer struct {
	ID       int64
	Epoch    int16
	Sequence int32
}

// Batch is a batch to encode. An uncompressed v0 or v1 batch must have one record.
type Batch struct {
	Magic   int8
	Codec   format.Codec
	Records []Record
	// Span, if set, is a v2 batch's first and last offset, which compaction can
	// leave wider than its records'.
	Span *[2]int64
	// AppendTime, if not 0, is the broker's time, which replaces the records'.
	AppendTime    int64
	DeleteHorizon int64
	LeaderEpoch   int32
	Producer      *Producer
	Transactional bool
	Control       bool
	// Payload, if set, is stored in place of the compressed records.
	Payload []byte
}

var (
	order      = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Offsets gives the batch's first and last offset.
func (b *Batch) Offsets() (first, last int64) {
	if b.Span != nil {
		return b.Span[0], b.Span[1]
	}
	return b.Records[0].Offset, b.Records[len(b.Records)-1].Offset
}

// MaxTimestamp is what the batch's header gives as its largest timestamp.
func (b *Batch) MaxTimestamp() int64 {
	largest := int64(-1)
	for _, r := range b.Records {
		largest = max(largest, r.Timestamp)
	}
	switch {
	case b.Magic == 0:
		return -1
	case b.AppendTime != 0:
		return b.AppendTime
	}
	return largest
}

// Bytes encodes the batch.
func (b Batch) Bytes() []byte { return b.Append(nil) }

// Append encodes the batch after dst.
func (b *Batch) Append(dst []byte) []byte {
	attributes := uint16(b.Codec)
	for bit, set := range []bool{b.AppendTime != 0 && b.Magic > 0, b.Transactional, b.Control, b.DeleteHorizon != 0} {
		if set {
			attributes |= 8 << bit
		}
	}
	if b.Magic < 2 {
		return b.appendLegacy(dst, byte(attributes))
	}
	first, last := b.Offsets()
	baseTimestamp := b.DeleteHorizon
	if baseTimestamp == 0 && len(b.Records) > 0 {
		baseTimestamp = b.Records[0].Timestamp
	}
	producer := Producer{-1, -1, -1}
	if b.Producer != nil {
		producer = *b.Producer
	}
	var records []byte
	for _, r := range b.Records {
		records = appendRecord(records, r, first, baseTimestamp)
	}

	start := len(dst)
	dst = order.AppendUint32(order.AppendUint64(dst, uint64(first)), 0)
	dst = order.AppendUint32(append(order.AppendUint32(dst, uint32(b.LeaderEpoch)), 2), 0)
	dst = order.AppendUint32(order.AppendUint16(dst, attributes), uint32(last-first))
	dst = order.AppendUint64(order.AppendUint64(dst, uint64(baseTimestamp)), uint64(b.MaxTimestamp()))
	dst = order.AppendUint16(order.AppendUint64(dst, uint64(producer.ID)), uint16(producer.Epoch))
	dst = order.AppendUint32(order.AppendUint32(dst, uint32(producer.Sequence)), uint32(len(b.Records)))
	dst = append(dst, b.compress(records)...)
	Seal(dst[start:])
	return dst
}

func (b *Batch) compress(records []byte) []byte {
	if b.Payload != nil {
		return b.Payload
	}
	return Compress(b.Codec, b.Magic, records)
}

func appendRecord(dst []byte, r Record, baseOffset, baseTimestamp int64) []byte {
	sized := func(dst, data []byte) []byte {
		if data == nil {
			return binary.AppendVarint(dst, -1)
		}
		return append(binary.AppendVarint(dst, int64(len(data))), data...)
	}
	body := make([]byte, 1, 32+len(r.Key)+len(r.Value))
	body = binary.AppendVarint(binary.AppendVarint(body, r.Timestamp-baseTimestamp), r.Offset-baseOffset)
	body = binary.AppendVarint(sized(sized(body, r.Key), r.Value), int64(len(r.Headers)))
	for _, h := range r.Headers {
		body = sized(sized(body, append([]byte{}, h.Key...)), h.Value)
	}
	return sized(dst, body)
}

func (b *Batch) appendLegacy(dst []byte, attributes byte) []byte {
	first, last := b.Offsets()
	outer := Record{Offset: last, Timestamp: b.MaxTimestamp(), Key: b.Records[0].Key, Value: b.Records[0].Value}
	if b.Codec != format.None {
		var inner []byte
		for _, r := range b.Records {
			if b.Magic == 1 {
				r.Offset -= first
			}
			inner = AppendMessage(inner, b.Magic, 0, r)
		}
		outer.Key, outer.Value = nil, b.compress(inner)
	}
	return AppendMessage(dst, b.Magic, attributes, outer)
}

// AppendMessage encodes one v0 or v1 message.
func AppendMessage(dst []byte, magic int8, attributes byte, r Record) []byte {
	start := len(dst)
	dst = append(order.AppendUint64(order.AppendUint64(dst, uint64(r.Offset)), 0), byte(magic), attributes)
	if magic == 1 {
		dst = order.AppendUint64(dst, uint64(r.Timestamp))
	}
	for _, data := range [][]byte{r.Key, r.Value} {
		if data == nil {
			dst = order.AppendUint32(dst, 0xffffffff)
		} else {
			dst = append(order.AppendUint32(dst, uint32(len(data))), data...)
		}
	}
	Seal(dst[start:])
	return dst
}

// Seal sets a batch's length and CRC to fit its bytes.
func Seal(batch []byte) []byte {
	order.PutUint32(batch[8:], uint32(len(batch)-12))
	if batch[16] < 2 {
		order.PutUint32(batch[12:], crc32.ChecksumIEEE(batch[16:]))
	} else {
		order.PutUint32(batch[17:], crc32.Checksum(batch[21:], castagnoli))
	}
	return batch
}

// Marker is the control batch that ends a producer's transaction.
func Marker(offset, timestamp int64, producer Producer, kind format.ControlType) Batch {
	producer.Sequence = -1
	record := Record{Offset: offset, Timestamp: timestamp, Key: []byte{0, 0, 0, byte(kind)}, Value: make([]byte, 6)}
	return Batch{Magic: 2, Records: []Record{record}, Producer: &producer, Transactional: true, Control: true}
}
