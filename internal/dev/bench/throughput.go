//go:build unix

package main

import (
	"cmp"
	"fmt"
	"strings"
)

// job is a row of the throughput table. In a command, LOG stands for the workload's log.
type job struct {
	workload, command string
	// target is the most that it should take, as a multiple of the floor, or 0.
	target float64
	// kafka is the flag that makes Kafka's tool do the nearest thing.
	kafka string
}

var jobs = []job{
	{"plain", "verify LOG", 1.4, "--deep-iteration"},
	{"single", "verify LOG", 1.2, "--deep-iteration"},
	{"lz4", "verify LOG", 0.9, "--deep-iteration"},
	{"snappy", "verify LOG", 0.85, "--deep-iteration"},
	{"zstd", "verify LOG", 0.7, "--deep-iteration"},
	{"gzip", "verify LOG", 0.7, "--deep-iteration"},
	{"plain", "dump-log --print-data-log --files LOG", 5, "--print-data-log"},
	{"plain", "dump -r -o json LOG", 8, "--print-data-log"},
	{"plain", "dump -r LOG", 8, "--print-data-log"},
	{"lz4", "dump -r -o json LOG", 4, "--print-data-log"},
	{"plain", "verify --jobs 1 LOG", 0, ""},
	{"plain", "stats LOG", 0, ""},
	{"plain", "txn --producers LOG", 0, ""},
	{"plain", "diff LOG LOG", 0, ""},
	{"plain", "salvage --dry-run LOG", 0, ""},
}

func (b *bench) kseg(command, path string) []string {
	args := []string{b.path("kseg")}
	for word := range strings.FieldsSeq(command) {
		args = append(args, strings.ReplaceAll(word, "LOG", path))
	}
	return args
}

func init() { sections["throughput"] = (*bench).throughput }

func (b *bench) throughput() error {
	heading, rule := "| job | workload | floor, s | kseg, s | × floor | target | peak MiB |", "| --- | --- | --: | --: | --: | --: | --: |"
	if b.kafka != "" {
		heading, rule = heading+" Kafka, s | × faster |", rule+" --: | --: |"
	}
	fmt.Printf("%s\n%s\n", heading, rule)
	kafkaTimes := map[string]result{}
	for _, j := range jobs {
		dir, err := b.workload(j.workload)
		if err != nil {
			return err
		}
		results, err := measure(b.runs, []string{b.path("floor"), firstLog(dir)}, b.kseg(j.command, firstLog(dir)))
		if err != nil {
			return err
		}
		floor, kseg, target := results[0], results[1], ""
		if j.target > 0 {
			if target = fmt.Sprint(j.target); kseg.over(floor) > j.target {
				target += ", missed"
			}
		}
		name := strings.NewReplacer(" --files LOG", "", " LOG", "").Replace(j.command)
		row := fmt.Sprintf("| `%s` | %s | %.2f | %.2f | %.2f | %s | %.0f |",
			name, j.workload, floor.time.Seconds(), kseg.time.Seconds(), kseg.over(floor), cmp.Or(target, "-"), kseg.peakMiB)

		switch key := j.workload + j.kafka; {
		case b.kafka == "":
		case j.kafka == "":
			row += " - | - |"
		default:
			// It takes long enough to be timed once.
			if _, timed := kafkaTimes[key]; !timed {
				if kafkaTimes[key], err = runOnce([]string{b.kafka, "--files", firstLog(dir), j.kafka}, nil); err != nil {
					return err
				}
			}
			row += fmt.Sprintf(" %.1f | %.0f |", kafkaTimes[key].time.Seconds(), kafkaTimes[key].over(kseg))
		}
		fmt.Println(row)
	}
	return nil
}
