package explain

import (
	"bytes"
	"fmt"
	"hash/crc32"

	"kseg/decode"
	"kseg/decode/codec"
	"kseg/format"
)

// rawFields emits the batch's fields with nothing masked.
func (b *Batch) rawFields(emit func(*Field)) {
	r := newReader(b.bytes, b.Position, false, emit)
	switch magic := b.magicToRead(); {
	case b.Kind == decode.Padding:
		r.emitRest("zeros, to the end of the log")
	case magic == 2:
		b.batchFields(r)
	default:
		b.messageFields(r, magic, b.Size)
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

// lengthField reads the length field and returns where the batch ends in r's data,
// according to that field. size is what the scanner found, or 0.
func (r *reader) lengthField(name string, start int, size int64) int64 {
	claimed := r.fixedInt(name, 4, func(length int64) []string {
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

func (r *reader) crcField(magic int8, end int64) {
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

func (b *Batch) batchFields(r *reader) {
	h := format.Header{Magic: 2}
	h.BaseOffset = r.fixedInt("baseOffset", 8, nil)
	end := b.actualEnd(r.lengthField("batchLength", 0, b.Size))
	r.fixedInt("partitionLeaderEpoch", 4, nil)
	r.fixedInt("magic", 1, magicMeaning(2))
	r.crcField(2, end)
	h.Attributes = uint16(r.fixedInt("attributes", 2, attributeBits(2)))
	r.fixedInt("lastOffsetDelta", 4, relativeTo(h.BaseOffset, "last offset"))
	h.BaseTimestamp = r.fixedInt("baseTimestamp", 8, func(ms int64) []string {
		if _, set := h.DeleteHorizon(); set {
			return append(asTime(ms), "is the delete horizon")
		}
		return asTime(ms)
	})
	h.MaxTimestamp = r.fixedInt("maxTimestamp", 8, asTime)
	r.fixedInt("producerId", 8, specialValue(-1, "none"))
	r.fixedInt("producerEpoch", 2, specialValue(-1, "none"))
	r.fixedInt("baseSequence", 4, specialValue(-1, "none"))
	r.fixedInt("recordsCount", 4, nil)

	end = min(end, int64(len(r.data)))
	if h.Codec() == format.None {
		recordFields(r, &h, end)
		return
	}
	compressed := r.bytes("records", max(0, end-format.HeaderSize), Field{Opaque: true, Meaning: oneLine("compressed with " + h.Codec().String())})
	r.emitRest("not part of this batch")
	if inner := b.decompress(r, compressed, &h); inner != nil {
		recordFields(inner, &h, int64(len(inner.data)))
	}
}

// decompress returns a reader of the decompressed bytes, or nil if it cannot; the batch's findings say why.
func (b *Batch) decompress(outer *reader, compressed []byte, h *format.Header) *reader {
	if b.decompressed == nil && len(compressed) > 0 {
		var decoder codec.Decoder
		if data, err := decoder.Decompress(nil, compressed, h, int(b.limit)); err == nil {
			b.decompressed = data
		}
	}
	if b.decompressed == nil {
		return nil
	}
	return newReader(b.decompressed, 0, true, outer.emit)
}

func recordFields(r *reader, h *format.Header, end int64) {
	null := specialValue(-1, "null")
	for i := 0; r.ok() && int64(r.cursor.Pos()) < end; i++ {
		r.prefix = fmt.Sprintf("record[%d].", i)
		length := r.varint("length", nil)
		recordEnd := int64(r.cursor.Pos()) + length
		if length <= 0 {
			break
		}
		r.fixedInt("attributes", 1, specialValue(0, "unused"))
		r.varint("timestampDelta", func(delta int64) []string {
			if h.LogAppendTime() {
				return oneLine("replaced by maxTimestamp")
			}
			return asTime(h.BaseTimestamp + delta)
		})
		r.varint("offsetDelta", relativeTo(h.BaseOffset, "offset"))
		keyLength := r.varint("keyLength", null)
		key, value := controlMeanings(h, r.data[r.cursor.Pos():])
		r.bytes("key", keyLength, key)
		value.hasKey = keyLength >= 0
		r.bytes("value", r.varint("valueLength", null), value)
		prefix := r.prefix
		for k, count := int64(0), r.varint("headersCount", nil); k < count && r.ok() && int64(r.cursor.Pos()) < recordEnd; k++ {
			r.prefix = fmt.Sprintf("%sheader[%d].", prefix, k)
			r.bytes("key", r.varint("keyLength", nil), Field{})
			r.bytes("value", r.varint("valueLength", null), Field{})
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

// messageFields reads one v0 or v1 message. size is 0 for one inside a wrapper.
func (b *Batch) messageFields(r *reader, magic int8, size int64) {
	h, start, null := format.Header{Magic: magic}, r.cursor.Pos(), specialValue(-1, "null")
	r.fixedInt("offset", 8, func(int64) []string {
		if size == 0 && b.Magic == 1 {
			return oneLine("relative to the wrapper")
		}
		return nil
	})
	end := r.lengthField("messageSize", start, size)
	if size > 0 {
		end = b.actualEnd(end)
	}
	r.crcField(magic, end)
	r.fixedInt("magic", 1, magicMeaning(magic))
	h.Attributes = uint16(r.fixedInt("attributes", 1, attributeBits(magic)))
	if magic == 1 {
		r.fixedInt("timestamp", 8, asTime)
	}
	r.bytes("key", r.fixedInt("keyLength", 4, null), Field{})
	var wrapped Field
	if h.Wrapper() {
		wrapped = Field{Opaque: true, Meaning: oneLine("messages, compressed with " + h.Codec().String())}
	}
	value := r.bytes("value", r.fixedInt("valueLength", 4, null), wrapped)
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
		b.messageFields(inner, int8(min(inner.data[inner.cursor.Pos()+format.FrameSize-1], 1)), 0)
	}
	if inner != nil {
		inner.emitRest("not a whole message")
	}
}
