//go:build unix

package main

import (
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// workload is a log directory of equal partitions with equal segments.
type workload struct {
	codec                format.Codec
	perBatch             int
	partitions, segments int
	segmentSize          int64
}

var workloads = map[string]workload{
	"plain":  {format.None, 70, 1, 1, gib},
	"single": {format.None, 1, 1, 1, gib},
	"snappy": {format.Snappy, 70, 1, 1, 256 * mib},
	"lz4":    {format.LZ4, 70, 1, 1, 256 * mib},
	"zstd":   {format.Zstd, 70, 1, 1, 256 * mib},
	"gzip":   {format.Gzip, 70, 1, 1, 256 * mib},

	"10-gib":           {format.None, 70, 1, 10, gib},
	"1000-segments":    {format.None, 70, 1, 1000, 96 << 10},
	"10000-segments":   {format.None, 70, 1, 10_000, 96 << 10},
	"500-segments":     {format.None, 70, 1, 500, 96 << 10},
	"5000-segments":    {format.None, 70, 1, 5000, 96 << 10},
	"400-partitions":   {format.None, 70, 400, 1, 96 << 10},
	"4000-partitions":  {format.None, 70, 4000, 1, 96 << 10},
	"1000-partitions":  {format.None, 70, 1000, 1, 96 << 10},
	"10000-partitions": {format.None, 70, 10_000, 1, 96 << 10},
}

// workload returns the log directory, with its files in the page cache. kseg itself would not bring them there.
func (b *bench) workload(name string) (string, error) {
	dir, err := b.storedWorkload(name)
	if err != nil {
		return "", err
	}
	return dir, warm(dir)
}

func warm(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(io.Discard, file)
		return err
	})
}

// storedWorkload returns the log directory, and has it made if it is not there. That
// happens in another process, since a child's peak memory counts its parent's.
func (b *bench) storedWorkload(name string) (string, error) {
	dir := b.path(name + ".d")
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	log.Printf("making %s", dir)
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	maker := exec.Command(self, "-dir", b.dir, "-make", name)
	maker.Stderr = os.Stderr
	return dir, maker.Run()
}

func init() {
	for name, w := range workloads {
		makers[name] = w.write
	}
}

func makeWorkload(root, name string) error {
	write, known := makers[name]
	if !known {
		return fmt.Errorf("there is no workload %q", name)
	}
	staging := filepath.Join(root, name+".partial")
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	if err := os.MkdirAll(staging, 0o755); err != nil {
		return err
	}
	if err := write(staging); err != nil {
		return err
	}
	return os.Rename(staging, filepath.Join(root, name+".d"))
}

func (w workload) write(dir string) error {
	for partition := range w.partitions {
		orders := &logtest.Orders{Codec: w.codec, PerBatch: w.perBatch}
		for range w.segments {
			if err := logtest.WriteOrders(filepath.Join(dir, fmt.Sprintf("orders-%d", partition)), orders, w.segmentSize); err != nil {
				return err
			}
		}
	}
	return nil
}

func firstPartition(dir string) string { return filepath.Join(dir, "orders-0") }

func firstLog(dir string) string { return logtest.Path(firstPartition(dir), 0, ".log") }
