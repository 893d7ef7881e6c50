package walk

import (
	"bytes"
	"math"
	"testing"

	"pgregory.net/rapid"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/dev/logtest"
)

// agreesWithReadEach compares summariseFast with readEach, and reports whether it took the batch.
func agreesWithReadEach(t rapid.TB, data []byte) bool {
	t.Helper()
	piece := &decode.Piece{Bytes: data}
	piece.Parse(data)
	fast := Batch{Extent: piece.Extent}
	if !fast.summariseFast(data[format.HeaderSize:]) {
		return false
	}
	read := Batch{Extent: piece.Extent}
	new(summariser).readEach(piece, &read)
	if fast.RecordsRead, fast.UncompressedSize = true, read.UncompressedSize; fast != read {
		t.Fatalf("summariseFast gave %+v, but readEach %+v", fast, read)
	}
	return true
}

func drawField(t *rapid.T, longest int) []byte {
	size := rapid.OneOf(rapid.IntRange(-1, 70), rapid.IntRange(longest-3, longest)).Draw(t, "size")
	if size < 0 {
		return nil
	}
	return bytes.Repeat([]byte{rapid.Byte().Draw(t, "filler")}, size)
}

// drawBatch has fields of up to longest bytes, and steps of up to widest in time and offset.
func drawBatch(t *rapid.T, base int64, longest int, widest int64) []byte {
	batch, offset := logtest.Batch{Magic: 2}, base
	batch.Records = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) logtest.Record {
		offset += rapid.Int64Range(1, widest).Draw(t, "step")
		record := logtest.Record{Offset: offset, Timestamp: base + rapid.Int64Range(-widest, widest).Draw(t, "time")}
		record.Key, record.Value = drawField(t, longest), drawField(t, longest)
		for range rapid.IntRange(0, 2).Draw(t, "headers") {
			record.Headers = append(record.Headers, logtest.Header{Key: "h", Value: drawField(t, 3)})
		}
		return record
	}), 1, 6).Draw(t, "records")
	return batch.Bytes()
}

func TestSummariseFastTakesEveryUsualBatch(t *testing.T) {
	t.Parallel()
	logtest.Draw(t, func(t *rapid.T) {
		if !agreesWithReadEach(t, drawBatch(t, 1_700_000_000_000, 3000, 1000)) {
			t.Fatal("it gave up")
		}
	})
}

func TestSummariseFastIsRightOrGivesUp(t *testing.T) {
	t.Parallel()
	logtest.Draw(t, func(t *rapid.T) {
		base := rapid.SampledFrom([]int64{0, 5, 1_700_000_000_000, math.MaxInt64 - 9, math.MinInt64 + 9}).Draw(t, "base")
		data := drawBatch(t, base, rapid.SampledFrom([]int{3, 3, 8193}).Draw(t, "longest"), rapid.SampledFrom([]int64{3, 70, 9000}).Draw(t, "widest"))
		for range rapid.IntRange(0, 2).Draw(t, "hits") {
			const afterAttributes = 23
			data[rapid.IntRange(afterAttributes, len(data)-1).Draw(t, "position")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		}
		agreesWithReadEach(t, data)
	})
}

func FuzzSummariseFast(f *testing.F) {
	f.Add(logtest.Simple(2, 7, "a", "b").Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) >= format.HeaderSize {
			data = bytes.Clone(data)
			data[16], data[22] = 2, 0
			agreesWithReadEach(t, data)
		}
	})
}
