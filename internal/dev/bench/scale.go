//go:build unix

package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

func init() { sections["scale"], sections["look-ups"] = (*bench).scale, (*bench).lookUps }

func (b *bench) scale() error {
	fmt.Print("| job | workload | GiB | s | s a GiB | peak MiB | × before |\n| --- | --- | --: | --: | --: | --: | --: |\n")
	for _, j := range [][2]string{
		{"verify LOG", "plain"}, {"verify LOG", "10-gib"}, {"dump -r -o json LOG", "plain"}, {"dump -r -o json LOG", "10-gib"},
		{"verify LOG", "1000-segments"}, {"verify LOG", "10000-segments"}, {"verify LOG", "1000-partitions"}, {"verify LOG", "10000-partitions"},
	} {
		dir, err := b.workload(j[1])
		if err != nil {
			return err
		}
		fewFiles := []string{"sh", "-c", `ulimit -n 256 && exec "$@"`, "sh"}
		commands, runs := b.withBefore(b.kseg(j[0], dir)), b.runs
		for i := range commands {
			commands[i] = slices.Concat(fewFiles, commands[i])
		}
		if j[1] == "10-gib" {
			runs = min(runs, 3)
		}
		results, err := measure(runs, commands...)
		if err != nil {
			return err
		}
		w, r := workloads[j[1]], results[0]
		size := float64(w.segmentSize) * float64(w.partitions*w.segments) / gib
		before := "-"
		if len(results) > 1 {
			before = fmt.Sprintf("%.2f", r.over(results[1]))
		}
		fmt.Printf("| `%s` | %s | %.2f | %.2f | %.2f | %.0f | %s |\n",
			strings.TrimSuffix(j[0], " LOG"), j[1], size, r.time.Seconds(), r.time.Seconds()/size, r.peakMiB, before)
	}
	return b.slowReader()
}

// slowReader dumps into a pipe that is left full for a while, and then read in sips.
func (b *bench) slowReader() error {
	dir, err := b.workload("plain")
	if err != nil {
		return err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	go func() {
		defer reader.Close()
		time.Sleep(2 * time.Second)
		for err := error(nil); err == nil; time.Sleep(time.Millisecond) {
			_, err = io.CopyN(io.Discard, reader, mib)
		}
	}()
	slow, err := runOnce(b.kseg("dump -r -o json LOG", dir), writer)
	fmt.Printf("\nInto a slow pipe, `dump -r -o json` of plain peaks at %.0f MiB.\n", slow.peakMiB)
	return cmp.Or(err, writer.Close())
}

// lookUps times each beside --version, which is the time to start.
func (b *bench) lookUps() error {
	fmt.Print("| job | workload | ms | less the start | before, ms | less the start |\n| --- | --- | --: | --: | --: | --: |\n")
	for _, j := range [][2]string{
		{"find --offset 3000000 LOG", "plain"}, {"find --offset 300000 LOG", "1000-segments"},
		{"find --time 1790003000000 LOG", "plain"}, {"dump -r --from-offset 3000000 -n 10 LOG", "plain"}, {"dump -r --tail 10 LOG", "plain"},
	} {
		dir, err := b.workload(j[1])
		if err != nil {
			return err
		}
		jobs, starts := b.withBefore(b.kseg(j[0], firstPartition(dir))), b.withBefore(b.kseg("--version", ""))
		results, err := measure(20*b.runs, slices.Concat(jobs, starts)...)
		if err != nil {
			return err
		}
		cells := []string{"-", "-", "-", "-"}
		for i := range jobs {
			ms, start := results[i].time.Seconds()*1000, results[len(jobs)+i].time.Seconds()*1000
			cells[2*i], cells[2*i+1] = fmt.Sprintf("%.1f", ms), fmt.Sprintf("%.1f", ms-start)
		}
		fmt.Printf("| `%s` | %s | %s |\n", strings.TrimSuffix(j[0], " LOG"), j[1], strings.Join(cells, " | "))
	}
	return nil
}
