package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// NewHeader returns the header of an uncompressed v2 batch with the offsets and
// timestamps of records. It has no producer and no leader epoch.
func NewHeader(records ...Record) Header {
	h := Header{
		Magic: 2, BaseTimestamp: NoTimestamp, MaxTimestamp: NoTimestamp,
		ProducerID: -1, ProducerEpoch: -1, BaseSequence: -1, LeaderEpoch: -1,
	}
	for i, r := range records {
		if i == 0 {
			h.BaseOffset, h.BaseTimestamp = r.Offset, r.Timestamp
		}
		h.LastOffset, h.MaxTimestamp = r.Offset, max(h.MaxTimestamp, r.Timestamp)
	}
	return h
}

// EncodeBatch encodes an uncompressed v2 batch, as Kafka's DefaultRecordBatch does. It
// computes the count and the CRC, and writes the other fields of h as they are. The
// records' offsets must rise and lie within those of h. A batch may have no records.
func EncodeBatch(h Header, records ...Record) ([]byte, error) {
	if h.Magic != 2 || h.Codec() != None {
		return nil, fmt.Errorf("only an uncompressed v2 batch can be encoded, not v%d with compression %s", h.Magic, h.Codec())
	}
	if h.BaseOffset < 0 || h.LastOffset < h.BaseOffset || h.LastOffset-h.BaseOffset > math.MaxInt32 {
		return nil, fmt.Errorf("a batch cannot have the offsets %d to %d", h.BaseOffset, h.LastOffset)
	}
	b, previous := make([]byte, HeaderSize), h.BaseOffset-1
	for i, r := range records {
		if r.Offset <= previous || r.Offset > h.LastOffset {
			return nil, fmt.Errorf("record %d has offset %d, which must be above %d and at most %d", i, r.Offset, previous, h.LastOffset)
		}
		count, valid := r.Headers.count()
		if !valid {
			return nil, fmt.Errorf("record %d has headers that cannot be parsed", i)
		}
		// The first byte is the record's attributes, which Kafka does not use.
		body := binary.AppendVarint([]byte{0}, r.Timestamp-h.BaseTimestamp)
		body = binary.AppendVarint(body, r.Offset-h.BaseOffset)
		body = appendSized(appendSized(body, r.Key), r.Value)
		body = append(binary.AppendVarint(body, count), r.Headers...)
		b, previous = appendSized(b, body), r.Offset
	}
	if len(b) > math.MaxInt32 {
		return nil, errors.New("a batch cannot be larger than 2 GiB")
	}
	binary.BigEndian.PutUint64(b, uint64(h.BaseOffset))
	binary.BigEndian.PutUint32(b[8:], uint32(len(b)-LogOverhead))
	binary.BigEndian.PutUint32(b[12:], uint32(h.LeaderEpoch))
	b[16] = byte(h.Magic)
	binary.BigEndian.PutUint16(b[21:], h.Attributes)
	binary.BigEndian.PutUint32(b[23:], uint32(h.LastOffset-h.BaseOffset))
	binary.BigEndian.PutUint64(b[27:], uint64(h.BaseTimestamp))
	binary.BigEndian.PutUint64(b[35:], uint64(h.MaxTimestamp))
	binary.BigEndian.PutUint64(b[43:], uint64(h.ProducerID))
	binary.BigEndian.PutUint16(b[51:], uint16(h.ProducerEpoch))
	binary.BigEndian.PutUint32(b[53:], uint32(h.BaseSequence))
	binary.BigEndian.PutUint32(b[57:], uint32(len(records)))
	binary.BigEndian.PutUint32(b[17:], Checksum(b))
	return b, nil
}

// appendSized appends a varint length and the bytes. The length of nil is -1.
func appendSized(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}
