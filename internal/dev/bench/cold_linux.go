package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"

	"kseg/cmd"
	"kseg/internal/dev/cachetest"
	"kseg/internal/dev/disktest"
	"kseg/internal/dev/logtest"
)

const (
	diskCount = 4
	diskRate  = 200 * mib
)

func init() {
	sections["cold"] = (*bench).cold
	sections["disks"] = (*bench).disks
	makers["2-gib-node"] = workload{partitions: 4, segments: 2, segmentSize: 256 * mib}.writeNode
	for i := range diskCount {
		makers[fmt.Sprint("disk-", i)] = func(dir string) error {
			return logtest.WriteOrders(filepath.Join(dir, fmt.Sprint("orders-", i)), &logtest.Orders{PerBatch: 70}, 128*mib)
		}
	}
}

// cold times commands on a cleanly stopped node that is not in the page cache.
func (b *bench) cold() error {
	dir, err := b.storedWorkload("2-gib-node")
	if err != nil {
		return err
	}
	logs, err := filepath.Glob(filepath.Join(dir, "*", "*.log"))
	if err != nil {
		return err
	}
	names, commands := []string{"`cat`"}, [][]string{append([]string{"cat"}, logs...)}
	for _, command := range []string{"verify", "stats", "dump -r -o json"} {
		names, commands = append(names, "`"+command+"`"), append(commands, b.kseg(command+" LOG", dir))
	}
	if b.before != "" {
		names, commands = append(names, "`verify`, before"), append(commands, []string{b.before, "verify", dir})
	}
	results, err := measureCold(b.runs, dir, commands...)
	if err != nil {
		return err
	}
	fmt.Print("| job, cold | s | × `cat` | left in the cache | peak MiB |\n| --- | --: | --: | --: | --: |\n")
	for i, r := range results {
		fmt.Printf("| %s | %.2f | %.2f | %.1f%% | %.0f |\n", names[i], r.time.Seconds(), r.over(results[0]), 100*r.cachedShare, r.peakMiB)
	}
	return nil
}

// measureCold runs the commands in turn, and drops dir's files from the page cache before each.
func measureCold(runs int, dir string, commands ...[]string) ([]result, error) {
	results := make([]result, len(commands))
	for range runs {
		for i, args := range commands {
			if err := cachetest.Drop(dir); err != nil {
				return nil, err
			}
			once, err := runOnce(args, nil)
			if err != nil {
				return nil, err
			}
			pages, err := cachetest.Cached(dir)
			if err != nil {
				return nil, err
			}
			r := &results[i]
			r.rounds = append(r.rounds, once.time)
			r.time, r.readMiB, r.peakMiB = median(r.rounds), max(r.readMiB, once.readMiB), max(r.peakMiB, once.peakMiB)
			r.cachedShare = max(r.cachedShare, float64(bytes.Count(pages, []byte{1}))/float64(len(pages)))
		}
	}
	return results, nil
}

// disks runs kseg within this process, on directories that pass for disks of a fixed speed.
func (b *bench) disks() error {
	var dirs []string
	for i := range diskCount {
		dir, err := b.workload(fmt.Sprint("disk-", i))
		if err != nil {
			return err
		}
		dirs = append(dirs, dir)
	}
	fmt.Printf("| job, at %d MiB/s a disk | one disk, s | %d disks, s | × |\n| --- | --: | --: | --: |\n", diskRate/mib, diskCount)
	for _, command := range []string{"verify", "stats"} {
		var one, all result
		for range b.runs {
			if err := one.addOnDisks(command, dirs[:1]); err != nil {
				return err
			}
			if err := all.addOnDisks(command, dirs); err != nil {
				return err
			}
		}
		fmt.Printf("| `%s` | %.2f | %.2f | %.2f |\n", command, median(one.rounds).Seconds(), median(all.rounds).Seconds(), all.over(one))
	}
	return nil
}

func (r *result) addOnDisks(command string, dirs []string) error {
	var limiters []*rate.Limiter
	for range dirs {
		limiters = append(limiters, rate.NewLimiter(diskRate, 4*mib))
	}
	disks := disktest.Store{Dirs: dirs, BeforeRead: func(ctx context.Context, disk int, _ string, bytes int) error {
		return limiters[disk].WaitN(ctx, bytes)
	}}
	start := time.Now()
	if code := cmd.Run(context.Background(), append([]string{"kseg", command}, dirs...), cmd.Streams{Out: io.Discard, Err: os.Stderr, Disk: disks}); code != 0 {
		return fmt.Errorf("%s of %v: exit code %d", command, dirs, code)
	}
	r.rounds = append(r.rounds, time.Since(start))
	return nil
}
