//go:build unix

package main

import (
	"fmt"
	"path/filepath"

	"kseg/internal/dev/logtest"
)

// commitWorkloads are logs of __consumer_offsets, in segments of 128 MiB.
var commitWorkloads = []struct {
	name                   string
	gibs, groups, perBatch int
}{
	{"commits", 1, 10_000, 10},
	{"commits-single", 1, 10_000, 1},
	{"commits-10-gib", 10, 100_000, 10},
}

func init() {
	const segments = 8
	sections["groups"] = (*bench).groups
	for _, w := range commitWorkloads {
		makers[w.name] = func(dir string) error {
			commits := &logtest.Commits{Groups: w.groups, PerBatch: w.perBatch}
			for range segments * w.gibs {
				if err := commits.WriteSegment(filepath.Join(dir, "__consumer_offsets-0"), gib/segments); err != nil {
					return err
				}
			}
			return nil
		}
	}
}

func (b *bench) groups() error {
	fmt.Print("| workload | GiB | group-partitions | `verify` s | `groups -o json` s | × `verify` | s a GiB | peak MiB |\n")
	fmt.Print("| --- | --: | --: | --: | --: | --: | --: | --: |\n")
	for _, w := range commitWorkloads {
		dir, err := b.workload(w.name)
		if err != nil {
			return err
		}
		runs := b.runs
		if w.gibs > 1 {
			runs = 1
		}
		results, err := measure(runs, b.kseg("verify LOG", dir), b.kseg("groups -o json LOG", dir))
		if err != nil {
			return err
		}
		verify, groups := results[0], results[1]
		fmt.Printf("| %s | %d | %d | %.2f | %.2f | %.1f | %.2f | %.0f |\n", w.name, w.gibs, 10*w.groups,
			verify.time.Seconds(), groups.time.Seconds(), groups.over(verify), groups.time.Seconds()/float64(w.gibs), groups.peakMiB)
	}
	return nil
}
