package groups

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"

	"kseg/internal/finding"
)

// maxListedNames is how many groups or partitions a message names.
const maxListedNames = 8

// partitionFor follows GroupCoordinatorService.partitionFor, which uses Java's hash of the name.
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

// partitionCount gives a topic's number of partitions. If the metadata log does
// not have it, the count is the least that the directories' names allow.
func (r *reader) partitionCount(topic string) (count int, known bool) {
	if listed := r.image.Topic(topic); listed != nil && listed.PartitionCount() > 0 {
		return listed.PartitionCount(), true
	}
	const maxPartitions = 100_000
	// The listing has succeeded before.
	partitions, _ := r.cluster.CopiesOfTopic(topic)
	return min(int(slices.Max(append(numbersOf(partitions), -1))), maxPartitions) + 1, false
}

// coordinatorPartition is the partition of __consumer_offsets that a group's name hashes to, or -1.
func (r *reader) coordinatorPartition(group string) int32 {
	if topic := r.image.Topic(offsetsTopic); topic != nil && topic.PartitionCount() > 0 {
		return partitionFor(group, topic.PartitionCount())
	}
	return -1
}

// checkPlacement sets each group's CoordinatorPartition, and warns of the groups that the coordinator would look for in
// another partition.
func (r *reader) checkPlacement() {
	misplaced, firstSource := map[*Source][]string{}, map[string]*Source{}
	for _, g := range r.groups {
		g.CoordinatorPartition = r.coordinatorPartition(g.Name)
		switch other := firstSource[g.Name]; {
		case g.Misplaced():
			misplaced[g.Source] = append(misplaced[g.Source], fmt.Sprintf("%q (hashes to partition %d)", g.Name, g.CoordinatorPartition))
		case other != nil && g.CoordinatorPartition < 0:
			misplaced[g.Source] = append(misplaced[g.Source], fmt.Sprintf("%q (either here or in partition %d, which also has it)", g.Name, other.Partition.Number))
		}
		firstSource[g.Name] = g.Source
	}
	for _, source := range r.Sources {
		if p, names := source.Partition, misplaced[source]; names != nil {
			message := "The coordinator would not find these groups' records in this partition: " + finding.JoinFirst(names, maxListedNames) + "."
			r.findings = append(r.findings, p.Finding(finding.GroupMisplaced, p.Path(), message))
		}
	}
}

// checkOffsetsPartitions warns of the partitions of __consumer_offsets that were not read.
func (r *reader) checkOffsetsPartitions(read []int32) {
	count, known := r.partitionCount(offsetsTopic)
	unread := unreadPartitions(read, count)
	if name := r.request.Group; name != nil && (known || len(r.groups) > 0) {
		unread = slices.DeleteFunc(unread, func(number int32) bool { return number != r.coordinatorPartition(*name) })
	} else if len(unread) == 0 && !known && slices.ContainsFunc(r.groups, func(g *group) bool { return partitionFor(g.Name, count) != g.Source.Partition.Number }) {
		r.warnIncomplete(fmt.Sprintf("Some groups are not where their names hash to if %s has %d partitions. "+
			"Either it has more, and groups may be missing, or the coordinator would not find those groups.", offsetsTopic, count))
	}
	r.warnUnread("Groups", offsetsTopic, unread)
}

// checkSharePartitions warns of the partitions of __share_group_state that were not read.
func (r *reader) checkSharePartitions(read []int32) {
	if len(read) == 0 {
		r.warnIncomplete("The share groups' start offsets are in " + sharesTopic + ", which is not among the paths.")
		return
	}
	count, _ := r.partitionCount(sharesTopic)
	r.warnUnread("Start offsets of share groups", sharesTopic, unreadPartitions(read, count))
}

func unreadPartitions(read []int32, count int) (unread []int32) {
	for number := range int32(count) {
		if _, found := slices.BinarySearch(read, number); !found {
			unread = append(unread, number)
		}
	}
	return unread
}

func (r *reader) warnUnread(what, topic string, numbers []int32) {
	var names []string
	for _, number := range numbers {
		names = append(names, strconv.Itoa(int(number)))
	}
	if names != nil {
		r.warnIncomplete(fmt.Sprintf("%s may be missing. These partitions of %s are not among the paths: %s.", what, topic, finding.JoinFirst(names, maxListedNames)))
	}
}

func (r *reader) warnIncomplete(message string) {
	p := r.Sources[0].Partition
	path := p.Path()
	if p.LogDir != nil {
		path = p.LogDir.Path
	}
	r.findings = append(r.findings, finding.New(finding.GroupsIncomplete, path, message))
}
