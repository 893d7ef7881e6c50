package tiered

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"

	"kseg/internal/dev/buckettest"
	"kseg/internal/dev/logtest"
	"kseg/internal/store"
)

// More blocks than the cache holds, so that their memory is reused while others read.
func TestACompressedLogReadsAsTheSegmentFromManyCores(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.NewChaCha8([32]byte{})
	bucket := buckettest.Orders(buckettest.AivenCompressed, buckettest.Into(dir))
	bucket.ChunkSize = 100_000
	var batches []logtest.Batch
	var segment []byte
	for offset := range int64(70) {
		value := make([]byte, 1000)
		_, _ = random.Read(value)
		batches = append(batches, logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: offset, Value: bytes.Repeat(value, 250)}}})
		segment = batches[offset].Append(segment)
	}
	bucket.UploadBatches(nil, batches)

	tree, dirName := store.NewTree(store.Local{}), filepath.Join(dir, bucket.Folder())
	entries, _ := tree.List(t.Context(), dirName)
	segments, _ := GroupObjects(dirName, entries)
	log, err := NewStore(tree, new(Cache), segments).Open(t.Context(), segments[0].Path(Log))
	if err != nil || log.Info().Size() != int64(len(segment)) {
		t.Fatalf("got %v, %v", log, err)
	}
	defer closeRead(log)
	var readers sync.WaitGroup
	for reader := range 3 {
		readers.Go(func() {
			p := make([]byte, 70_001)
			for at := reader * len(segment) / 3; at < len(segment); at += len(p) {
				if n, _ := log.ReadAt(p, int64(at)); !bytes.Equal(p[:n], segment[at:min(at+len(p), len(segment))]) {
					t.Errorf("the bytes from %d on are wrong", at)
					return
				}
			}
		})
	}
	readers.Wait()
}
