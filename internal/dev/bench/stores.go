//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"kseg/format"
	"kseg/internal/dev/buckettest"
	"kseg/internal/dev/s3test"
)

func init() {
	sections["archives"], sections["s3"], sections["listing"] = (*bench).archives, (*bench).s3, (*bench).listing
	makers["archives"] = makeArchives
	makers["16-segments"] = workload{format.None, 70, 4, 4, 64 * mib}.write
}

// makeArchives packs 512 MiB of logs with the system's tar, gzip and zip.
func makeArchives(dir string) error {
	if err := (workload{format.None, 70, 4, 2, 64 * mib}).write(filepath.Join(dir, "data")); err != nil {
		return err
	}
	pack := exec.Command("sh", "-c", "tar cf data.tar data && gzip -k data.tar && zip -qr data.zip data")
	pack.Dir, pack.Stderr = dir, os.Stderr
	return pack.Run()
}

func (b *bench) archives() error {
	dir, err := b.workload("archives")
	if err != nil {
		return err
	}
	target, err := os.MkdirTemp(b.dir, "unpacked")
	if err != nil {
		return err
	}
	defer os.RemoveAll(target)
	data := filepath.Join(dir, "data")
	fmt.Print("| `verify` of | s | against | s | ratio | peak MiB |\n| --- | --: | --- | --: | --: | --: |\n")
	for _, j := range []struct {
		ending, name string
		peer         []string
		runs         int
	}{
		{".tar", "`verify` of the folder", b.kseg("verify LOG", data), 3 * b.runs},
		{".tar.gz", "`tar xzf`", []string{"tar", "xzf", data + ".tar.gz", "-C", target}, min(b.runs, 3)},
		{".zip", "`unzip`", []string{"unzip", "-qo", data + ".zip", "-d", target}, min(b.runs, 3)},
	} {
		results, err := measure(j.runs, b.kseg("verify LOG", data+j.ending), j.peer)
		if err != nil {
			return err
		}
		own, peer := results[0], results[1]
		fmt.Printf("| `%s` | %.2f | %s | %.2f | %.2f | %.0f |\n", j.ending, own.time.Seconds(), j.name, peer.time.Seconds(), own.over(peer), own.peakMiB)
	}
	return nil
}

func (b *bench) inBucket(command, endpoint string) []string {
	return append(b.kseg(command, "s3://"+s3test.Bucket), "--endpoint-url", endpoint)
}

func (b *bench) s3() error {
	fmt.Print("| `verify` over S3 | no delay, s | 30 ms a request, s | share of the rate | peak MiB |\n| --- | --: | --: | --: | --: |\n")
	for _, name := range []string{"plain", "16-segments", "1000-segments"} {
		dir, err := b.workload(name)
		if err != nil {
			return err
		}
		near, far := s3test.Serve(s3test.Dir(dir), 0), s3test.Serve(s3test.Dir(dir), 30*time.Millisecond)
		results, err := measure(b.runs, b.inBucket("verify LOG", near.URL), b.inBucket("verify LOG", far.URL))
		near.Close()
		far.Close()
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.2f | %.2f | %.0f%% | %.0f |\n", name, results[0].time.Seconds(), results[1].time.Seconds(),
			100*results[0].over(results[1]), max(results[0].peakMiB, results[1].peakMiB))
	}
	return nil
}

// listing looks an offset up in every partition of a bucket, and so lists all of it.
func (b *bench) listing() error {
	partition := newUploads()
	fmt.Print("| objects | partitions | s | µs an object | peak MiB |\n| --: | --: | --: | --: | --: |\n")
	for _, partitions := range []int{10, 100, 1000} {
		partition.copies = partitions
		server := s3test.Serve(partition, 0)
		once, err := runOnce(b.inBucket("find --offset 100 LOG", server.URL), nil)
		if server.Close(); err != nil {
			return err
		}
		objects := len(partition.entries) * partitions
		fmt.Printf("| %d | %d | %.2f | %.1f | %.0f |\n", objects, partitions, once.time.Seconds(), once.time.Seconds()*1e6/float64(objects), once.peakMiB)
	}
	return nil
}

// uploads is a topic in Aiven's layout, whose partitions are copies of one.
type uploads struct {
	topic   string
	entries []s3test.Entry
	objects map[string][]byte
	copies  int
}

func newUploads() *uploads {
	const segments, perSegment = 334, 3
	u := &uploads{objects: map[string][]byte{}}
	partition := buckettest.Orders(buckettest.Aiven, func(key string, data []byte) {
		// Room for any partition's number keeps the manifests' sizes the same.
		u.objects[path.Base(key)] = bytes.Replace(data, []byte(`"partition":0`), []byte(`"partition":    0`), 1)
	})
	for i := range int64(segments) {
		partition.Upload(buckettest.History{{0, 0}}, i*perSegment, (i+1)*perSegment)
	}
	for _, name := range slices.Sorted(maps.Keys(u.objects)) {
		u.entries = append(u.entries, s3test.Entry{Name: name, Size: int64(len(u.objects[name]))})
	}
	u.topic = path.Dir(partition.Folder()) + "/"
	return u
}

func (u *uploads) List(folder string) (entries []s3test.Entry) {
	switch folder {
	case "":
		return []s3test.Entry{{Name: u.topic}}
	case u.topic:
		for number := range u.copies {
			entries = append(entries, s3test.Entry{Name: fmt.Sprint(number, "/")})
		}
		slices.SortFunc(entries, func(a, b s3test.Entry) int { return strings.Compare(a.Name, b.Name) })
		return entries
	}
	if _, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(folder, u.topic), "/")); err != nil {
		return nil
	}
	return u.entries
}

func (u *uploads) Open(key string) (io.ReadSeekCloser, error) {
	number := fmt.Appendf(nil, `"partition":%5s`, path.Base(path.Dir(key)))
	return inMemory{bytes.NewReader(bytes.Replace(u.objects[path.Base(key)], []byte(`"partition":    0`), number, 1))}, nil
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }
