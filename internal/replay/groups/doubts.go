package groups

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"kseg/internal/finding"
)

// usualPartitions is the default size of each coordinator's topic.
const usualPartitions = 50

// partitionFor is the partition of __consumer_offsets that holds a group, by Java's hash of its name.
func partitionFor(group string, partitions int) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % int32(partitions)
}

// narrow leaves only the partition of the group that is wanted, where the metadata log tells which that is.
func (r *reader) narrow(numbers []int32) []int32 {
	if topic := r.image.Topic(offsetsTopic); topic != nil && topic.PartitionCount() > 0 && r.request.Group != nil {
		if home := partitionFor(*r.request.Group, topic.PartitionCount()); slices.Contains(numbers, home) {
			return []int32{home}
		}
	}
	return numbers
}

// absentOffsets warns of the partitions of __consumer_offsets that were not read.
func (r *reader) absentOffsets(read []int32) []finding.Finding {
	count, known := r.partitionCount(offsetsTopic, read)
	absent := absentNumbers(read, count)
	switch {
	case r.request.Group != nil && len(r.groups) > 0:
		return nil
	case r.request.Group != nil && known:
		home := partitionFor(*r.request.Group, count)
		absent = slices.DeleteFunc(absent, func(n int32) bool { return n != home })
	case len(absent) == 0 && !known && count != usualPartitions:
		for g := range r.groups {
			if partitionFor(g.Name, count) != g.Source.Partition.Number {
				return r.incomplete(fmt.Sprintf("The groups' names show that %s has more partitions than the %d here, so groups may be missing.", offsetsTopic, count))
			}
		}
	}
	if len(absent) == 0 {
		return nil
	}
	return r.incomplete(fmt.Sprintf("The answer lacks any groups in %s, which the paths do not hold.", describeNumbers(offsetsTopic, absent)))
}

// absentShares warns of the partitions of __share_group_state that were not read.
func (r *reader) absentShares(read []int32) []finding.Finding {
	count, _ := r.partitionCount(sharesTopic, read)
	if len(read) == 0 {
		return r.incomplete("The share groups' start offsets are in " + sharesTopic + ", which the paths do not hold.")
	}
	if absent := absentNumbers(read, count); len(absent) > 0 {
		return r.incomplete(fmt.Sprintf("The answer lacks any start offsets of share groups in %s, which the paths do not hold.", describeNumbers(sharesTopic, absent)))
	}
	return nil
}

// partitionCount is the least that the partitions' names allow, if it is not known.
func (r *reader) partitionCount(topic string, read []int32) (count int, known bool) {
	if listed := r.image.Topic(topic); listed != nil && listed.PartitionCount() > 0 {
		return listed.PartitionCount(), true
	}
	if len(read) == 0 {
		return 0, false
	}
	const mostPartitions = 100_000
	return min(int(slices.Max(r.cluster.Numbers(topic))), mostPartitions) + 1, false
}

func absentNumbers(read []int32, count int) []int32 {
	var absent []int32
	for number := range int32(count) {
		if _, found := slices.BinarySearch(read, number); !found {
			absent = append(absent, number)
		}
	}
	return absent
}

func describeNumbers(topic string, numbers []int32) string {
	const listed = 8
	if len(numbers) == 1 {
		return fmt.Sprintf("%s-%d", topic, numbers[0])
	}
	var words []string
	for _, number := range numbers[:min(len(numbers), listed)] {
		words = append(words, strconv.Itoa(int(number)))
	}
	if len(numbers) > listed {
		words = append(words, "...")
	}
	return fmt.Sprintf("%d partitions of %s (%s)", len(numbers), topic, strings.Join(words, ", "))
}

func (r *reader) incomplete(message string) []finding.Finding {
	p := r.Sources[0].Partition
	path := p.Path()
	if p.LogDir != nil {
		path = p.LogDir.Path
	}
	return []finding.Finding{finding.New(finding.GroupsIncomplete, path, message)}
}

func moment(timestamp int64) string {
	return fmt.Sprintf("%s (%d)", time.UnixMilli(timestamp).UTC().Format("2006-01-02T15:04:05.000Z"), timestamp)
}

// report passes on what is wrong with each log that the answer rests on, and then the rest.
func (r *reader) report(rest []finding.Finding) error {
	var all []finding.Finding
	latest := r.Sources[0]
	for i, source := range r.Sources {
		p := source.Partition
		for _, err := range r.concerns[i].failures {
			r.request.Reporter.Failure(err)
		}
		if all = append(all, r.concerns[i].findings...); source.Stale {
			message := fmt.Sprintf("Node %d's replica had fallen out of sync, so what node %d has written since offset %d is missing.",
				source.NodeID, r.image.Leader(p.Topic, p.Number), source.Offset)
			all = append(all, p.Finding(finding.StaleReplica, p.Path(), message))
		}
		if source.Earliest > latest.Earliest {
			latest = source
		}
	}
	if p := latest.Partition; r.TooEarly {
		message := "The disks no longer reach back that far. The earliest state that they hold is that of " + moment(latest.Earliest) + "."
		all = append(all, p.Finding(finding.HistoryGone, p.Path(), message))
	}
	for _, f := range append(all, rest...) {
		if err := r.request.Reporter.Finding(f); err != nil {
			return err
		}
	}
	return nil
}
