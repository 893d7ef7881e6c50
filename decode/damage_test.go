package decode_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/dev/logtest"
)

func TestEveryUndamagedBatchIsRead(t *testing.T) {
	t.Parallel()
	logtest.Draw(t, func(t *rapid.T) {
		// Here bytes also come and go, so a batch in a value could pass for the log's.
		sketch := logtest.DrawSketch(t, logtest.AllTargets)
		for i := range sketch.Batches {
			sketch.Batches[i].Filling %= logtest.WholeBatches
		}
		sketch.Hits, sketch.Base = nil, 0
		log := sketch.Build()
		wreck := logtest.NewWreck(log.Bytes)
		for range rapid.IntRange(1, 4).Draw(t, "hits") {
			wreck.Damage(logtest.Drawn(t))
		}
		pieces := scanBytes(t, wreck.Bytes)
		for i := range log.Batches {
			now, spared := wreck.Spared(log.Starts[i], log.Starts[i+1])
			if spared && !slices.ContainsFunc(pieces, isBatchAt(now)) {
				first, _ := log.Batches[i].Offsets()
				t.Fatalf("the batch of offset %d, now at %d, is lost: %s", first, now, outline(pieces))
			}
		}
	})
}

// isBatchAt allows for the one cut that has two readings: taking the zeros off a
// batch's end gives the same bytes as taking them off the start of the next.
func isBatchAt(position int64) func(decode.Extent) bool {
	return func(p decode.Extent) bool {
		return p.Sound() && (p.Position == position || position < p.End() && p.End() <= position+8)
	}
}

func TestDamageIsClassified(t *testing.T) {
	t.Parallel()
	for magic := range int8(3) {
		log := counting(magic, 6)
		size := int(log.Starts[1])
		second := func(at int, with ...byte) []byte {
			return slices.Replace(slices.Clone(log.Bytes), size+at, size+at+len(with), with...)
		}
		for name, c := range map[string]struct {
			data  []byte
			want  string
			cause decode.Cause
			lost  [2]int64
		}{
			"payload":            {second(size-3, '!'), "[0 bad-crc 2 3 4 5]", decode.WrongCRC, [2]int64{1, 1}},
			"length of 2 GiB":    {second(8, 0x7f, 0xff, 0xff, 0xff), "[0 damaged 2 3 4 5]", decode.WrongLength, [2]int64{1, 1}},
			"length of zero":     {second(8, 0, 0, 0, 0), "[0 damaged 2 3 4 5]", decode.WrongLength, [2]int64{1, 1}},
			"length hides two":   {second(8, binary.BigEndian.AppendUint32(nil, uint32(3*size-12))...), "[0 damaged 2 3 4 5]", decode.WrongLength, [2]int64{1, 1}},
			"unknown magic":      {second(16, 66), "[0 damaged 2 3 4 5]", decode.WrongMagic, [2]int64{1, 1}},
			"another magic":      {second(16, byte(magic+1)%3), "[0 damaged 2 3 4 5]", decode.WrongMagic, [2]int64{1, 1}},
			"zeroed page":        {second(size/2, make([]byte, 2*size)...), "[0 damaged 4 5]", decode.Zeroed, [2]int64{1, 3}},
			"offset far up":      {second(5, 1), "[0 stray 2 3 4 5]", decode.OutOfOrder, [2]int64{1, 1}},
			"offset one up":      {second(7, 2), "[0 stray 2 3 4 5]", decode.OutOfOrder, [2]int64{1, 1}},
			"offset down":        {second(7, 0), "[0 stray 2 3 4 5]", decode.OutOfOrder, [2]int64{1, 1}},
			"offset negative":    {second(0, 0x80), "[0 stray 2 3 4 5]", decode.OutOfOrder, [2]int64{1, 1}},
			"inserted bytes":     {slices.Insert(slices.Clone(log.Bytes), size, []byte("foreign")...), "[0 damaged 1 2 3 4 5]", decode.Unexplained, [2]int64{-1, -1}},
			"torn in the body":   {log.Bytes[:2*size-1], "[0 torn]", decode.Unexplained, [2]int64{1, 1}},
			"torn in the offset": {log.Bytes[:size+3], "[0 torn]", decode.Unexplained, [2]int64{1, -1}},
			"torn, preallocated": {append(slices.Clone(log.Bytes[:2*size-30]), make([]byte, 5000)...), "[0 torn]", decode.Zeroed, [2]int64{1, 1}},
		} {
			pieces := scanBytes(t, c.data)
			if outline(pieces) != c.want {
				t.Errorf("v%d, %s: got %s, want %s", magic, name, outline(pieces), c.want)
			} else if f := pieces[1].Fault; f.Cause != c.cause || [2]int64{f.FirstOffset, f.LastOffset} != c.lost {
				t.Errorf("v%d, %s: got %+v, want cause %d and offsets %v", magic, name, *f, c.cause, c.lost)
			}
		}
		if got := outline(scanBytes(t, append(slices.Clone(log.Bytes), make([]byte, 1<<20)...))); got != "[0 1 2 3 4 5 padding]" {
			t.Errorf("v%d, padded: got %s", magic, got)
		}
	}
}

func TestAPayloadIsNotTakenForTheLog(t *testing.T) {
	t.Parallel()
	damages := map[string]func(outer []byte) []byte{
		"wrong CRC":     func(b []byte) []byte { b[format.CRCStart(int8(b[16]))-1] ^= 1; return b },
		"wrong length":  func(b []byte) []byte { b[8] = 0x70; return b },
		"zeroed header": func(b []byte) []byte { clear(b[:22]); return b },
	}
	for magic := range int8(3) {
		for _, innerOffset := range []int64{0, 10, 11, 12, 5000} {
			for _, around := range []string{"", "some bytes"} {
				inner := logtest.NewLog(logtest.Simple(2, innerOffset, "inner"), logtest.Simple(2, innerOffset+1, "inner"))
				before := logtest.NewLog(logtest.Simple(2, 0, slices.Repeat([]string{"v"}, 10)...))
				after := logtest.NewLog(logtest.Simple(2, 11, "v"), logtest.Simple(2, 12, "v"), logtest.Simple(2, 13, "v"))
				outer := logtest.Simple(magic, 10, around+string(inner.Bytes)+around)
				name := fmt.Sprintf("v%d holding offset %d in %q", magic, innerOffset, around)
				for how, damage := range damages {
					got := outline(scanBytes(t, slices.Concat(before.Bytes, damage(outer.Bytes()), after.Bytes)))
					if got != "[0 bad-crc 11 12 13]" && got != "[0 damaged 11 12 13]" {
						t.Errorf("%s, %s: got %s", name, how, got)
					}
				}
				if whole := outer.Bytes(); magic == 2 || around != "" {
					if got := outline(scanBytes(t, slices.Concat(before.Bytes, whole[:len(whole)-1]))); got != "[0 torn]" {
						t.Errorf("%s, torn: got %s", name, got)
					}
				}
			}
		}
	}
}

// countingReader counts the bytes read, and fails on those in [badFrom, badTo).
type countingReader struct {
	io.ReaderAt
	read           int64
	badFrom, badTo int64
}

func (c *countingReader) ReadAt(p []byte, position int64) (int, error) {
	if position < c.badTo && position+int64(len(p)) > c.badFrom {
		n, _ := c.ReaderAt.ReadAt(p[:max(0, c.badFrom-position)], position)
		return n, syscall.EIO
	}
	c.read += int64(len(p))
	return c.ReaderAt.ReadAt(p, position)
}

func TestTheSearchIsLinear(t *testing.T) {
	t.Parallel()
	for name, soundEvery := range map[string]int{"only false headers": 1 << 30, "false headers among sound batches": 2} {
		cost := func(size int) float64 {
			var data []byte
			offset := int64(0)
			for i := 0; len(data) < size; i++ {
				// Each claims half the file, so checking each in full would be quadratic.
				header := logtest.Simple(int8(i%3), offset, "v").Bytes()
				if i%soundEvery == 0 {
					offset++
				} else {
					binary.BigEndian.PutUint32(header[8:], uint32(size/2))
				}
				data = append(data, header...)
			}
			data = append(data, logtest.Simple(2, offset, "the last").Bytes()...)
			reader := &countingReader{ReaderAt: bytes.NewReader(data)}
			pieces := scanAll(t, &decode.Log{Data: reader, Size: int64(len(data)), Named: true}, len(data), decode.Options{})
			if last := pieces[len(pieces)-1]; !last.Sound() || last.BaseOffset != offset {
				t.Errorf("%s: the last batch is lost: %s", name, outline(pieces[max(0, len(pieces)-9):]))
			}
			return float64(reader.read) / float64(len(data))
		}
		if small, large := cost(64<<10), cost(256<<10); large > 2*small {
			t.Errorf("%s: each byte is read %.0f times in a small file, and %.0f times in a large one", name, small, large)
		}
	}
}

func TestAnUnreadableSectorIsSkipped(t *testing.T) {
	t.Parallel()
	log := counting(2, 100)
	reader := &countingReader{ReaderAt: bytes.NewReader(log.Bytes), badFrom: 4096, badTo: 4096 + 512}
	pieces := scanAll(t, &decode.Log{Data: reader, Size: int64(len(log.Bytes)), Named: true}, len(log.Bytes), decode.Options{})
	var want []string
	for i := range log.Batches {
		if log.Starts[i+1] <= reader.badFrom || log.Starts[i] >= reader.badTo {
			want = append(want, fmt.Sprint(i))
		} else if want[len(want)-1] != "unreadable" {
			want = append(want, "unreadable")
		}
	}
	if got := outline(pieces); got != "["+strings.Join(want, " ")+"]" {
		t.Errorf("got %s, want %v", got, want)
	}
}
