package format

import (
	"encoding/binary"
	"math"
	"strconv"
)

// Codec is a batch's compression, by Kafka's number.
type Codec uint8

// The codecs.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

var codecNames = [...]string{"none", "gzip", "snappy", "lz4", "zstd"}

// Known reports whether Kafka defines the codec.
func (c Codec) Known() bool { return c <= Zstd }

func (c Codec) String() string {
	if c.Known() {
		return codecNames[c]
	}
	return "codec" + strconv.Itoa(int(c))
}

// The bits of a batch's attributes. v1 has the first two, v0 only the codec.
const (
	AttrCodecMask     = 0x07
	AttrLogAppendTime = 1 << 3
	AttrTransactional = 1 << 4
	AttrControl       = 1 << 5
	AttrDeleteHorizon = 1 << 6
)

// NoTimestamp is Kafka's timestamp for a record that has none.
const NoTimestamp = -1

// Header describes a batch of any format. For v0 and v1, the fields that only
// v2 has are -1, as in Kafka.
type Header struct {
	// BaseOffset equals LastOffset in a v0 or v1 wrapper until it is decompressed.
	BaseOffset    int64
	LastOffset    int64
	BaseTimestamp int64
	MaxTimestamp  int64
	ProducerID    int64
	LeaderEpoch   int32
	BaseSequence  int32
	// Count is the number of records. It is -1 in a v0 or v1 wrapper until that is decompressed.
	Count         int32
	CRC           uint32
	ProducerEpoch int16
	Attributes    uint16
	Magic         int8
}

// Parse fills h from b, which must hold MinSize bytes of its magic. A magic
// above 2 is read as v2.
func (h *Header) Parse(b []byte) {
	h.BaseOffset = int64(binary.BigEndian.Uint64(b))
	h.Magic = int8(b[16])
	if h.Magic < 2 {
		h.parseLegacy(b)
		return
	}
	b = b[:HeaderSize]
	h.LeaderEpoch = int32(binary.BigEndian.Uint32(b[12:]))
	h.CRC = binary.BigEndian.Uint32(b[17:])
	h.Attributes = binary.BigEndian.Uint16(b[21:])
	h.LastOffset = h.BaseOffset + int64(int32(binary.BigEndian.Uint32(b[23:])))
	h.BaseTimestamp = int64(binary.BigEndian.Uint64(b[27:]))
	h.MaxTimestamp = int64(binary.BigEndian.Uint64(b[35:]))
	h.ProducerID = int64(binary.BigEndian.Uint64(b[43:]))
	h.ProducerEpoch = int16(binary.BigEndian.Uint16(b[51:]))
	h.BaseSequence = int32(binary.BigEndian.Uint32(b[53:]))
	h.Count = int32(binary.BigEndian.Uint32(b[57:]))
}

func (h *Header) parseLegacy(b []byte) {
	h.LastOffset = h.BaseOffset
	h.CRC = binary.BigEndian.Uint32(b[12:])
	h.Attributes = uint16(b[17])
	h.MaxTimestamp = NoTimestamp
	if h.Magic == 1 {
		h.MaxTimestamp = int64(binary.BigEndian.Uint64(b[18:]))
	}
	h.BaseTimestamp = h.MaxTimestamp
	h.ProducerID, h.ProducerEpoch, h.BaseSequence, h.LeaderEpoch = -1, -1, -1, -1
	h.Count = 1
	if h.Codec() != None {
		h.Count = -1
	}
}

// Codec is the compression of the batch's records.
func (h *Header) Codec() Codec { return Codec(h.Attributes & AttrCodecMask) }

// Wrapper reports whether this is a compressed v0 or v1 message, which holds others.
func (h *Header) Wrapper() bool { return h.Magic < 2 && h.Codec() != None }

// LogAppendTime reports whether the broker's time replaces each record's.
func (h *Header) LogAppendTime() bool { return h.Magic > 0 && h.Attributes&AttrLogAppendTime != 0 }

// Transactional reports whether the batch is part of a transaction.
func (h *Header) Transactional() bool { return h.Magic >= 2 && h.Attributes&AttrTransactional != 0 }

// Control reports whether the batch holds control records instead of data.
func (h *Header) Control() bool { return h.Magic >= 2 && h.Attributes&AttrControl != 0 }

// DeleteHorizon is the time after which the cleaner may drop the batch's
// tombstones or marker, if the cleaner has set one.
func (h *Header) DeleteHorizon() (ms int64, set bool) {
	return h.BaseTimestamp, h.Magic >= 2 && h.Attributes&AttrDeleteHorizon != 0
}

// TimestampType is Kafka's name for who set the batch's timestamps.
func (h *Header) TimestampType() string {
	switch {
	case h.Magic == 0:
		return "NoTimestampType"
	case h.LogAppendTime():
		return "LogAppendTime"
	}
	return "CreateTime"
}

// SequenceAt is the producer's sequence number for an offset of the batch, or
// -1. Sequences wrap from 2³¹−1 to 0.
func (h *Header) SequenceAt(offset int64) int32 {
	if h.BaseSequence < 0 {
		return -1
	}
	return advanceSequence(h.BaseSequence, int32(offset-h.BaseOffset))
}

// advanceSequence follows Kafka's DefaultRecordBatch.incrementSequence, also for damaged values.
func advanceSequence(sequence, steps int32) int32 {
	if sequence > math.MaxInt32-steps {
		return sequence + steps + math.MinInt32
	}
	return sequence + steps
}

// LastSequence is the sequence number of the batch's last offset, or -1.
func (h *Header) LastSequence() int32 {
	if h.BaseSequence == -1 {
		return -1
	}
	return advanceSequence(h.BaseSequence, int32(h.LastOffset-h.BaseOffset))
}
