package txn

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"kseg/decode"
	"kseg/format"
	"kseg/index"
	"kseg/internal/dev/logtest"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

const corpus = "../../../testdata/corpus/"

type failer interface {
	Helper()
	Fatal(...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func resolve(t failer, paths ...string) []*logdir.Partition {
	t.Helper()
	found := input.Resolve(logdir.LocalFiles(context.Background()), paths...)
	if len(found.Failures) > 0 {
		t.Fatal(found.Failures)
	}
	return found.Partitions
}

// follow scans a partition with the coordinator's logs beside it.
func follow(t failer, dir string) (ended []*Transaction, summary *Summary) {
	t.Helper()
	partitions, options := resolve(t, dir), walk.Options{Jobs: 1}
	must(t, Scan(context.Background(), options, partitions, &Request{
		Reporter: new(finding.FirstFailure), Coordinator: NewCoordinator(options, logdir.Found{Partitions: partitions}, nil), CheckHanging: true,
		OnEnded:   func(_ *logdir.Partition, x *Transaction) error { ended = append(ended, x); return nil },
		OnSummary: func(s *Summary) error { summary = s; return nil },
	}))
	return ended, summary
}

type batchVisitor struct {
	walk.NopVisitor
	finding.FirstFailure
	path  string
	visit func(path string, b *walk.Batch)
}

func (v *batchVisitor) BeginSegment(log *logdir.Reader) error { v.path = log.Segment.Path; return nil }
func (v *batchVisitor) Batch(b *walk.Batch) error             { v.visit(v.path, b); return nil }
func (v *batchVisitor) End(*walk.Offsets) error               { return v.Err }

func eachBatch(t failer, p *logdir.Partition, visit func(path string, b *walk.Batch)) {
	t.Helper()
	scan := walk.Partitions{NewVisitor: func(*logdir.Partition) walk.Visitor { return &batchVisitor{visit: visit} }}
	must(t, scan.Run(context.Background(), walk.Options{Jobs: 1}, []*logdir.Partition{p}))
}

// The broker's own marker says what each transaction was, before it is destroyed.
func TestEachMarkerOfARealLogIsDecidedWithoutIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		node, partition string
		without         []string
		undecided       bool
	}{
		{node: "kafka-4.3", partition: "payments-0"},
		{node: "kafka-4.3", partition: "__consumer_offsets-0"},
		{node: "kafka-4.3", partition: "payments-0", without: []string{"payments-0/*.txnindex", "payments-0/*.snapshot"}},
		{node: "kafka-4.3", partition: "payments-0", without: []string{"__transaction_state-0"}},
		{node: "kafka-4.3", partition: "payments-0", without: []string{"__transaction_state-0", "payments-0/*.txnindex"}, undecided: true},
		{node: "kafka-2.8-leader", partition: "orders-txn-0"},
		{node: "kafka-2.8-leader", partition: "orders-txn-0", without: []string{"orders-txn-0/*.txnindex"}},
	} {
		t.Run(fmt.Sprint(c.node, " ", c.partition, c.without), func(t *testing.T) {
			t.Parallel()
			node := t.TempDir()
			dir := filepath.Join(node, c.partition)
			for _, name := range []string{c.partition, "__transaction_state-0"} {
				must(t, os.CopyFS(filepath.Join(node, name), os.DirFS(filepath.Join(corpus, c.node, name))))
			}
			for _, pattern := range c.without {
				paths, _ := filepath.Glob(filepath.Join(node, pattern))
				for _, path := range paths {
					must(t, os.RemoveAll(path))
				}
			}
			whole, _ := follow(t, dir)
			decided := 0
			eachBatch(t, resolve(t, filepath.Join(corpus, c.node, c.partition))[0], func(path string, marker *walk.Batch) {
				i := slices.IndexFunc(whole, func(x *Transaction) bool { return x.LastOffset == marker.BaseOffset })
				if i < 0 {
					return
				}
				data, err := os.ReadFile(path)
				must(t, err)
				path, spoilt := filepath.Join(dir, filepath.Base(path)), slices.Clone(data)
				copy(spoilt[marker.Position:], bytes.Repeat([]byte{0xa5}, int(marker.Size)))
				must(t, os.WriteFile(path, spoilt, 0o644))
				ended, summary := follow(t, dir)
				must(t, os.WriteFile(path, data, 0o644))

				at := slices.IndexFunc(summary.LostMarkers, func(x *Transaction) bool { return x.FirstOffset == whole[i].FirstOffset })
				switch {
				case at < 0 && c.node != "kafka-4.3" && slices.ContainsFunc(ended, func(x *Transaction) bool {
					return x.FirstOffset == whole[i].FirstOffset && x.State == whole[i].State
				}):
					// Where markers do not raise the epoch, it runs together with a next one that ended alike.
					decided++
				case at < 0:
					t.Errorf("the loss of the marker at %d went unnoticed", marker.BaseOffset)
				case summary.LostMarkers[at].State == whole[i].State && summary.LostMarkers[at].LostMarker.Offset == marker.BaseOffset:
					decided++
				case !c.undecided || summary.LostMarkers[at].State != Unknown && summary.LostMarkers[at].State != Open:
					t.Errorf("the marker at %d says %s, but got %s: %+v", marker.BaseOffset, whole[i].State, summary.LostMarkers[at].State, summary.LostMarkers[at].LostMarker)
				}
			})
			if t.Logf("%d of %d decided", decided, len(whole)); len(whole) == 0 || !c.undecided && decided != len(whole) {
				t.Fail()
			}
		})
	}
}

// history is a log of transactions, as a broker would have left it.
type history struct {
	batches []logtest.Batch
	// outcome is that of each data batch, by offset.
	outcome  map[int64]State
	txnindex []byte
	snapshot []index.Producer
}

func drawHistory(t *rapid.T) *history {
	h, bumpsEpoch := &history{outcome: map[int64]State{}}, rapid.Bool().Draw(t, "bumps")
	producers, open := []logtest.Producer{{ID: 0}, {ID: 1}, {ID: 2}}, map[int64][]int64{}
	for offset := range rapid.Int64Range(4, 40).Draw(t, "batches") {
		p := &producers[rapid.IntRange(0, 2).Draw(t, "producer")]
		step := rapid.IntRange(0, 3).Draw(t, "step")
		if step > 1 || open[p.ID] == nil {
			record := logtest.Record{Offset: offset, Timestamp: offset, Value: make([]byte, 40)}
			h.batches = append(h.batches, logtest.Batch{Magic: 2, Transactional: true, Producer: new(*p), Records: []logtest.Record{record}})
			open[p.ID], h.outcome[offset] = append(open[p.ID], offset), Open
			p.Sequence++
			continue
		}
		if bumpsEpoch {
			p.Epoch, p.Sequence = p.Epoch+1, 0
		}
		h.batches = append(h.batches, logtest.Marker(offset, offset, *p, format.ControlType(step)))
		own := open[p.ID]
		for _, written := range own {
			h.outcome[written] = []State{Aborted, Committed}[step]
		}
		if delete(open, p.ID); step == 0 {
			stable := offset + 1
			for _, other := range open {
				stable = min(stable, other[0])
			}
			h.txnindex = index.AbortedTxn{ProducerID: p.ID, FirstOffset: own[0], LastOffset: offset, LastStableOffset: stable}.Append(h.txnindex)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(open)) {
		own := open[id]
		h.snapshot = append(h.snapshot, index.Producer{ID: id, Epoch: producers[id].Epoch, LastOffset: own[len(own)-1], OpenTransactionStart: own[0]})
	}
	return h
}

func TestNoRecordGetsAnOutcomeThatItDidNotHave(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "t-0")
	logtest.Draw(t, func(t *rapid.T) {
		must(t, os.RemoveAll(dir))
		must(t, os.Mkdir(dir, 0o755))
		h, destroyed := drawHistory(t), map[int64]bool{}
		var log []byte
		for offset, b := range h.batches {
			data := b.Bytes()
			if offset > 0 && rapid.IntRange(0, 5).Draw(t, "hit") == 5 {
				data, destroyed[int64(offset)] = bytes.Repeat([]byte{0xa5}, len(data)), true
			}
			log = append(log, data...)
		}
		must(t, os.WriteFile(logtest.Path(dir, 0, ".log"), log, 0o644))
		indexed, snapshotted := rapid.Bool().Draw(t, "txnindex") && h.txnindex != nil, rapid.Bool().Draw(t, "snapshot")
		if indexed {
			must(t, os.WriteFile(logtest.Path(dir, 0, ".txnindex"), h.txnindex, 0o644))
		}
		if snapshotted {
			must(t, os.WriteFile(logtest.Path(dir, int64(len(h.batches)), ".snapshot"), index.EncodeSnapshot(h.snapshot), 0o644))
		}

		ended, summary := follow(t, dir)
		for offset, want := range h.outcome {
			if destroyed[offset] {
				continue
			}
			all := slices.Concat(ended, summary.Open)
			i := slices.IndexFunc(all, func(x *Transaction) bool {
				return x.ProducerID == h.batches[offset].Producer.ID && x.FirstOffset <= offset && offset <= x.LastOffset
			})
			if i < 0 {
				t.Fatalf("offset %d is in no transaction", offset)
			}
			admitted := slices.Contains(summary.LostMarkers, all[i]) && (all[i].State == Unknown || all[i].State == Open) && (!indexed || !snapshotted)
			if all[i].State != want && !admitted {
				t.Fatalf("offset %d was %s, but got %+v, %+v", offset, want, all[i], all[i].LostMarker)
			}
		}
		taken := map[int64]bool{}
		for _, x := range summary.LostMarkers {
			if at := x.LostMarker.Offset; at >= 0 && (taken[at] || at < x.LastOffset || !destroyed[at] && at < int64(len(h.batches))) {
				t.Fatalf("offset %d is not free for the marker of %+v", at, x)
			}
			taken[x.LostMarker.Offset] = true
		}
	})
}

func TestMarkerIsWhatABrokerWrites(t *testing.T) {
	t.Parallel()
	x := &Transaction{ProducerID: 7, CoordinatorEpoch: -1, LostMarker: &LostMarker{Offset: 12, epoch: 3, timestamp: 99}}
	for commit, kind := range map[bool]format.ControlType{true: format.Commit, false: format.Abort} {
		want := logtest.Marker(12, 99, logtest.Producer{ID: 7, Epoch: 3}, kind)
		want.LeaderEpoch = 5
		if data, b, err := x.MakeMarker(commit, 5); err != nil || !bytes.Equal(data, want.Bytes()) || !b.Usable() || b.ControlType != kind || b.LastOffset != 12 {
			t.Errorf("got %x and %+v, want %x", data, b, want.Bytes())
		}
	}
}

func TestProducerStateIsWhatTheBrokerSnapshotted(t *testing.T) {
	t.Parallel()
	compared := 0
	for _, p := range resolve(t, corpus+"kafka-4.3", corpus+"kafka-2.8-leader", "../../../testdata/cluster/node-3") {
		if p.Compacted() || p.LogStart() > 0 {
			continue
		}
		var state ProducerState
		eachBatch(t, p, func(_ string, b *walk.Batch) {
			state.Add(b)
			for _, file := range p.Snapshots {
				if file.Offset != b.LastOffset+1 {
					continue
				}
				want, _, _, err := p.Files.ReadSnapshot(file.Path)
				must(t, err)
				slices.SortFunc(want, func(a, b index.Producer) int { return int(a.ID - b.ID) })
				if compared += len(want); !slices.Equal(state.Snapshot(), want) {
					t.Errorf("%s: got %v, want %v", file.Path, state.Snapshot(), want)
				}
			}
		})
	}
	if compared < 80 {
		t.Errorf("compared only %d producers", compared)
	}
}

func TestASnapshotDoesNotReopenWhatTheCleanerRemoved(t *testing.T) {
	t.Parallel()
	var state ProducerState
	state.Load([]index.Producer{{ID: 1, LastOffset: 4, OpenTransactionStart: 3}})
	state.Add(&walk.Batch{Extent: decode.Extent{Header: format.Header{BaseOffset: 5, ProducerID: -1}}})
	state.Load([]index.Producer{{ID: 1, LastOffset: 4, OpenTransactionStart: -1}, {ID: 2, LastOffset: 9, OpenTransactionStart: 8}})
	if open := state.Open(); len(open) != 0 || len(state.Snapshot()) != 2 {
		t.Errorf("open: %v, snapshot: %v", open, state.Snapshot())
	}
}

// The time for each marker stays the same as their number grows.
func BenchmarkLostMarkers(b *testing.B) {
	for _, markers := range []int64{2_000, 20_000} {
		b.Run(fmt.Sprint(markers), func(b *testing.B) {
			dir := b.TempDir()
			must(b, logtest.WriteLostAborts(dir, markers))
			for b.Loop() {
				if _, summary := follow(b, dir); int64(len(summary.LostMarkers)) != markers {
					b.Fatalf("found %d", len(summary.LostMarkers))
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(int64(b.N)*markers), "ns/marker")
		})
	}
}
