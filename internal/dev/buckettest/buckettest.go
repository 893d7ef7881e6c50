// Package buckettest builds the objects of tiered storage, for tests and the
// benchmark. It shares no code with the parsers that it is there to check.
package buckettest

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"kseg/format"
	"kseg/index"
	"kseg/internal/dev/logtest"
)

// Layout is a plug-in's way to store a segment.
type Layout int

// The layouts.
const (
	Aiven Layout = iota
	AivenCompressed
	KafkaTest
	Pinterest
)

// ID is the nth of a series of topic or segment ids.
func ID(n int) string { return fmt.Sprintf("Id-%018dQ", n) }

// History is a log's leader epochs: each pair is an epoch and its first offset.
type History [][2]int64

// EpochAt is an offset's epoch, or 0.
func (h History) EpochAt(offset int64) (epoch int32) {
	for _, entry := range h {
		if entry[1] <= offset {
			epoch = int32(entry[0])
		}
	}
	return epoch
}

// Value is that of the record which Batches puts at an offset.
func (h History) Value(offset int64) string { return fmt.Sprintf("%d@%d", offset, h.EpochAt(offset)) }

// Batches has the offsets from first up to until, in threes, a second apart.
func (h History) Batches(first, until int64) (batches []logtest.Batch) {
	for base := first; base < until; base += 3 {
		b := logtest.Batch{Magic: 2, LeaderEpoch: h.EpochAt(base)}
		for offset := base; offset < base+3; offset++ {
			b.Records = append(b.Records, logtest.Record{Offset: offset, Timestamp: logtest.Epoch + 1000*offset, Value: []byte(h.Value(offset))})
		}
		batches = append(batches, b)
	}
	return batches
}

// Checkpoint is the text of leader-epoch-checkpoint, up to an offset.
func (h History) Checkpoint(until int64) []byte {
	h = slices.DeleteFunc(slices.Clone(h), func(entry [2]int64) bool { return entry[1] >= until })
	text := fmt.Appendf(nil, "0\n%d\n", len(h))
	for _, entry := range h {
		text = fmt.Appendf(text, "%d %d\n", entry[0], entry[1])
	}
	return text
}

// Partition is one partition in a bucket.
type Partition struct {
	Layout Layout
	// Prefix comes before each key.
	Prefix, Topic, TopicID string
	Number                 int
	ChunkSize              int
	// Put stores an object.
	Put func(key string, data []byte)

	uploads int
}

// Orders is partition 0 of the topic orders, in chunks of 200 bytes.
func Orders(layout Layout, put func(key string, data []byte)) *Partition {
	return &Partition{Layout: layout, Topic: "orders", TopicID: ID(0), ChunkSize: 200, Put: put}
}

// Into stores objects as files below dir.
func Into(dir string) func(key string, data []byte) {
	return func(key string, data []byte) {
		path := filepath.Join(dir, key)
		must(os.MkdirAll(filepath.Dir(path), 0o755))
		must(os.WriteFile(path, data, 0o644))
	}
}

func must(err error) {
	if err != nil {
		panic(err) // Only a mistake in a test, or a full disk, gets here.
	}
}

// Folder is the key of the partition's folder.
func (p *Partition) Folder() string {
	switch p.Layout {
	case KafkaTest:
		return fmt.Sprintf("%s%s-%d-%s", p.Prefix, p.Topic, p.Number, p.TopicID)
	case Pinterest:
		return fmt.Sprintf("%s%s-%d", p.Prefix, p.Topic, p.Number)
	}
	return fmt.Sprintf("%s%s-%s/%d", p.Prefix, p.Topic, p.TopicID, p.Number)
}

// Upload stores the offsets from first up to until as a leader with this history has them.
// It returns the key, less its suffix.
func (p *Partition) Upload(h History, first, until int64) string {
	return p.UploadBatches(h, h.Batches(first, until))
}

// UploadBatches is Upload for any batches.
func (p *Partition) UploadBatches(h History, batches []logtest.Batch) string {
	base, _ := batches[0].Offsets()
	_, last := batches[len(batches)-1].Offsets()
	var log []byte
	indexes, largest := index.NewBuilder(base, int64(min(p.ChunkSize, index.DefaultIntervalBytes))), int64(-1)
	for _, b := range batches {
		_, last := b.Offsets()
		indexes.Add(&format.Header{LastOffset: last, MaxTimestamp: b.MaxTimestamp()}, int64(len(log)))
		log, largest = b.Append(log), max(largest, b.MaxTimestamp())
	}
	indexes.Seal()
	p.uploads++
	key := fmt.Sprintf("%s/%020d-%s", p.Folder(), base, ID(p.uploads))
	parts := [][]byte{indexes.Offsets, indexes.Times, index.EncodeSnapshot(nil), h.Checkpoint(last + 1)}
	suffixes := []string{".index", ".timeindex", ".snapshot", ".leader_epoch_checkpoint"}
	if p.Layout == Pinterest {
		key, suffixes = fmt.Sprintf("%s/%020d", p.Folder(), base), suffixes[:2]
		p.Put(p.Folder()+"/offset.wm", fmt.Appendf(nil, "%020d", base))
	}
	if p.Layout >= KafkaTest {
		p.Put(key+".log", log)
		for i, suffix := range suffixes {
			p.Put(key+suffix, parts[i])
		}
		return key
	}

	stored, chunkIndex := p.transform(log)
	var spans string
	for i, name := range []string{"offset", "timestamp", "producerSnapshot", "leaderEpoch"} {
		spans += fmt.Sprintf(`%q:{"position":%d,"size":%d},`, name, len(slices.Concat(parts[:i]...)), len(parts[i]))
	}
	epochs := []string{fmt.Sprintf(`"%d":%d`, h.EpochAt(base), base)}
	for _, entry := range h {
		if base < entry[1] && entry[1] <= last {
			epochs = append(epochs, fmt.Sprintf(`"%d":%d`, entry[0], entry[1]))
		}
	}
	p.Put(key+".log", stored)
	p.Put(key+".indexes", slices.Concat(parts...))
	p.Put(key+".rsm-manifest", fmt.Appendf(nil, `{"version":"1","chunkIndex":{"originalChunkSize":%d,"originalFileSize":%d,%s},`+
		`"segmentIndexes":{%s"transaction":null},"compression":%t,"remoteLogSegmentMetadata":{"remoteLogSegmentId":{"topicIdPartition":`+
		`{"topicId":%q,"topicPartition":{"topic":%q,"partition":%d}},"id":%q},"startOffset":%d,"endOffset":%d,"maxTimestampMs":%d,`+
		`"brokerId":1,"eventTimestampMs":0,"segmentLeaderEpochs":{%s},"txnIdxEmpty":true}}`,
		p.ChunkSize, len(log), chunkIndex, spans, p.Layout == AivenCompressed, p.TopicID, p.Topic, p.Number, ID(p.uploads), base, last, largest,
		strings.Join(epochs, ",")))
	return key
}

var encoder = sync.OnceValue(func() *zstd.Encoder {
	// The plug-in's frames have their content's size, and no checksum.
	e, err := zstd.NewWriter(nil, zstd.WithSingleSegment(true), zstd.WithEncoderCRC(false), zstd.WithEncoderLevel(zstd.SpeedFastest))
	must(err)
	return e
})

func (p *Partition) transform(log []byte) (stored []byte, chunkIndex string) {
	if p.Layout == Aiven {
		return log, fmt.Sprintf(`"type":"fixed","transformedChunkSize":%d,"finalTransformedChunkSize":%d`, p.ChunkSize, (len(log)-1)%p.ChunkSize+1)
	}
	count := (len(log) + p.ChunkSize - 1) / p.ChunkSize
	sizes := binary.BigEndian.AppendUint32(nil, uint32(count))
	if count > 1 {
		// A base of 0, and a width of 4.
		sizes = append(sizes, 0, 0, 0, 0, 4)
	}
	for chunk := range slices.Chunk(log, p.ChunkSize) {
		frame := encoder().EncodeAll(chunk, nil)
		stored, sizes = append(stored, frame...), binary.BigEndian.AppendUint32(sizes, uint32(len(frame)))
	}
	return stored, fmt.Sprintf(`"type":"variable","transformedChunks":%q`, base64.StdEncoding.EncodeToString(encoder().EncodeAll(sizes, nil)))
}
