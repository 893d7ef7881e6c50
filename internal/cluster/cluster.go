// Package cluster knows which log directories are one node, which partition
// directories are replicas of each other, and which replica is best.
package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
)

// Cluster is the log directories of one cluster, as far as they were given. It is
// not for use on several goroutines at once.
type Cluster struct {
	// ID is empty if no meta.properties gives it.
	ID string
	// Dirs include those of the given partitions.
	Dirs []*logdir.LogDir

	// givenCopies has each partition's directories among the paths, and cachedCopies the results of Copies.
	givenCopies, cachedCopies map[kafka.TopicPartition][]*logdir.Partition
}

// New refuses the directories of two clusters, and one whose meta.properties cannot be read.
func New(found logdir.Found) (*Cluster, error) {
	c := &Cluster{givenCopies: map[kafka.TopicPartition][]*logdir.Partition{}, cachedCopies: map[kafka.TopicPartition][]*logdir.Partition{}}
	dirs := slices.Concat(found.LogDirs, found.SiblingDirs)
	for _, p := range found.Partitions {
		p = p.Whole()
		if dirs = append(dirs, p.LogDir); !slices.ContainsFunc(c.givenCopies[p.Name()], func(q *logdir.Partition) bool { return q.Path() == p.Path() }) {
			c.givenCopies[p.Name()] = append(c.givenCopies[p.Name()], p)
		}
	}
	var first *logdir.LogDir
	seen := map[*logdir.LogDir]bool{nil: true}
	for _, dir := range dirs {
		if seen[dir] {
			continue
		}
		seen[dir], c.Dirs = true, append(c.Dirs, dir)
		switch id := IDOfDir(dir); {
		case errors.Is(dir.Meta().Err, fs.ErrPermission):
			return nil, logdir.InputError(dir.Meta().Path, dir.Meta().Err)
		case id == "" || id == c.ID:
		case first == nil:
			first, c.ID = dir, id
		default:
			return nil, fmt.Errorf("%s is of cluster %q, but %s is of cluster %q; give the log directories of one cluster", first.Path, c.ID, dir.Path, id)
		}
	}
	return c, nil
}

// IDOfDir is the cluster id of a log directory, or empty. dir may be nil.
func IDOfDir(dir *logdir.LogDir) string {
	if dir == nil {
		return ""
	}
	return strings.TrimSpace(dir.Meta().ClusterID)
}

// GivenCopies lists the copies of a partition that are among the paths. A path to one file counts as its whole partition.
func (c *Cluster) GivenCopies(topic string, number int32) []*logdir.Partition {
	return c.givenCopies[kafka.TopicPartition{Topic: topic, Number: number}]
}

// Copies lists the copies of a partition that are among the paths or in the same
// log directories. One that cannot be listed is an error.
func (c *Cluster) Copies(topic string, number int32) ([]*logdir.Partition, error) {
	name := kafka.TopicPartition{Topic: topic, Number: number}
	// A topic's name may come from a record, and must not lead out of the directory.
	if copies, known := c.cachedCopies[name]; known || !kafka.LegalTopic(topic) {
		return copies, nil
	}
	copies := slices.Clone(c.givenCopies[name])
	for _, dir := range c.Dirs {
		if slices.ContainsFunc(copies, func(p *logdir.Partition) bool { return p.LogDir == dir }) {
			continue
		}
		p, err := dir.Partition(name.String())
		if err != nil && !logdir.IsAbsent(err) {
			return nil, err
		}
		if err == nil && (logdir.Listing{Files: p.FileNames()}).HoldsSegments() {
			copies = append(copies, p)
		}
	}
	c.cachedCopies[name] = copies
	return copies, nil
}

// CopiesOfTopic gives the Copies of each partition of a topic that has any, in order of number.
func (c *Cluster) CopiesOfTopic(topic string) (partitions [][]*logdir.Partition, err error) {
	var numbers []int32
	for name := range c.givenCopies {
		if name.Topic == topic {
			numbers = append(numbers, name.Number)
		}
	}
	for _, dir := range c.Dirs {
		if err := dir.List(); err != nil {
			return nil, err
		}
		for _, entry := range dir.PartitionDirs {
			if name, _ := format.ParseDirName(entry); name.Topic == topic {
				numbers = append(numbers, name.Partition)
			}
		}
	}
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		copies, err := c.Copies(topic, number)
		if err != nil {
			return nil, err
		}
		if len(copies) > 0 {
			partitions = append(partitions, copies)
		}
	}
	return partitions, nil
}
