package decode_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/dev/logtest"
)

func readRecords(piece *decode.Piece) ([]logtest.Record, error) {
	var read []logtest.Record
	records := piece.Records()
	for records.Next() {
		r := logtest.Record{Offset: records.Offset, Timestamp: records.Timestamp, Key: bytes.Clone(records.Key), Value: bytes.Clone(records.Value)}
		for key, value, ok := records.Headers.Next(); ok; key, value, ok = records.Headers.Next() {
			r.Headers = append(r.Headers, logtest.Header{Key: string(key), Value: bytes.Clone(value)})
		}
		read = append(read, r)
	}
	return read, records.Err()
}

func TestABuiltLogReadsBack(t *testing.T) {
	t.Parallel()
	logtest.Draw(t, func(t *rapid.T) {
		r := logtest.Drawn(t)
		log := logtest.RandomLog(r, 1+r.IntN(40), r.IntN(2) == 0)
		scanner := decode.NewScanner([]*decode.Log{fileLog(log.Bytes), streamLog(log.Bytes)}[r.IntN(2)], decode.Options{})
		defer scanner.Close()
		for i, built := range log.Batches {
			if !scanner.Next() {
				t.Fatalf("batch %d is missing: %v", i, scanner.Err())
			}
			piece := scanner.Piece()
			first, last := built.Offsets()
			got := []int64{piece.Position, piece.BaseOffset, piece.LastOffset, int64(piece.Count), piece.MaxTimestamp, int64(piece.Codec())}
			want := []int64{log.Starts[i], first, last, int64(len(built.Records)), built.MaxTimestamp(), int64(built.Codec)}
			if !piece.Sound() || !slices.Equal(got, want) {
				t.Fatalf("batch %d: got %v (sound: %v), want %v", i, got, piece.Sound(), want)
			}
			wanted := slices.Clone(built.Records)
			for k := 0; k < len(wanted) && built.AppendTime != 0; k++ {
				wanted[k].Timestamp = built.AppendTime
			}
			records, err := readRecords(piece)
			if !reflect.DeepEqual(wanted, records) || err != nil {
				t.Fatalf("batch %d: %v\n%s", i, err, cmp.Diff(wanted, records))
			}
		}
		if scanner.Next() || scanner.Err() != nil {
			t.Fatalf("more follows the last batch: %v", scanner.Err())
		}
	})
}

func TestFaultsInRecordsAreToldApart(t *testing.T) {
	t.Parallel()
	edit := func(b logtest.Batch, change func([]byte)) []byte {
		data := b.Bytes()
		change(data)
		return logtest.Seal(data)
	}
	wrap := func(magic int8, inner []byte) []byte {
		record := logtest.Record{Offset: 0, Value: logtest.Compress(format.Gzip, magic, inner)}
		return logtest.AppendMessage(nil, magic, byte(format.Gzip), record)
	}
	three := logtest.Simple(2, 0, "a", "b", "c")
	badInner := logtest.Simple(1, 0, "a").Bytes()
	badInner[len(badInner)-1] ^= 1
	for name, c := range map[string]struct {
		data    []byte
		records int
		want    string
	}{
		"count too high":    {edit(three, func(b []byte) { b[60] = 4 }), 3, "counts 4 records, but the batch holds 3"},
		"count two billion": {edit(three, func(b []byte) { b[57] = 0x7f }), 3, "counts 2130706435 records"},
		"count too low":     {edit(three, func(b []byte) { b[60] = 2 }), 3, "counts 2 records"},
		"last offset low":   {edit(three, func(b []byte) { b[26] = 1 }), 3, "record 2 has offset 2"},
		"record length":     {edit(three, func(b []byte) { b[61] = 0x7e }), 0, "length does not fit"},
		"unknown codec":     {edit(three, func(b []byte) { b[22] = 6 }), 0, "compression type is unknown"},
		"not gzip":          {edit(three, func(b []byte) { b[22] = 1 }), 0, "gzip"},
		"inner CRC":         {wrap(1, badInner), 1, decode.ErrInnerCRC.Error()},
		"inner magic":       {wrap(0, logtest.Simple(1, 0, "a").Bytes()), 1, decode.ErrMagicMismatch.Error()},
		"wrapped twice":     {wrap(1, wrap(1, badInner)), 0, "compressed again"},
		"empty wrapper":     {wrap(1, nil), 0, "message 0 in the wrapper"},
	} {
		scanner := decode.NewScanner(fileLog(c.data), decode.Options{})
		if !scanner.Next() || !scanner.Piece().Sound() {
			t.Fatalf("%s: the batch is not sound", name)
		}
		if records, err := readRecords(scanner.Piece()); len(records) != c.records || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %d records and %v, want %d and %q", name, len(records), err, c.records, c.want)
		}
	}
}

func TestTheLimitIsNotCorruption(t *testing.T) {
	t.Parallel()
	for codec := format.None; codec <= format.Zstd; codec++ {
		big := logtest.Simple(2, 0, strings.Repeat("x", 17<<20))
		big.Codec = codec
		log := logtest.NewLog(big, logtest.Simple(2, 1, "after"))
		for limit, fits := range map[int64]bool{2 << 20: false, 21 << 20: true} {
			scanner := decode.NewScanner(fileLog(log.Bytes), decode.Options{MaxBatchBytes: limit})
			scanner.Next()
			piece := scanner.Piece()
			records, err := readRecords(piece)
			refused := piece.Kind == decode.OverLimit || errors.Is(err, decode.ErrOverLimit)
			if !piece.Sound() || refused == fits || fits && (err != nil || len(records[0].Value) != 17<<20) {
				t.Errorf("%v under a limit of %d: kind %d, %d records, %v", codec, limit, piece.Kind, len(records), err)
			}
			if !scanner.Next() || scanner.Piece().BaseOffset != 1 {
				t.Errorf("%v: the next batch is lost", codec)
			}
		}
	}
}

// repeated is a log that never takes memory: one large batch over and over, with rising offsets.
type repeated []byte

func (r repeated) ReadAt(p []byte, position int64) (int, error) {
	for done := 0; done < len(p); {
		at := position + int64(done)
		number, within := at/int64(len(r)), at%int64(len(r))
		n := copy(p[done:], r[within:])
		for i := within; i < 8 && i-within < int64(n); i++ {
			p[done+int(i-within)] = byte(number >> (56 - 8*i))
		}
		done += n
	}
	return len(p), nil
}

func TestPositionsPassTwoGiB(t *testing.T) {
	t.Parallel()
	batch := repeated(logtest.Simple(2, 0, strings.Repeat("x", 100_000)).Bytes())
	first := int64(math.MaxUint32)/int64(len(batch)) - 2
	log := &decode.Log{Data: batch, From: first * int64(len(batch)), Size: (first + 5) * int64(len(batch)), Named: true}
	scanner, next := decode.NewScanner(log, decode.Options{}), first
	for ; scanner.Next(); next++ {
		if p := scanner.Piece(); !p.Sound() || p.BaseOffset != next || p.Position != next*int64(len(batch)) {
			t.Fatalf("batch %d is read as offset %d at %d", next, p.BaseOffset, p.Position)
		}
	}
	if next != first+5 {
		t.Errorf("read %d of 5 batches", next-first)
	}
}

func TestWhatIsNoLogIsAnError(t *testing.T) {
	t.Parallel()
	noise := logtest.Noise(rand.New(rand.NewPCG(1, 1)), 5000)
	for name, c := range map[string]struct {
		data  string
		named bool
		want  error
	}{
		"text":          {strings.Repeat("[2026-09-21 14:30:00,123] INFO started\n", 50), true, decode.ErrText},
		"a word":        {"notes\n", true, decode.ErrText},
		"UTF-16":        {"\xff\xfeh\x00e\x00l\x00l\x00o\x00", true, decode.ErrText},
		"noise":         {string(noise), false, decode.ErrNotLog},
		"empty":         {"", false, decode.ErrEmpty},
		"named noise":   {string(noise), true, nil},
		"named, empty":  {"", true, nil},
		"text, then in": {strings.Repeat("text ", 200) + string(counting(2, 3).Bytes), false, nil},
	} {
		log := fileLog([]byte(c.data))
		log.Named = c.named
		scanner := decode.NewScanner(log, decode.Options{})
		for scanner.Next() {
			continue
		}
		if !errors.Is(scanner.Err(), c.want) {
			t.Errorf("%s: got %v, want %v", name, scanner.Err(), c.want)
		}
	}
}

func FuzzScanner(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 12 {
		wreck := logtest.NewWreck(logtest.RandomLog(r, 4, true).Bytes)
		f.Add(slices.Clone(wreck.Bytes))
		wreck.Damage(r)
		f.Add(wreck.Bytes)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		options := decode.Options{MaxBatchBytes: 1 << 20}
		fromFile := scanAll(t, fileLog(data), len(data), options)
		if fromStream := scanAll(t, streamLog(data), len(data), options); outline(fromFile) != outline(fromStream) {
			t.Errorf("a file gives %s, a stream %s", outline(fromFile), outline(fromStream))
		}
		options.Literal = true
		scanAll(t, fileLog(data), len(data), options)
	})
}

// FuzzBatch mends the length and the CRC, so that the fuzzer gets to the records.
func FuzzBatch(f *testing.F) {
	for _, b := range logtest.RandomLog(rand.New(rand.NewPCG(3, 4)), 40, true).Batches {
		f.Add(b.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) < format.FrameSize || data[16] > 2 || int64(len(data)) < format.MinSize(int8(data[16])) {
			return
		}
		data = logtest.Seal(slices.Clone(data))
		if pieces := scanAll(t, fileLog(data), len(data), decode.Options{MaxBatchBytes: 2 << 20}); len(pieces) != 1 || !pieces[0].CRCValid {
			t.Errorf("one sealed batch is read as %s", outline(pieces))
		}
	})
}
