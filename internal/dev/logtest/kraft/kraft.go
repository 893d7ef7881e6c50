// Package kraft encodes the records of a metadata log, from Kafka's message
// definitions, and writes logs and snapshots of them.
package kraft

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

// Record is a metadata record's value.
type Record []byte

// Empty is a record of the given type and version with no fields.
func Empty(id, version byte) Record { return start(id, version).end() }

func start(id, version byte) Record { return Record{1, id, version} }

func (r Record) end() Record { return append(r, 0) }

func (r Record) int32(v int32) Record { return binary.BigEndian.AppendUint32(r, uint32(v)) }

func (r Record) count(n int) Record { return binary.AppendUvarint(r, uint64(n+1)) }

func (r Record) text(s string) Record { return append(r.count(len(s)), s...) }

func (r Record) id(n int) Record {
	id := ID(n)
	return append(r, id[:]...)
}

func (r Record) nodes(nodes []int32) Record {
	r = r.count(len(nodes))
	for _, node := range nodes {
		r = r.int32(node)
	}
	return r
}

func (r Record) tagged(tag byte, value Record) Record {
	return append(append(r, tag, byte(len(value))), value...)
}

// ID is the nth topic's or directory's id.
func ID(n int) [16]byte {
	id := [16]byte{0: 1}
	binary.BigEndian.PutUint64(id[8:], uint64(n))
	return id
}

// Begin starts a metadata transaction.
func Begin() Record { return Empty(23, 0) }

// End commits a transaction.
func End() Record { return Empty(24, 0) }

// Abort drops a transaction.
func Abort() Record { return Empty(25, 0) }

// Topic makes a topic.
func Topic(name string, id int) Record { return start(2, 0).text(name).id(id).end() }

// RemoveTopic deletes a topic.
func RemoveTopic(id int) Record { return start(9, 0).id(id).end() }

// Partition makes a partition whose replicas are all in sync, and led by the first.
func Partition(topic int, number int32, replicas ...int32) Record {
	r := start(3, 2).int32(number).id(topic).nodes(replicas).nodes(replicas).nodes(nil).nodes(nil)
	r = r.int32(replicas[0]).int32(0).int32(0).count(len(replicas))
	for _, node := range replicas {
		r = r.id(int(node))
	}
	return r.end()
}

// Elect gives a partition a leader, an ISR and eligible leader replicas.
func Elect(topic int, number, leader int32, isr, elr []int32) Record {
	r := append(start(5, 2).int32(number).id(topic), 3)
	return r.tagged(0, Record{}.nodes(isr)).tagged(1, Record{}.int32(leader)).tagged(6, Record{}.nodes(elr))
}

// ClearELR empties the eligible leader replicas of a topic, or with no name of all.
func ClearELR(topic string) Record { return start(28, 0).text(topic).end() }

// The types of resource that Set takes.
const (
	OfTopic  = 2
	OfBroker = 4
)

// Set gives a setting a value.
func Set(kind byte, resource, name, value string) Record {
	return append(start(4, 0), kind).text(resource).text(name).text(value).end()
}

// Unset removes a setting.
func Unset(kind byte, resource, name string) Record {
	return append(start(4, 0), kind).text(resource).text(name).count(-1).end()
}

// TimeOf is the timestamp of an offset in Batches.
func TimeOf(offset int64) int64 { return logtest.Epoch + 1000*offset }

// Batches puts each record in a batch of its own, in leader epoch 1.
func Batches(base int64, records ...Record) []logtest.Batch {
	batches := make([]logtest.Batch, len(records))
	for i, value := range records {
		offset := base + int64(i)
		batches[i] = logtest.Batch{Magic: 2, LeaderEpoch: 1, Records: []logtest.Record{{Offset: offset, Timestamp: TimeOf(offset), Value: value}}}
	}
	return batches
}

// SnapshotPath is that of the snapshot of the offsets below end.
func SnapshotPath(dir string, end int64) string {
	return filepath.Join(dir, fmt.Sprintf("%020d-%010d.checkpoint", end, 1))
}

// WriteSnapshot writes that snapshot. As a real one may, it dates from an hour after its last change.
func WriteSnapshot(dir string, end int64, records iter.Seq[Record]) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := os.Create(SnapshotPath(dir, end))
	if err != nil {
		return err
	}
	out, batch, next := bufio.NewWriter(file), logtest.Batch{Magic: 2, LeaderEpoch: 1}, int64(0)
	add := func(key, value []byte) {
		batch.Records = append(batch.Records, logtest.Record{Offset: next, Timestamp: TimeOf(end + 3600), Key: key, Value: value})
		next++
	}
	flush := func(control bool) {
		if batch.Control = control; len(batch.Records) > 0 && err == nil {
			_, err = out.Write(batch.Bytes())
		}
		batch.Records = batch.Records[:0]
	}
	add([]byte{0, 0, 0, byte(format.SnapshotHeader)}, append(binary.BigEndian.AppendUint64([]byte{0, 0}, uint64(TimeOf(end-1))), 0))
	flush(true)
	// A controller writes batches of up to 8 MiB.
	const perBatch = 50_000
	for record := range records {
		if add(nil, record); len(batch.Records) == perBatch {
			flush(false)
		}
	}
	flush(false)
	add([]byte{0, 0, 0, byte(format.SnapshotFooter)}, []byte{0, 0, 0})
	flush(true)
	if err == nil {
		err = out.Flush()
	}
	return errors.Join(err, file.Close())
}
