package decode_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"kseg/decode"
	"kseg/internal/dev/logtest"
)

func sceneLog(s *logtest.Scene) *decode.Log {
	log := fileLog(s.Damaged)
	if log.Base, log.ExpectedEnd = s.Base, s.End; s.Closed {
		log.Next, log.ExpectedEnd = s.End, 0
	}
	log.Evidence = func() decode.Evidence {
		return decode.Evidence{Index: s.Indexes.Offsets, TimeIndex: s.Indexes.Times, Producers: s.Producers}
	}
	return log
}

func sceneOutline(t failer, s *logtest.Scene) string {
	return outline(scanAll(t, sceneLog(s), len(s.Damaged), decode.Options{}))
}

func TestAValidLogIsReadWholeWhateverItsIndexesSay(t *testing.T) {
	t.Parallel()
	logtest.Draw(t, func(t *rapid.T) {
		sketch := logtest.DrawSketch(t, logtest.AllTargets)
		sketch.Hits, sketch.Padded = nil, false
		scene := sketch.Build()
		if entries := scene.Indexes.Offsets; len(entries) > 0 {
			bit := rapid.IntRange(0, 8*len(entries)-1).Draw(t, "bit of the index")
			entries[bit/8] ^= 1 << (bit % 8)
		}
		if got := sceneOutline(t, scene); strings.ContainsAny(got, "adr") {
			t.Fatalf("got %s", got)
		}
	})
}

func TestAFileAndAStreamAgree(t *testing.T) {
	t.Parallel()
	logtest.Draw(t, func(t *rapid.T) {
		scene := logtest.DrawSketch(t, logtest.AllTargets).Build()
		stream := sceneLog(scene)
		stream.Data, stream.Stream = nil, bytes.NewReader(scene.Damaged)
		if file, streamed := sceneOutline(t, scene), outline(scanAll(t, stream, len(scene.Damaged), decode.Options{})); file != streamed {
			t.Fatalf("a file gives %s, a stream %s", file, streamed)
		}
	})
}

func TestEachKindOfEvidenceCounts(t *testing.T) {
	t.Parallel()
	// The batches are at 8, 17, 26, 35 and 44. One bit moves the third to 27, or the last to 45.
	gapped := slices.Repeat([]logtest.BatchSketch{{Records: 1, Gap: 8}}, 5)
	third, last := []logtest.Hit{{Batch: 2}}, []logtest.Hit{{Batch: 4}}
	for name, c := range map[string]struct {
		shape logtest.Shape
		hits  []logtest.Hit
		want  string
	}{
		"none":                {logtest.Shape{IndexInterval: 4096}, third, "[8 17 27 35 44]"},
		"the indexes":         {logtest.Shape{}, third, "[8 17 stray 35 44]"},
		"sequence numbers":    {logtest.Shape{IndexInterval: 4096, Idempotent: true}, append([]logtest.Hit{{Target: logtest.Magic}}, third...), "[damaged 17 stray 35 44]"},
		"the snapshot":        {logtest.Shape{IndexInterval: 4096}, last, "[8 17 26 35 stray]"},
		"the next one's name": {logtest.Shape{IndexInterval: 4096, Closed: true}, last, "[8 17 26 35 stray]"},
	} {
		c.shape.Compacted = true
		if got := sceneOutline(t, logtest.Sketch{Shape: c.shape, Batches: gapped, Hits: c.hits}.Build()); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestANegativeOffsetCostsOneBatch(t *testing.T) {
	t.Parallel()
	for magic := range int8(3) {
		log := counting(magic, 30)
		log.Bytes[log.Starts[12]] ^= 0x80
		log.Bytes[log.Starts[16]+1] ^= 0x20
		for i, p := range scanBytes(t, log.Bytes) {
			if p.Sound() == (i == 12 || i == 16) {
				t.Errorf("v%d, batch %d: sound is %v", magic, i, p.Sound())
			}
		}
	}
}

func TestTwoReadingsAreSaid(t *testing.T) {
	t.Parallel()
	// Two batches claim offset 22, and either is one bit from a place in a gap.
	var batches []logtest.Batch
	for _, offset := range []int64{3, 10, 17, 22, 22, 30, 37} {
		batches = append(batches, logtest.Simple(2, offset, "v"))
	}
	pieces := scanBytes(t, logtest.NewLog(batches...).Bytes)
	i := slices.IndexFunc(pieces, func(p decode.Extent) bool { return p.Fault != nil })
	if i != 3 && i != 4 || !pieces[i].Fault.Ambiguous || pieces[i].Fault.Doubt.FirstOffset != 22 {
		t.Errorf("got %s, with %+v", outline(pieces), pieces[max(i, 0)].Fault)
	}
	data := counting(2, 30).Bytes
	data[len(data)/2+7] ^= 0x40
	if pieces := scanBytes(t, data); !pieces[15].Misplaced || pieces[15].Fault.Ambiguous {
		t.Errorf("a plain stray gives %s, with %+v", outline(pieces), pieces[15].Fault)
	}
}

func TestRepeatedBatchesDisplaceNone(t *testing.T) {
	t.Parallel()
	log := counting(2, 40)
	fifth := log.Bytes[log.Starts[5]:log.Starts[6]]
	pieces := scanBytes(t, slices.Concat(log.Bytes[:log.Starts[6]], bytes.Repeat(fifth, 8), log.Bytes[log.Starts[6]:]))
	if got, want := outline(slices.DeleteFunc(pieces, func(p decode.Extent) bool { return p.Misplaced })), outline(scanBytes(t, log.Bytes)); got != want {
		t.Errorf("got %s", got)
	}
}

func TestDamageLongerThanTheLookahead(t *testing.T) {
	t.Parallel()
	log := counting(2, 6)
	for _, filler := range []byte{0, 0xee} {
		data := slices.Concat(log.Bytes[:log.Starts[3]], bytes.Repeat([]byte{filler}, 35<<20), log.Bytes[log.Starts[3]:])
		for _, log := range []*decode.Log{fileLog(data), streamLog(data)} {
			if got := outline(scanAll(t, log, len(data), decode.Options{})); got != "[0 1 2 damaged 3 4 5]" {
				t.Errorf("filled with %d: got %s", filler, got)
			}
		}
	}
}

func TestThePipelineWeighsTheSameEvidence(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		sketch := logtest.SeededSketch(seed, logtest.AllTargets)
		sketch.Codec, sketch.Compacted, sketch.Batches = 0, seed > 0, slices.Repeat(sketch.Batches, 1+7000/len(sketch.Batches))
		for i := range sketch.Hits {
			sketch.Hits[i].Batch += 6000 * (i % 2)
		}
		scene, lists := sketch.Build(), make([][]decode.Extent, 1)
		pipeline := decode.Pipeline{
			Jobs: 4, Logs: 1,
			Open:      func(int) (*decode.Log, error) { return sceneLog(scene), nil },
			NewWorker: func(func() error) decode.Worker { return &gatherer{lists: lists, weight: 4096, stopAt: -1} },
		}
		want := scanAll(t, sceneLog(scene), len(scene.Damaged), decode.Options{})
		if err := pipeline.Run(t.Context()); err != nil || !slices.EqualFunc(want, lists[0], sameExtent) {
			t.Errorf("seed %d: %v\n%s", seed, err, cmp.Diff(want, lists[0], cmp.Comparer(sameExtent)))
		}
	}
}

func TestAlignFindsABatch(t *testing.T) {
	t.Parallel()
	log := counting(1, 40_000)
	for _, from := range []int64{1, 100_001, int64(len(log.Bytes)) - 1000} {
		if got, ok := decode.Align(fileLog(log.Bytes), from); !ok || got < from || got > from+500 || !slices.Contains(log.Starts, got) {
			t.Errorf("from %d: got %d, %v", from, got, ok)
		}
	}
}

// FuzzEvidence gives a damaged log any indexes.
func FuzzEvidence(f *testing.F) {
	for seed := range uint64(3) {
		sketch := logtest.SeededSketch(seed, logtest.AllTargets)
		sketch.Batches = sketch.Batches[:5]
		scene := sketch.Build()
		f.Add(scene.Damaged[:len(scene.Bytes)], scene.Indexes.Offsets, scene.Indexes.Times, scene.Base, scene.End)
	}
	f.Fuzz(func(t *testing.T, data, offsets, times []byte, base, next int64) {
		log := fileLog(data)
		log.Base, log.Next = max(base, 0), next
		log.Evidence = func() decode.Evidence { return decode.Evidence{Index: offsets, TimeIndex: times} }
		last := log.Base - 1
		for _, p := range scanAll(t, log, len(data), decode.Options{MaxBatchBytes: 1 << 20}) {
			if p.Sound() && p.BaseOffset <= last {
				t.Fatalf("offset %d follows %d", p.BaseOffset, last)
			} else if p.Sound() {
				last = p.BaseOffset
			}
		}
	})
}
