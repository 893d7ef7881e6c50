package format_test

import (
	"math"
	"testing"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

func TestFileNames(t *testing.T) {
	t.Parallel()
	const stem = "00000000000000000126"
	type parts struct {
		kind   format.FileKind
		state  format.FileState
		offset int64
		exact  bool
	}
	for name, want := range map[string]parts{
		stem + ".log":                        {format.LogFile, format.Live, 126, true},
		stem + ".timeindex.deleted":          {format.TimeIndexFile, format.Deleted, 126, true},
		stem + ".log.swap":                   {format.LogFile, format.Swap, 126, true},
		stem + "-0000000001.checkpoint":      {format.KRaftSnapshotFile, format.Live, 126, true},
		stem + "-0000000001.checkpoint.part": {format.KRaftSnapshotFile, format.Partial, 126, true},
		stem + ".log.XZ":                     {format.LogFile, format.Live, 126, false},
		stem + ".index.zstd":                 {format.IndexFile, format.Live, 126, false},
		stem + ".LOG":                        {format.LogFile, format.Live, 126, false},
		stem + " (1).log":                    {format.LogFile, format.Live, 126, false},
		stem + ".log.deleted.gz":             {format.LogFile, format.Deleted, 126, false},
		stem + "-oAtiIQ95REujbuzNd_lkLQ.log": {format.LogFile, format.Live, 126, false},
		"126_oAtiIQ95REujbuzNd_lkLQ.index":   {format.IndexFile, format.Live, 126, false},
		"broker-2-" + stem + ".log":          {format.LogFile, format.Live, 126, false},
		"126.log":                            {format.LogFile, format.Live, 126, true},
		"._" + stem + ".log":                 {format.LogFile, format.Live, -1, false},
		"2026-12-25.log":                     {format.LogFile, format.Live, -1, false},
		"99999999999999999999.log":           {format.LogFile, format.Live, -1, false},
		"09223372036854775807.log":           {format.LogFile, format.Live, math.MaxInt64, true},
		"09223372036854775808.log":           {format.LogFile, format.Live, -1, false},
		"08999999999999999999.txnindex":      {format.TxnIndexFile, format.Live, 8999999999999999999, true},
		"broken.bin":                         {format.UnknownFile, format.Live, -1, false},
	} {
		if n := format.ParseFileName(name); (parts{n.Kind, n.State, n.Offset, n.Exact}) != want {
			t.Errorf("%s: got %+v, want %+v", name, n, want)
		}
	}
}

func TestDirNames(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]format.DirName{
		"orders-0": {Topic: "orders"}, "a.b-c_d-12": {Topic: "a.b-c_d", Partition: 12}, "--x-1": {Topic: "--x", Partition: 1},
		"to-delete-3": {Topic: "to-delete", Partition: 3}, "a.b-3.25f76cf4-delete": {Topic: "a.b", Partition: 3, State: "delete"},
		"orders-0.bak": {Partition: -1}, "lost+found": {Partition: -1}, "-1": {Partition: -1}, "7": {Partition: -1}, "a-99999999999": {Partition: -1},
	} {
		if got, ok := format.ParseDirName(name); got != want || ok != (want.Topic != "") {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, ok, want)
		}
	}
}

func TestSequencesWrap(t *testing.T) {
	t.Parallel()
	h := format.Header{BaseOffset: 10, LastOffset: 12, BaseSequence: math.MaxInt32 - 1}
	if got := [3]int32{h.SequenceAt(10), h.SequenceAt(11), h.LastSequence()}; got != [3]int32{math.MaxInt32 - 1, math.MaxInt32, 0} {
		t.Errorf("got %v", got)
	}
}

func TestTimestampDeltasHaveSixtyFourBits(t *testing.T) {
	t.Parallel()
	times := []int64{logtest.Epoch, -1, 1 << 62, 0}
	batch := logtest.Simple(2, 0, "a", "b", "c", "d")
	for i, timestamp := range times {
		batch.Records[i].Timestamp = timestamp
	}
	data := batch.Bytes()
	var h format.Header
	h.Parse(data)
	rest := data[format.HeaderSize:]
	for _, want := range times {
		var r format.Record
		size, err := r.Parse(rest, &h)
		if err != nil || r.Timestamp != want {
			t.Fatalf("got %d and %v, want %d", r.Timestamp, err, want)
		}
		rest = rest[size:]
	}
}

func FuzzRecord(f *testing.F) {
	batch := logtest.Simple(2, 0, "value")
	batch.Records[0].Headers = []logtest.Header{{Key: "h", Value: []byte("v")}, {Key: ""}}
	f.Add(batch.Bytes()[format.HeaderSize:])
	f.Add([]byte("\x0e\x00\x00\x00\x01\x01\xfe\x7f"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var r format.Record
		if size, err := r.Parse(data, &format.Header{}); err == nil && (size > len(data) || len(r.Key)+len(r.Value)+len(r.Headers) >= size) {
			t.Errorf("a record of %d bytes out of %d holds %+v", size, len(data), r)
		}
	})
}

func FuzzMessage(f *testing.F) {
	f.Add(logtest.Simple(0, 5, "value").Bytes())
	f.Add(logtest.Simple(1, 5, "").Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		var m format.Message
		if size, err := m.Parse(data); err == nil && int64(size) != format.MinSize(m.Magic)+int64(len(m.Key)+len(m.Value)) {
			t.Errorf("a message of %d bytes holds %+v", size, m)
		}
	})
}

func BenchmarkRecord(b *testing.B) {
	data := (&logtest.Orders{PerBatch: 70}).Batch().Bytes()
	var h format.Header
	var r format.Record
	h.Parse(data)
	for rest := data[:0]; b.Loop(); {
		if len(rest) == 0 {
			rest = data[format.HeaderSize:]
		}
		size, err := r.Parse(rest, &h)
		if err != nil {
			b.Fatal(err)
		}
		rest = rest[size:]
	}
}
