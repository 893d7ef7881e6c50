package logtest

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"kseg/format"
	"kseg/index"
)

// Path is that of a segment's file in dir.
func Path(dir string, base int64, extension string) string {
	return filepath.Join(dir, fmt.Sprintf("%020d%s", base, extension))
}

// writeSegment writes a log with its two indexes, taking batches from next, which
// is told the size so far, until that gives none.
func writeSegment(dir string, base, indexInterval int64, next func(size int64) *Batch) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := os.Create(Path(dir, base, ".log"))
	if err != nil {
		return err
	}
	log, indexes := bufio.NewWriterSize(file, 1<<16), index.NewBuilder(base, indexInterval)
	var encoded []byte
	for size := int64(0); err == nil; size += int64(len(encoded)) {
		b := next(size)
		if b == nil {
			break
		}
		_, last := b.Offsets()
		indexes.Add(&format.Header{LastOffset: last, MaxTimestamp: b.MaxTimestamp()}, size)
		encoded = b.Append(encoded[:0])
		_, err = log.Write(encoded)
	}
	indexes.Seal()
	return cmp.Or(err, log.Flush(), file.Close(),
		os.WriteFile(Path(dir, base, ".index"), indexes.Offsets, 0o644),
		os.WriteFile(Path(dir, base, ".timeindex"), indexes.Times, 0o644))
}

// WriteOrders writes the next segment of orders, of about size bytes.
func WriteOrders(dir string, orders *Orders, size int64) error {
	return writeSegment(dir, orders.Next, index.DefaultIntervalBytes, func(written int64) *Batch {
		if written >= size {
			return nil
		}
		return new(orders.Batch())
	})
}

// WriteBatches writes a segment of the given batches, with an index entry for each but the first.
func WriteBatches(dir string, base int64, batches ...Batch) error {
	return writeSegment(dir, base, 0, func(int64) *Batch {
		if len(batches) == 0 {
			return nil
		}
		b := &batches[0]
		batches = batches[1:]
		return b
	})
}

// WriteLostAborts writes a segment of aborted transactions, each with a wrong CRC in its marker.
func WriteLostAborts(dir string, count int64) error {
	var log, txnindex []byte
	for i := range count {
		producer := Producer{ID: i % 7}
		data := Batch{Magic: 2, Transactional: true, Producer: &producer, Records: []Record{{Offset: 2 * i}}}
		marker := Marker(2*i+1, 0, producer, format.Abort)
		log = marker.Append(data.Append(log))
		log[len(log)-2]++
		txnindex = index.AbortedTxn{ProducerID: producer.ID, FirstOffset: 2 * i, LastOffset: 2*i + 1, LastStableOffset: 2*i + 2}.Append(txnindex)
	}
	return cmp.Or(os.MkdirAll(dir, 0o755), os.WriteFile(Path(dir, 0, ".log"), log, 0o644), os.WriteFile(Path(dir, 0, ".txnindex"), txnindex, 0o644))
}
