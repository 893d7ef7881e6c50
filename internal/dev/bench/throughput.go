//go:build unix

package main

import (
	"fmt"
	"strings"
)

// job is a row of the throughput table. In a command, LOG stands for the workload's log.
type job struct {
	workload, command string
	// kafka is the flag that makes Kafka's tool do the nearest thing.
	kafka string
}

var jobs = []job{
	{"plain", "verify LOG", "--deep-iteration"},
	{"single", "verify LOG", "--deep-iteration"},
	{"lz4", "verify LOG", "--deep-iteration"},
	{"snappy", "verify LOG", "--deep-iteration"},
	{"zstd", "verify LOG", "--deep-iteration"},
	{"gzip", "verify LOG", "--deep-iteration"},
	{"plain", "dump-log --print-data-log --files LOG", "--print-data-log"},
	{"plain", "dump -r -o json LOG", "--print-data-log"},
	{"plain", "dump -r LOG", "--print-data-log"},
	{"lz4", "dump -r -o json LOG", "--print-data-log"},
	{"plain", "verify --jobs 1 LOG", ""},
	{"plain", "stats LOG", ""},
	{"plain", "txn --producers LOG", ""},
	{"plain", "diff LOG LOG", ""},
	{"plain", "salvage --dry-run LOG", ""},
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
	heading, rule := "| job | workload | floor, s | kseg, s | × floor | peak MiB |", "| --- | --- | --: | --: | --: | --: |"
	if b.before != "" {
		heading, rule = heading+" × before |", rule+" --: |"
	}
	if b.kafka != "" {
		heading, rule = heading+" Kafka, s |", rule+" --: |"
	}
	fmt.Printf("%s\n%s\n", heading, rule)
	kafkaTimes := map[string]result{}
	for _, j := range jobs {
		dir, err := b.workload(j.workload)
		if err != nil {
			return err
		}
		results, err := measure(b.runs, b.withBefore([]string{b.path("floor"), firstLog(dir)}, b.kseg(j.command, firstLog(dir)))...)
		if err != nil {
			return err
		}
		floor, kseg := results[0], results[1]
		name := strings.NewReplacer(" --files LOG", "", " LOG", "").Replace(j.command)
		row := fmt.Sprintf("| `%s` | %s | %.2f | %.2f | %.2f | %.0f |", name, j.workload, floor.time.Seconds(), kseg.time.Seconds(), kseg.over(floor), kseg.peakMiB)
		if b.before != "" {
			row += fmt.Sprintf(" %.2f |", kseg.over(results[2]))
		}

		switch key := j.workload + j.kafka; {
		case b.kafka == "":
		case j.kafka == "":
			row += " - |"
		default:
			// It takes long enough to be timed once.
			if _, timed := kafkaTimes[key]; !timed {
				if kafkaTimes[key], err = runOnce([]string{b.kafka, "--files", firstLog(dir), j.kafka}, nil); err != nil {
					return err
				}
			}
			row += fmt.Sprintf(" %.1f |", kafkaTimes[key].time.Seconds())
		}
		fmt.Println(row)
	}
	return nil
}

// withBefore adds the last command again for the earlier kseg, if one was given.
func (b *bench) withBefore(commands ...[]string) [][]string {
	if b.before == "" {
		return commands
	}
	return append(commands, append([]string{b.before}, commands[len(commands)-1][1:]...))
}
