package explain

import (
	"strings"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/display"
)

// EmitFields gives the batch's fields in order, with their secrets masked. Those in the
// file cover it without a gap or an overlap; those of compressed records come after them.
func (b *Batch) EmitFields(emit func(*Field)) {
	if b.decoder.ShowSecrets || !b.mayHoldSecret() {
		b.emitUnmaskedFields(emit)
		return
	}
	// In damaged bytes a secret can be anywhere except in a batch header.
	hasHeader := b.Kind <= decode.OverLimit || b.Fault != nil && b.Fault.Cause == decode.WrongMagic ||
		len(b.bytes) >= format.FrameSize && b.bytes[format.FrameSize-1] == 2
	b.emitUnmaskedFields(func(f *Field) {
		inHeader := hasHeader && !f.Decompressed && f.Position+int64(len(f.Bytes)) <= b.Position+format.HeaderSize
		switch {
		case inHeader || f.IsNumber && !b.damaged:
		case f.isRecordValue() && !b.damaged:
			f.Bytes, f.Masked = b.maskValue(f.Bytes)
		default:
			f.Bytes, f.Masked = display.Asterisks(f.Bytes), true
			if !f.Opaque {
				f.IsNumber, f.Opaque, f.Meaning, f.CRC = false, true, nil, nil
			}
		}
		if f.Masked {
			f.Meaning = append(f.Meaning, "masked with *; --show-secrets shows it")
		}
		emit(f)
	})
}

func (b *Batch) mayHoldSecret() (found bool) {
	if b.damaged && (b.source.HoldsMetadata() || b.source.Unidentified() && display.HasSecretFrame(b.bytes)) {
		return true
	}
	b.emitUnmaskedFields(func(f *Field) {
		switch {
		case found || f.IsNumber || f.Opaque || b.Control() && !b.damaged:
		case f.isRecordValue() && (b.source.NamedAsMetadata || !f.hasKey):
			_, found = b.maskValue(f.Bytes)
		default:
			// A metadata record has no key and no header.
			found = b.source.NamedAsMetadata
		}
	})
	return found
}

func (b *Batch) maskValue(value []byte) (_ []byte, masked bool) {
	record := display.Record{Record: &format.Record{Value: value}, Source: b.source, Batch: &b.Extent, Intact: !b.damaged}
	b.decoder.Mask(&record)
	return record.Value, record.Masked
}

func (f *Field) isRecordValue() bool {
	return strings.HasSuffix(f.Name, "].value") && !strings.Contains(f.Name, "header")
}
