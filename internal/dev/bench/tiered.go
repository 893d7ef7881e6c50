//go:build unix

package main

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"kseg/internal/dev/buckettest"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/s3test"
)

// bucketWorkload is one partition as Aiven's plug-in stores it, in the chunks of 4 MiB that its authors advise.
type bucketWorkload struct {
	name              string
	layout            buckettest.Layout
	segments, batches int
}

// A batch has 70 records in 15 KiB.
var bucketWorkloads = []bucketWorkload{
	{"bucket", buckettest.Aiven, 8, 4400},
	{"bucket-zstd", buckettest.AivenCompressed, 8, 4400},
	{"bucket-2000-segments", buckettest.AivenCompressed, 2000, 6},
}

const perBucketBatch = 70

func init() {
	sections["tiered"] = (*bench).tiered
	for _, w := range bucketWorkloads {
		makers[w.name] = w.write
	}
}

func (w bucketWorkload) write(dir string) error {
	partition, orders := buckettest.Orders(w.layout, buckettest.Into(dir)), &logtest.Orders{PerBatch: perBucketBatch}
	partition.ChunkSize = 4 * mib
	for range w.segments {
		batches := make([]logtest.Batch, w.batches)
		for i := range batches {
			batches[i] = orders.Batch()
		}
		partition.UploadBatches(buckettest.History{{0, 0}}, batches)
	}
	return nil
}

// countedFolder counts the requests for objects.
type countedFolder struct {
	s3test.Dir
	requests *atomic.Int64
}

func (f countedFolder) Open(key string) (io.ReadSeekCloser, error) {
	f.requests.Add(1)
	return f.Dir.Open(key)
}

func (b *bench) tiered() error {
	fmt.Print("| workload | `verify` of a copy, s | over S3, s | 30 ms a request, s | peak MiB | most requests, `find --offset` |\n" +
		"| --- | --: | --: | --: | --: | --: |\n")
	for _, w := range bucketWorkloads {
		dir, err := b.workload(w.name)
		if err == nil {
			err = b.tieredRow(w, dir)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) tieredRow(w bucketWorkload, dir string) error {
	var requests atomic.Int64
	near, far := s3test.Serve(countedFolder{s3test.Dir(dir), &requests}, 0), s3test.Serve(s3test.Dir(dir), 30*time.Millisecond)
	defer near.Close()
	defer far.Close()
	results, err := measure(min(b.runs, 3), b.kseg("verify LOG", dir), b.inBucket("verify LOG", near.URL), b.inBucket("verify LOG", far.URL))
	if err != nil {
		return err
	}
	const targets = 11
	var most int64
	for i := range int64(targets) {
		offset := i * (int64(w.segments*w.batches*perBucketBatch) - 1) / (targets - 1)
		requests.Store(0)
		if _, err := runOnce(b.inBucket(fmt.Sprint("find --offset ", offset, " LOG"), near.URL), nil); err != nil {
			return err
		}
		most = max(most, requests.Load())
	}
	fmt.Printf("| %s | %.2f | %.2f | %.2f | %.0f | %d |\n", w.name, results[0].time.Seconds(), results[1].time.Seconds(), results[2].time.Seconds(),
		max(results[0].peakMiB, results[1].peakMiB, results[2].peakMiB), most)
	return nil
}
