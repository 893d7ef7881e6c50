//go:build unix

package main

import (
	"fmt"
	"path/filepath"

	"kseg/internal/dev/logtest"
	"kseg/internal/dev/logtest/kraft"
)

// metadataShape is a snapshot, and a log that elects each partition anew, rounds times.
type metadataShape struct {
	name                     string
	topics, perTopic, rounds int
}

var metadataShapes = []metadataShape{
	{"200k-partitions", 10_000, 20, 0}, {"200k-topics", 200_000, 1, 0}, {"2m-partitions", 100_000, 20, 0}, {"2m-elections", 10_000, 20, 10},
}

func init() {
	sections["topics"] = (*bench).topics
	for _, shape := range metadataShapes {
		makers[shape.name] = shape.write
	}
}

func (b *bench) topics() error {
	fmt.Print("| workload | partitions | log records | table s | peak MiB | JSON s | peak MiB |\n| --- | --: | --: | --: | --: | --: | --: |\n")
	for _, shape := range metadataShapes {
		dir, err := b.workload(shape.name)
		if err != nil {
			return err
		}
		results, err := measure(min(b.runs, 2), b.kseg("topics LOG", dir), b.kseg("topics -o json LOG", dir))
		if err != nil {
			return err
		}
		partitions := shape.topics * shape.perTopic
		fmt.Printf("| %s | %d | %d | %.2f | %.0f | %.2f | %.0f |\n", shape.name, partitions, partitions*shape.rounds,
			results[0].time.Seconds(), results[0].peakMiB, results[1].time.Seconds(), results[1].peakMiB)
	}
	return nil
}

func (s metadataShape) write(root string) error {
	dir, end := filepath.Join(root, "__cluster_metadata-0"), int64(s.topics*(s.perTopic+2))
	replicas := func(n int) []int32 { return []int32{int32(n % 50), int32((n + 1) % 50), int32((n + 2) % 50)} }
	err := kraft.WriteSnapshot(dir, end, func(yield func(kraft.Record) bool) {
		for topic := range s.topics {
			name := fmt.Sprintf("team-%d.events-%d", topic%97, topic)
			_, _ = yield(kraft.Topic(name, topic)), yield(kraft.Set(kraft.OfTopic, name, "retention.ms", "259200000"))
			for number := range s.perTopic {
				yield(kraft.Partition(topic, int32(number), replicas(topic+number)...))
			}
		}
	})
	if s.rounds == 0 && err == nil {
		// A controller always has an active segment.
		err = logtest.WriteBatches(dir, end)
	}
	for round := 0; round < s.rounds && err == nil; round++ {
		base, batches := end, make([]logtest.Batch, s.topics)
		for topic := range batches {
			batches[topic] = logtest.Batch{Magic: 2, LeaderEpoch: 1}
			for number := range s.perTopic {
				isr := replicas(topic + number)
				record := logtest.Record{Offset: end, Timestamp: kraft.TimeOf(end), Value: kraft.Elect(topic, int32(number), isr[round%3], isr, nil)}
				batches[topic].Records, end = append(batches[topic].Records, record), end+1
			}
		}
		err = logtest.WriteBatches(dir, base, batches...)
	}
	return err
}
