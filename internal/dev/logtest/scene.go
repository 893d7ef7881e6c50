package logtest

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/index"
)

// Scene is a sketch made real: a damaged segment, the files that a broker would
// keep beside it, and what it held before.
type Scene struct {
	Shape
	// Log is the segment before the hits, and Damaged its file after them.
	*Log
	Damaged []byte
	Indexes *index.Builder
	// End is the offset after its last, and Producers the snapshot taken there.
	End       int64
	Producers []index.Producer
}

// Build makes the segment and deals it the hits.
func (s Sketch) Build() *Scene {
	scene := &Scene{Shape: s.Shape, End: s.Base, Indexes: index.NewBuilder(s.Base, s.IndexInterval)}
	var batches []Batch
	epoch := int32(3)
	for i, sketch := range s.Batches {
		b := s.batch(sketch, s.magic(i), scene.End)
		first, last := b.Offsets()
		if sketch.Elects {
			epoch++
		}
		if scene.End = last + 1; b.Magic == 2 {
			b.LeaderEpoch = epoch
		}
		if b.Magic == 2 && s.Idempotent {
			b.Producer = &Producer{ID: 7, Sequence: int32(first - s.Base)}
			scene.Producers = []index.Producer{{
				ID: 7, LastSequence: int32(last - s.Base), LastOffset: last, OffsetDelta: int32(last - first),
				Timestamp: b.MaxTimestamp(), CoordinatorEpoch: -1, OpenTransactionStart: -1,
			}}
		}
		batches = append(batches, b)
	}
	scene.Log = NewLog(batches...)
	for i := range batches {
		_, last := batches[i].Offsets()
		scene.Indexes.Add(&format.Header{LastOffset: last, MaxTimestamp: batches[i].MaxTimestamp()}, scene.Starts[i])
	}
	scene.Indexes.Seal()
	if scene.Damaged = slices.Clone(scene.Bytes); s.Padded {
		scene.Damaged = append(scene.Damaged, make([]byte, 20_000)...)
	}
	for _, hit := range s.Hits {
		scene.deal(hit)
	}
	return scene
}

func (s Sketch) magic(batch int) int8 {
	if s.Age < 3 {
		return int8(2 - s.Age)
	}
	return int8(3 * batch / len(s.Batches))
}

func (s Sketch) batch(sketch BatchSketch, magic int8, offset int64) Batch {
	b := Batch{Magic: magic}
	if sketch.Compressed && (magic == 2 || s.Codec != format.Zstd) {
		b.Codec = s.Codec
	}
	if magic < 2 && b.Codec == format.None {
		sketch.Records = 1
	}
	if s.Compacted {
		offset += sketch.Gap
	}
	for i := range sketch.Records {
		if i > 0 && s.Compacted && sketch.Sparse {
			offset++
		}
		record := Record{Offset: offset, Timestamp: Epoch + offset, Value: sketch.value(magic, offset, i)}
		if i%2 == sketch.ValueSize%2 {
			record.Key = fmt.Appendf(nil, "key-%d", offset)
		}
		b.Records, offset = append(b.Records, record), offset+1
	}
	return b
}

func (b BatchSketch) value(magic int8, offset int64, record int) []byte {
	text := bytes.Repeat([]byte("an order, "), b.ValueSize/10+1)[:b.ValueSize]
	switch {
	case b.Filling == Random:
		return Noise(rand.New(rand.NewPCG(uint64(offset), 2)), b.ValueSize)
	case b.Filling == Zeros:
		return make([]byte, 4*b.ValueSize)
	case b.Filling == Text || record != b.Records/2 && magic == 2:
		return text
	}
	var inner []byte
	for i := range int64(b.Inner) {
		// The offset is in the value too, so that no two batches have the same bytes.
		batch := Simple(magic, max(0, offset+b.InnerShift)+i, fmt.Sprintf("in the value at %d: %s", offset, text))
		batch.LeaderEpoch = 3
		inner = batch.Append(inner)
	}
	if b.Filling == BatchesInText {
		return slices.Concat(text, inner, text[:len(text)/4])
	}
	return inner
}

func (s *Scene) deal(hit Hit) {
	i := hit.Batch % len(s.Batches)
	start, end := int(s.Starts[i]), int(s.Starts[i+1])
	flip := func(from, to int) {
		bit := hit.At % (8 * (to - from))
		s.Damaged[to-1-bit/8] ^= 1 << (bit % 8)
	}
	zero := func(size int) {
		from := (start + hit.At%(end-start)) / size * size
		clear(s.Damaged[from:min(from+size, len(s.Damaged))])
	}
	switch hit.Target {
	case BaseOffset:
		flip(start, start+8)
	case Length:
		flip(start+8, start+12)
	case Magic:
		flip(start+16, start+17)
	case LeaderEpoch:
		flip(start+12, start+16)
	case Body:
		flip(start+17, end)
	case Page:
		zero(4096)
	case Sector:
		zero(512)
	}
}

// Intact reports whether the hits have spared batch i.
func (s *Scene) Intact(i int) bool {
	return bytes.Equal(s.Bytes[s.Starts[i]:s.Starts[i+1]], s.Damaged[s.Starts[i]:s.Starts[i+1]])
}

// Write makes dir a partition with the damaged segment and, if that is closed, one more.
func (s *Scene) Write(dir string) error {
	epochs, last := []byte(nil), int32(0)
	for i := range s.Batches {
		if first, _ := s.Batches[i].Offsets(); s.Batches[i].LeaderEpoch > last {
			last = s.Batches[i].LeaderEpoch
			epochs = fmt.Appendf(epochs, "%d %d\n", last, first)
		}
	}
	files := map[string][]byte{
		Path(dir, s.Base, ".log"): s.Damaged, Path(dir, s.Base, ".index"): s.Indexes.Offsets, Path(dir, s.Base, ".timeindex"): s.Indexes.Times,
		Path(dir, s.End, ".snapshot"):                 index.EncodeSnapshot(s.Producers),
		filepath.Join(dir, "leader-epoch-checkpoint"): fmt.Appendf(nil, "0\n%d\n%s", bytes.Count(epochs, []byte("\n")), epochs),
	}
	err := os.MkdirAll(dir, 0o755)
	if s.Closed {
		after := Simple(s.Batches[len(s.Batches)-1].Magic, s.End, "the next segment")
		after.LeaderEpoch = last
		err = cmp.Or(err, WriteBatches(dir, s.End, after))
	}
	for path, data := range files {
		err = cmp.Or(err, os.WriteFile(path, data, 0o644))
	}
	return err
}
