package index

import (
	"bytes"
	"os"
	"slices"
	"testing"
)

func TestSearchStopsAtThePadding(t *testing.T) {
	t.Parallel()
	const base = 1000
	for entries := range 9 {
		var data []byte
		for i := range int64(entries) {
			data = OffsetEntry{base + 10*(i+1), 100 * (i + 1)}.Append(data, base)
		}
		data = append(data, make([]byte, 83)...)
		offsets := NewOffsets(bytes.NewReader(data), int64(len(data)), base)
		for target := int64(base); target < base+100; target++ {
			want := min(int(target-base)/10, entries) - 1
			if got := offsets.Last(func(e OffsetEntry) bool { return e.Offset <= target }); got != want || offsets.Len() != entries {
				t.Fatalf("%d of %d entries, offset %d: got entry %d, want %d", offsets.Len(), entries, target, got, want)
			}
		}
	}
}

func TestASnapshotOfTheBrokersIsEncodedAgain(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("../testdata/corpus/kafka-4.3/payments-0/00000000000000000192.snapshot")
	if err != nil {
		t.Fatal(err)
	}
	producers, err := ParseSnapshot(data)
	// As Kafka's tool prints it.
	want := Producer{ID: 16, LastSequence: 2, LastOffset: 159, OffsetDelta: 2, Timestamp: 1790096685896, CoordinatorEpoch: -1, OpenTransactionStart: 157}
	if err != nil || len(producers) != 3 || producers[0] != want || !bytes.Equal(EncodeSnapshot(producers), data) {
		t.Errorf("got %+v and %v", producers, err)
	}
}

func FuzzSnapshot(f *testing.F) {
	f.Add(EncodeSnapshot([]Producer{{ID: 1}, {ID: 2, OpenTransactionStart: -1}}))
	f.Add([]byte("\x00\x01\x00\x00\x00\x00\x7f\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		producers, err := ParseSnapshot(data)
		if len(producers)*snapshotEntrySize > len(data) || err == nil && !bytes.HasPrefix(data[snapshotCRCEnd:], EncodeSnapshot(producers)[snapshotCRCEnd:]) {
			t.Errorf("%d producers from %d bytes, and %v", len(producers), len(data), err)
		}
	})
}

func FuzzIndexes(f *testing.F) {
	f.Add(TimeEntry{5, 7}.Append(nil, 0), uint16(0), uint16(0))
	f.Add(AbortedTxn{ProducerID: 3, LastOffset: 9}.Append(nil), uint16(9000), uint16(13))
	f.Fuzz(func(t *testing.T, part []byte, hole, padding uint16) {
		data := slices.Concat(part, make([]byte, hole), part, make([]byte, padding))
		var contents Contents
		for _, size := range []int{OffsetEntrySize, TimeEntrySize, TxnEntrySize} {
			if err := contents.Read(bytes.NewReader(data), size); err != nil {
				t.Fatal(err)
			}
			used := contents.Len() * size
			padding := data[used : int64(len(data))-contents.Ragged()]
			if !bytes.Equal(contents.Data[:used], data[:used]) || int64(len(padding)) != contents.Padding() ||
				contents.Ragged() == 0 && len(bytes.Trim(padding, "\x00")) > 0 {
				t.Errorf("entries of %d: %d are read, with %d bytes of padding", size, contents.Len(), contents.Padding())
			}
		}
		times := NewTimes(bytes.NewReader(data), int64(len(data)), 0)
		early := func(e TimeEntry) bool { return e.Timestamp < int64(hole) }
		if i := times.Last(early); i >= 0 && !early(times.At(i)) {
			t.Errorf("entry %d is not before the target", i)
		}
	})
}
