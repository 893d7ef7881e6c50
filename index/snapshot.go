package index

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"kseg/format"
)

const (
	snapshotVersion = 1
	// snapshotCRCEnd is the position after the CRC, from which the CRC covers the file.
	snapshotCRCEnd     = 6
	snapshotHeaderSize = 10
	snapshotEntrySize  = 46
)

// Producer is an entry of a producer snapshot, as Kafka's ProducerStateManager writes it.
// The fields are in the order of the file.
type Producer struct {
	ID           int64
	Epoch        int16
	LastSequence int32
	// LastOffset ends the producer's last data batch, which began OffsetDelta before.
	LastOffset       int64
	OffsetDelta      int32
	Timestamp        int64
	CoordinatorEpoch int32
	// OpenTransactionStart is -1 if no transaction is open.
	OpenTransactionStart int64
}

// SnapshotCRCError means that a snapshot is well formed but has a wrong CRC.
type SnapshotCRCError struct {
	Stored, Computed uint32
}

func (e *SnapshotCRCError) Error() string {
	return fmt.Sprintf("its stored CRC is %d, but the computed CRC is %d", e.Stored, e.Computed)
}

// ParseSnapshot reads a whole .snapshot. With an error it still returns the
// entries that are there, which cannot be trusted.
func ParseSnapshot(b []byte) ([]Producer, error) {
	c := format.NewCursor(b)
	version, stored, count := c.Int(2), uint32(c.Int(4)), c.Int(4)
	if c.Err() != nil {
		return nil, fmt.Errorf("it has %d bytes, fewer than its header needs", len(b))
	}
	if version != snapshotVersion {
		return nil, fmt.Errorf("it has the unknown version %d", version)
	}
	producers := make([]Producer, max(0, min(count, int64(c.Remaining()/snapshotEntrySize))))
	for i := range producers {
		producers[i] = Producer{
			c.Int(8), int16(c.Int(2)), int32(c.Int(4)), c.Int(8), int32(c.Int(4)), c.Int(8), int32(c.Int(4)), c.Int(8),
		}
	}
	if int64(len(producers)) != count {
		return producers, fmt.Errorf("its header says %d producers, but it holds %d", count, len(producers))
	}
	if computed := crc32.Checksum(b[snapshotCRCEnd:], format.CRCTable(2)); computed != stored {
		return producers, &SnapshotCRCError{stored, computed}
	}
	return producers, nil
}

// EncodeSnapshot makes a whole .snapshot.
func EncodeSnapshot(producers []Producer) []byte {
	order := binary.BigEndian
	b := make([]byte, snapshotHeaderSize, snapshotHeaderSize+len(producers)*snapshotEntrySize)
	order.PutUint16(b, snapshotVersion)
	order.PutUint32(b[snapshotCRCEnd:], uint32(len(producers)))
	b, _ = binary.Append(b, order, producers) // It cannot fail: Producer has a fixed size.
	order.PutUint32(b[2:], crc32.Checksum(b[snapshotCRCEnd:], format.CRCTable(2)))
	return b
}
