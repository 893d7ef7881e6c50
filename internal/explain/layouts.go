package explain

import (
	"bytes"
	"fmt"
	"hash/crc32"

	"kseg/decode"
	"kseg/decode/codec"
	"kseg/format"
)

// emitUnmaskedFields emits the batch's fields with nothing masked.
func (b *Batch) emitUnmaskedFields(emit func(*Field)) {
	r := newReader(b.bytes, b.Position, false, emit)
	switch magic := b.magicToRead(); {
	case b.Kind == decode.Padding:
		r.emitRest("zeros, to the end of the log")
	case magic == 2:
		b.readBatchFields(r)
	default:
		b.readMessageFields(r, magic, b.Size)
	}
}

// magicToRead returns the magic to read the bytes with. If that byte is damaged, the CRC decides.
func (b *Batch) magicToRead() int8 {
	if len(b.bytes) < format.FrameSize {
		return 2
	}
	if b.Fault != nil && b.Fault.Cause == decode.WrongMagic {
		corrected := bytes.Clone(b.bytes)
		for magic := int8(2); magic >= 0; magic-- {
			var h format.Header
			if corrected[format.FrameSize-1] = byte(magic); int64(len(corrected)) >= format.MinSize(magic) {
				if h.Parse(corrected); format.Checksum(corrected) == h.CRC {
					return magic
				}
			}
		}
	}
	return int8(min(b.bytes[format.FrameSize-1], 2))
}

// readLength reads the length field and returns where the batch ends in r's data,
// according to that field. size is what the scanner found, or 0.
func (r *reader) readLength(name string, start int, size int64) int64 {
	claimed := r.readFixedInt(name, 4, func(length int64) []string {
		lines := oneLine(fmt.Sprintf("%d bytes in all", length+format.LogOverhead))
		if size > 0 && length+format.LogOverhead != size {
			lines = append(lines, fmt.Sprintf("but the range has %d", size))
		}
		return lines
	})
	return int64(start) + claimed + format.LogOverhead
}

// actualEnd is claimedEnd, unless the scanner found the length field wrong.
func (b *Batch) actualEnd(claimedEnd int64) int64 {
	if b.Fault != nil && b.Fault.Cause == decode.WrongLength {
		return b.Size
	}
	return claimedEnd
}

func (r *reader) readCRC(magic int8, end int64) {
	stored := uint32(r.cursor.Int(4))
	from := int64(r.cursor.Pos())
	check := &CRC{From: r.origin + from, Length: max(0, end-from), Complete: from <= end && end <= int64(len(r.data))}
	algorithm := "CRC-32C"
	if magic < 2 {
		algorithm = "CRC-32"
	}
	lines := []string{algorithm, fmt.Sprintf("covers bytes %d-%d", check.From, check.From+check.Length-1), "not computed: bytes are missing"}
	if check.Complete {
		check.Computed = crc32.Checksum(r.data[from:end], format.CRCTable(magic))
		if lines[2] = fmt.Sprintf("computed %d: right", check.Computed); check.Computed != stored {
			lines[2] = fmt.Sprintf("computed %d: WRONG", check.Computed)
		}
	}
	r.emitField("crc", Field{IsNumber: true, Number: int64(stored), Meaning: lines, CRC: check})
}

func magicMeaning(readAs int8) meaning {
	return func(magic int64) []string {
		if magic != int64(readAs) {
			return oneLine(fmt.Sprintf("WRONG; read as v%d", readAs))
		}
		return oneLine(fmt.Sprintf("message format v%d", magic))
	}
}

func (b *Batch) readBatchFields(r *reader) {
	h := format.Header{Magic: 2}
	h.BaseOffset = r.readFixedInt("baseOffset", 8, nil)
	end := b.actualEnd(r.readLength("batchLength", 0, b.Size))
	r.readFixedInt("partitionLeaderEpoch", 4, nil)
	r.readFixedInt("magic", 1, magicMeaning(2))
	r.readCRC(2, end)
	h.Attributes = uint16(r.readFixedInt("attributes", 2, attributesMeaning(2)))
	r.readFixedInt("lastOffsetDelta", 4, relativeTo(h.BaseOffset, "last offset"))
	h.BaseTimestamp = r.readFixedInt("baseTimestamp", 8, func(ms int64) []string {
		if _, set := h.DeleteHorizon(); set {
			return append(timeMeaning(ms), "is the delete horizon")
		}
		return timeMeaning(ms)
	})
	h.MaxTimestamp = r.readFixedInt("maxTimestamp", 8, timeMeaning)
	r.readFixedInt("producerId", 8, specialValue(-1, "none"))
	r.readFixedInt("producerEpoch", 2, specialValue(-1, "none"))
	r.readFixedInt("baseSequence", 4, specialValue(-1, "none"))
	r.readFixedInt("recordsCount", 4, nil)

	end = min(end, int64(len(r.data)))
	if h.Codec() == format.None {
		readRecordFields(r, &h, end)
		return
	}
	compressed := r.readBytes("records", max(0, end-format.HeaderSize), Field{Opaque: true, Meaning: oneLine("compressed with " + h.Codec().String())})
	r.emitRest("not part of this batch")
	if inner := b.decompress(r, compressed, &h); inner != nil {
		readRecordFields(inner, &h, int64(len(inner.data)))
	}
}

// decompress returns a reader of the decompressed bytes, or nil if it cannot; the batch's findings say why.
func (b *Batch) decompress(outer *reader, compressed []byte, h *format.Header) *reader {
	if b.decompressed == nil && len(compressed) > 0 {
		var decoder codec.Decoder
		if data, err := decoder.Decompress(nil, compressed, h, int(b.maxBatchBytes)); err == nil {
			b.decompressed = data
		}
	}
	if b.decompressed == nil {
		return nil
	}
	return newReader(b.decompressed, 0, true, outer.emit)
}

func readRecordFields(r *reader, h *format.Header, end int64) {
	null := specialValue(-1, "null")
	for i := 0; r.ok() && int64(r.cursor.Pos()) < end; i++ {
		r.prefix = fmt.Sprintf("record[%d].", i)
		length := r.readVarint("length", nil)
		recordEnd := int64(r.cursor.Pos()) + length
		if length <= 0 {
			break
		}
		r.readFixedInt("attributes", 1, specialValue(0, "unused"))
		r.readVarint("timestampDelta", func(delta int64) []string {
			if h.LogAppendTime() {
				return oneLine("replaced by maxTimestamp")
			}
			return timeMeaning(h.BaseTimestamp + delta)
		})
		r.readVarint("offsetDelta", relativeTo(h.BaseOffset, "offset"))
		keyLength := r.readVarint("keyLength", null)
		key, value := controlMeanings(h, r.data[r.cursor.Pos():])
		r.readBytes("key", keyLength, key)
		value.hasKey = keyLength >= 0
		r.readBytes("value", r.readVarint("valueLength", null), value)
		prefix := r.prefix
		for k, count := int64(0), r.readVarint("headersCount", nil); k < count && r.ok() && int64(r.cursor.Pos()) < recordEnd; k++ {
			r.prefix = fmt.Sprintf("%sheader[%d].", prefix, k)
			r.readBytes("key", r.readVarint("keyLength", nil), Field{})
			r.readBytes("value", r.readVarint("valueLength", null), Field{})
		}
		if int64(r.cursor.Pos()) != recordEnd {
			break
		}
	}
	r.emitRest("not a whole record")
}

// controlMeanings explains a control record's key and value. fromKey starts at the key.
func controlMeanings(h *format.Header, fromKey []byte) (key, value Field) {
	kind, err := format.ParseControlType(fromKey)
	if !h.Control() || err != nil {
		return key, value
	}
	key.Meaning = oneLine("version, then type: " + kind.String())
	// A marker's key has four bytes, and its value's length has one byte.
	if epoch, err := format.ParseCoordinatorEpoch(fromKey[min(len(fromKey), 5):]); kind.Marker() && err == nil {
		value.Meaning = oneLine(fmt.Sprintf("coordinator epoch %d", epoch))
	}
	return key, value
}

// readMessageFields reads one v0 or v1 message. size is 0 for one inside a wrapper.
func (b *Batch) readMessageFields(r *reader, magic int8, size int64) {
	h, start, null := format.Header{Magic: magic}, r.cursor.Pos(), specialValue(-1, "null")
	r.readFixedInt("offset", 8, func(int64) []string {
		if size == 0 && b.Magic == 1 {
			return oneLine("relative to the wrapper")
		}
		return nil
	})
	end := r.readLength("messageSize", start, size)
	if size > 0 {
		end = b.actualEnd(end)
	}
	r.readCRC(magic, end)
	r.readFixedInt("magic", 1, magicMeaning(magic))
	h.Attributes = uint16(r.readFixedInt("attributes", 1, attributesMeaning(magic)))
	if magic == 1 {
		r.readFixedInt("timestamp", 8, timeMeaning)
	}
	r.readBytes("key", r.readFixedInt("keyLength", 4, null), Field{})
	var wrapped Field
	if h.Wrapper() {
		wrapped = Field{Opaque: true, Meaning: oneLine("messages, compressed with " + h.Codec().String())}
	}
	value := r.readBytes("value", r.readFixedInt("valueLength", 4, null), wrapped)
	if size == 0 {
		return
	}
	r.emitRest("not a whole message")
	if !h.Wrapper() {
		return
	}
	inner := b.decompress(r, value, &h)
	for i := 0; inner != nil && inner.ok() && inner.cursor.Remaining() >= format.FrameSize; i++ {
		inner.prefix = fmt.Sprintf("message[%d].", i)
		b.readMessageFields(inner, int8(min(inner.data[inner.cursor.Pos()+format.FrameSize-1], 1)), 0)
	}
	if inner != nil {
		inner.emitRest("not a whole message")
	}
}
