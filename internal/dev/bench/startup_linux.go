package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

func init() {
	sections["startup"] = (*bench).startup
	makers["10-gib-node"] = workload{partitions: 10, segments: 4, segmentSize: 256 * mib}.writeNode
	makers["1000-partition-node"] = workloads["1000-partitions"].writeNode
}

// startup times verify on cleanly stopped nodes that are not in the page cache.
func (b *bench) startup() error {
	fmt.Print("| node, cold | `verify`, s | `--startup-only`, s | MiB read from the disk | % of `verify`'s |\n| --- | --: | --: | --: | --: |\n")
	for _, name := range []string{"10-gib-node", "1000-partition-node", "10000-partition-node"} {
		dir, err := b.workload(name)
		if err != nil {
			return err
		}
		whole, err := measureCold(b.runs, b.kseg("verify --strict LOG", dir), dir)
		if err != nil {
			return err
		}
		part, err := measureCold(b.runs, b.kseg("verify --strict --startup-only LOG", dir), dir)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.2f | %.2f | %.1f | %.2f |\n", name, whole.time.Seconds(), part.time.Seconds(), part.readMiB, 100*part.readMiB/whole.readMiB)
	}
	return nil
}

// measureCold drops a directory's files from the page cache before each run.
func measureCold(runs int, args []string, dir string) (all result, err error) {
	syscall.Sync()
	for range runs {
		if err := filepath.WalkDir(dir, dropFromCache); err != nil {
			return all, err
		}
		once, err := runOnce(args, nil)
		if err != nil {
			return all, err
		}
		all.rounds, all.readMiB = append(all.rounds, once.time), max(all.readMiB, once.readMiB)
	}
	all.time = median(all.rounds)
	return all, nil
}

func dropFromCache(path string, _ fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
}
