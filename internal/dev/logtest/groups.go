package logtest

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"kseg/index"
)

// Commit is a record of __consumer_offsets that commits an offset.
type Commit struct {
	Group, Topic      string
	Partition         int32
	Offset, Timestamp int64
	Metadata          string
	// Version is the value's, 0 to 4. Only 4 has a TopicID.
	Version int16
	TopicID [16]byte
}

// AppendString encodes a string as the versions that are not flexible do.
func AppendString(dst []byte, text string) []byte {
	return append(order.AppendUint16(dst, uint16(len(text))), text...)
}

// AppendCompact encodes a string as the flexible versions do.
func AppendCompact(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text)+1)), text...)
}

// Key encodes the record's key.
func (c Commit) Key() []byte {
	key := append(make([]byte, 0, 10+len(c.Group)+len(c.Topic)), 0, byte(min(c.Version, 1)))
	return order.AppendUint32(AppendString(AppendString(key, c.Group), c.Topic), uint32(c.Partition))
}

// Value encodes the record's value.
func (c Commit) Value() []byte {
	value := order.AppendUint64(order.AppendUint16(make([]byte, 0, 48), uint16(c.Version)), uint64(c.Offset))
	if c.Version >= 3 {
		value = order.AppendUint32(value, 0)
	}
	if c.Version < 4 {
		value = order.AppendUint64(AppendString(value, c.Metadata), uint64(c.Timestamp))
		if c.Version == 1 {
			value = order.AppendUint64(value, uint64(c.Timestamp+86_400_000))
		}
		return value
	}
	value = order.AppendUint64(AppendCompact(value, c.Metadata), uint64(c.Timestamp))
	if c.TopicID == [16]byte{} {
		return append(value, 0)
	}
	return append(append(value, 1, 0, 16), c.TopicID[:]...)
}

// Commits makes a partition of __consumer_offsets in which groups of ten
// partitions each commit, in no order.
type Commits struct {
	Groups int
	// PerBatch is how many of its partitions a group commits at once.
	PerBatch int

	next   int64
	random *rand.Rand
}

// WriteSegment writes the next segment, of about size bytes.
func (c *Commits) WriteSegment(dir string, size int64) error {
	const partitions, firstTime = 10, 1_790_000_000_000
	if c.random == nil {
		c.random = rand.New(rand.NewPCG(1, 2))
	}
	batch := &Batch{Magic: 2}
	return writeSegment(dir, c.next, index.DefaultIntervalBytes, func(written int64) *Batch {
		if written >= size {
			return nil
		}
		group, first := c.random.IntN(c.Groups), c.random.IntN(partitions)
		commit := Commit{
			Group: fmt.Sprintf("service-%06d", group), Topic: fmt.Sprintf("events-%03d", group%100), TopicID: [16]byte{1, byte(group % 100)},
			Offset: c.next, Timestamp: firstTime + c.next/10, Version: 4,
		}
		batch.Records = batch.Records[:0]
		for i := range c.PerBatch {
			commit.Partition = int32((first + i) % partitions)
			batch.Records = append(batch.Records, Record{Offset: c.next, Timestamp: commit.Timestamp, Key: commit.Key(), Value: commit.Value()})
			c.next++
		}
		return batch
	})
}
