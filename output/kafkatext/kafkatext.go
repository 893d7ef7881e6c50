// Package kafkatext renders the text that kafka-dump-log.sh prints, as Kafka's DumpLogSegments does.
package kafkatext

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode"

	"kseg/decode"
	"kseg/decode/schema"
	"kseg/format"
	"kseg/index"
	"kseg/internal/display"
	"kseg/internal/row"
)

// Log renders logs as kafka-dump-log.sh does, byte for byte. Every worker has its own.
type Log struct {
	// Metadata prints a record's offset, time, sizes and header keys, and Contents its key and value.
	Metadata, Contents bool
	// Topic, unless it is empty, is the internal topic whose record types decode the contents.
	Topic schema.Topic
	// Key and Value say how to print the contents otherwise: Auto for a string, Int32, Int64 or Hex.
	Key, Value display.Format
	// Spill, if set, writes out a long line part by part.
	Spill row.Spill

	decoder schema.Decoder
}

// appendInt appends name and then value.
func appendInt(dst []byte, name string, value int64) []byte {
	return row.AppendInt(append(dst, name...), value)
}

func appendBool(dst []byte, name string, value bool) []byte {
	return strconv.AppendBool(append(dst, name...), value)
}

func appendOptionalLong(dst []byte, name string, value int64, set bool) []byte {
	if !set {
		return append(append(dst, name...), "OptionalLong.empty"...)
	}
	return append(appendInt(append(dst, name...), "OptionalLong[", value), ']')
}

func appendTimestamp(dst []byte, h *format.Header, timestamp int64) []byte {
	return appendInt(append(append(dst, ' '), h.TimestampType()...), ": ", timestamp)
}

// Batch appends a batch's line. With an error, it has appended as much as Kafka prints before it fails.
func (k *Log) Batch(dst []byte, b *decode.Extent) ([]byte, error) {
	if b.Magic < 2 {
		dst = appendInt(dst, "offset: ", b.LastOffset)
	} else {
		dst = appendInt(appendInt(appendInt(dst, "baseOffset: ", b.BaseOffset), " lastOffset: ", b.LastOffset), " count: ", int64(b.Count))
		dst = appendInt(appendInt(dst, " baseSequence: ", int64(b.BaseSequence)), " lastSequence: ", int64(b.LastSequence()))
		dst = appendInt(appendInt(dst, " producerId: ", b.ProducerID), " producerEpoch: ", int64(b.ProducerEpoch))
		dst = appendInt(dst, " partitionLeaderEpoch: ", int64(b.LeaderEpoch))
		dst = appendBool(appendBool(dst, " isTransactional: ", b.Transactional()), " isControl: ", b.Control())
		horizon, set := b.DeleteHorizon()
		dst = appendOptionalLong(dst, " deleteHorizonMs: ", horizon, set)
	}
	if !b.Codec().Known() {
		return dst, fmt.Errorf("it names the unknown codec %d", b.Codec())
	}
	dst = appendTimestamp(appendInt(dst, " position: ", b.Position), &b.Header, b.MaxTimestamp)
	dst = appendInt(appendInt(dst, " size: ", b.Size), " magic: ", int64(b.Magic))
	dst = appendInt(append(append(dst, " compresscodec: "...), b.Codec().String()...), " crc: ", int64(b.CRC))
	return append(appendBool(dst, " isvalid: ", b.CRCValid), '\n'), nil
}

// Record appends a record's line, with errors as for Batch.
func (k *Log) Record(dst []byte, h *format.Header, r *decode.Records) (_ []byte, err error) {
	k.decoder.Lenient = true
	prefix := "| "
	if k.Metadata {
		prefix = " "
		dst = appendTimestamp(appendInt(dst, "| offset: ", r.Offset), h, r.Timestamp)
		dst = appendInt(appendInt(dst, " keySize: ", display.SizeOf(r.Key)), " valueSize: ", display.SizeOf(r.Value))
		if h.Magic < 2 {
			dst = appendInt(appendBool(dst, " isValid: ", r.MessageValid), " crc: ", int64(r.CRC))
		} else {
			dst = k.appendHeaderKeys(appendInt(dst, " sequence: ", int64(h.SequenceAt(r.Offset))), r.Headers)
		}
		if h.Control() {
			if dst, err = k.appendControlRecord(dst, &r.Record); err != nil {
				return dst, err
			}
		}
	}
	switch {
	case !k.Contents || h.Control():
	case k.Topic.Keyed():
		dst = k.appendCoordinatorRecord(append(append(dst, prefix...), "key: "...), &r.Record)
	case k.Topic != "":
		dst = k.appendMetadataRecord(append(append(dst, prefix...), "payload: "...), &r.Record)
	default:
		if r.Key != nil {
			dst, prefix = k.appendDecoded(append(append(dst, prefix...), "key: "...), r.Key, k.Key), " "
		}
		if r.Value != nil {
			dst = k.appendDecoded(append(append(dst, prefix...), "payload: "...), r.Value, k.Value)
		}
	}
	return append(dst, '\n'), nil
}

func (k *Log) appendHeaderKeys(dst []byte, headers format.Headers) []byte {
	dst = append(dst, " headerKeys: ["...)
	for first := true; len(headers) > 0; first = false {
		key, _, _ := headers.Next()
		if !first {
			dst = append(dst, ',')
		}
		dst = k.Spill.FlushIfLarge(k.Spill.Text(dst, key, display.AppendJavaString))
	}
	return append(dst, ']')
}

// appendDecoded appends data as one of Kafka's decoder classes prints it. Those for numbers read the
// first bytes, and ignore the rest.
func (k *Log) appendDecoded(dst, data []byte, as display.Format) []byte {
	size := len(data)
	switch as {
	case display.Auto:
		return k.Spill.Text(dst, data, display.AppendJavaString)
	case display.Hex:
		return k.Spill.Bytes(dst, data, hex.AppendEncode)
	case display.Int32:
		size = 4
	case display.Int64:
		size = 8
	}
	if size > len(data) {
		return append(hex.AppendEncode(append(dst, "<too short for the decoder: 0x"...), data), '>')
	}
	dst, _ = display.AppendAs(dst, data[:size], as)
	return dst
}

var controlLabels = map[format.ControlType]string{
	format.LeaderChange: " LeaderChange: ", format.SnapshotHeader: " SnapshotHeader ", format.SnapshotFooter: " SnapshotFooter ",
	format.KRaftVersion: " KRaftVersion ", format.KRaftVoters: " KRaftVoters ",
}

func (k *Log) appendControlRecord(dst []byte, r *format.Record) ([]byte, error) {
	kind, err := format.ParseControlType(r.Key)
	if err != nil {
		return dst, err
	}
	if kind.Marker() {
		epoch, err := format.ParseCoordinatorEpoch(r.Value)
		if err != nil {
			return dst, err
		}
		return appendInt(append(append(dst, " endTxnMarker: "...), kind.String()...), " coordinatorEpoch: ", int64(epoch)), nil
	}
	if controlLabels[kind] == "" {
		return append(appendInt(dst, " controlType: UNKNOWN(", int64(kind)), ')'), nil
	}
	message, err := k.decoder.DecodeControl(kind, r.Value)
	if err != nil {
		return dst, err
	}
	return display.AppendValueJSON(append(dst, controlLabels[kind]...), &message.Data), nil
}

func (k *Log) appendCoordinatorRecord(dst []byte, r *format.Record) []byte {
	record, err := k.decoder.Decode(k.Topic, r.Key, r.Value)
	if err != nil {
		if unknown, _ := errors.AsType[*schema.UnknownError](err); unknown != nil && unknown.Type == "" {
			return fmt.Appendf(dst, "Unknown record type %d at offset %d, skipping.", unknown.ID, r.Offset)
		}
		return fmt.Appendf(dst, "Error at offset %d, skipping. %s", r.Offset, kafkaReason(k.Topic, err))
	}
	dst = display.AppendValueJSON(append(appendInt(dst, `{"type":"`, int64(record.Key.ID)), `","data":`...), &record.Key.Data)
	if dst = append(dst, "} payload: "...); r.Value == nil {
		return append(dst, "<DELETE>"...)
	}
	return append(display.AppendValueJSON(append(appendInt(dst, `{"version":"`, int64(record.Value.Version)), `","data":`...), &record.Value.Data), '}')
}

func (k *Log) appendMetadataRecord(dst []byte, r *format.Record) []byte {
	record, err := k.decoder.Decode(k.Topic, nil, r.Value)
	switch {
	case err != nil && k.Topic == schema.RemoteLog:
		return fmt.Appendf(dst, "Error at offset %d, skipping. %s", r.Offset, kafkaReason(k.Topic, err))
	case err != nil:
		return fmt.Appendf(dst, "Error at %d, skipping. %s", r.Offset, kafkaReason(k.Topic, err))
	case k.Topic == schema.RemoteLog:
		return appendRemoteLogRecord(dst, &record.Value)
	}
	dst = append(dst, `{"type":"`...)
	for i, letter := range record.Value.Type {
		if i > 0 && unicode.IsUpper(letter) {
			dst = append(dst, '_')
		}
		dst = append(dst, byte(unicode.ToUpper(letter)))
	}
	return append(display.AppendValueJSON(append(appendInt(dst, `","version":`, int64(record.Value.Version)), `,"data":`...), &record.Value.Data), '}')
}

// kafkaReason is why a record was skipped, in Kafka's words, unless Kafka
// prints the text of an internal Java exception.
func kafkaReason(topic schema.Topic, err error) string {
	unknown, _ := errors.AsType[*schema.UnknownError](err)
	misfit, _ := errors.AsType[*schema.MisfitError](err)
	switch {
	case errors.Is(err, schema.ErrNoType):
		return "Could not read version from key's buffer."
	case errors.Is(err, schema.ErrNoVersion):
		return "Could not read version from value's buffer."
	case unknown != nil && unknown.Type != "":
		return fmt.Sprintf("Found an unknown record version %d for %d type", unknown.Version, unknown.ID)
	case unknown != nil:
		return fmt.Sprintf("org.apache.kafka.common.errors.UnsupportedVersionException: Unknown metadata id %d", unknown.ID)
	case misfit == nil || topic.Keyed():
		return err.Error()
	case misfit.LeftOver > 0:
		return fmt.Sprintf("Found %d byte(s) of garbage after %d", misfit.LeftOver, misfit.ID)
	}
	return fmt.Sprintf("Failed to deserialize record with type %d", misfit.ID)
}

// AppendAbortedTxn appends the line of a .txnindex entry. Kafka reads only the first byte of its version.
func AppendAbortedTxn(dst []byte, t index.AbortedTxn) []byte {
	return fmt.Appendf(dst, "version: %d producerId: %d firstOffset: %d lastOffset: %d lastStableOffset: %d\n",
		t.Version>>8, t.ProducerID, t.FirstOffset, t.LastOffset, t.LastStableOffset)
}

// AppendProducer appends the line of a producer snapshot's entry.
func AppendProducer(dst []byte, p index.Producer) []byte {
	dst = fmt.Appendf(dst, "producerId: %d producerEpoch: %d coordinatorEpoch: %d", p.ID, p.Epoch, p.CoordinatorEpoch)
	dst = appendInt(appendOptionalLong(dst, " currentTxnFirstOffset: ", p.OpenTransactionStart, p.OpenTransactionStart >= 0), " lastTimestamp: ", p.Timestamp)
	if p.LastOffset >= 0 {
		first := p.LastSequence - p.OffsetDelta
		if p.LastSequence < p.OffsetDelta {
			first += math.MinInt32
		}
		dst = fmt.Appendf(dst, " firstSequence: %d lastSequence: %d lastOffset: %d offsetDelta: %d timestamp: %d",
			first, p.LastSequence, p.LastOffset, p.OffsetDelta, p.Timestamp)
	}
	return append(dst, '\n')
}
