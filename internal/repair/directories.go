package repair

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/store"
)

// fixDirName examines a directory that is not named as one of this node's partitions,
// and reports whether it has dealt with the directory.
func (p *planner) fixDirName(f fault, faults []fault) bool {
	if f.Code == finding.TopicIDWrong && f.report != nil {
		return p.refuseIfMisplaced(f, f.report.Partition, faults)
	}
	if !f.Has(finding.UnexpectedName) || p.logDirAt(store.Parent(f.Target)) == nil {
		return false
	}
	inside := input.Resolve(p.files, f.Target).Partitions
	if len(inside) != 1 || !samePath(inside[0].Dir, f.Target) {
		return slices.ContainsFunc(inside, func(directory *logdir.Partition) bool {
			return directory.RequestedFile == nil && p.refuseIfMisplaced(f, directory, faults)
		})
	}
	directory, name := inside[0], filepath.Base(f.Target)
	topic := p.topicOf(directory)
	if topic == nil {
		return false
	}
	for _, other := range faults {
		if other.Code != finding.PartitionMissing || other.Topic != topic.Name || p.stalePaths[pathKey(other.Target)] {
			continue
		}
		if regexp.MustCompile(fmt.Sprintf(`(%s-0*%d(\D|$))|-%[2]d$`, regexp.QuoteMeta(topic.Name), other.Partition)).MatchString(name) {
			to := store.Join(store.Parent(f.Target), filepath.Base(other.Target))
			p.rename(f.Target, to, fmt.Sprintf("The directory has the id of the topic %s, and is named like its missing partition %d.", topic.Name, other.Partition))
			p.markStale(other.Target)
			return true
		}
	}
	original := p.originalOf(directory, topic.ID.String())
	if original == nil {
		return p.refuseIfMisplaced(f, directory, faults)
	}
	p.moveAside(f.Target, "The directory is a copy of "+original.Dir+".")
	if p.copyOf[pathKey(f.Target)] = original.Name(); f.report == nil {
		p.misnamedCopies = append(p.misnamedCopies, input.Resolve(p.inputs, f.Target).Partitions...)
	}
	return true
}

// topicOf is the topic whose id a directory has, or nil.
func (p *planner) topicOf(directory *logdir.Partition) *metadata.Topic {
	id, _ := directory.TopicUUID()
	return p.image.TopicByID(id)
}

// refuseIfMisplaced refuses a plan if a directory has the id of a topic that lacks a partition, or that has a partition
// with a wrong id. No file shows whether the id or the directory's name is wrong.
func (p *planner) refuseIfMisplaced(f fault, directory *logdir.Partition, faults []fault) bool {
	topic := p.topicOf(directory)
	at := slices.IndexFunc(faults, func(other fault) bool {
		return topic != nil && other.Topic == topic.Name && other.Has(finding.PartitionAbsent)
	})
	if at < 0 {
		return false
	}
	f.Message = fmt.Sprintf("%s has the id of the topic %s, whose partition %d is missing or has a wrong id.", directory.Dir, topic.Name, faults[at].Partition)
	p.addBlocker(f.Finding, finding.MayBeMissing)
	p.stalePaths[pathKey(faults[at].Target)] = true
	return true
}

// originalOf finds the assigned partition that has a directory's topic id and first batch, or nil.
func (p *planner) originalOf(directory *logdir.Partition, topicID string) *logdir.Partition {
	firstBatch := func(partition *logdir.Partition) (format.Header, bool) {
		if len(partition.Segments) == 0 {
			return format.Header{}, false
		}
		return partition.Segments[0].FirstBatch(func(*format.Header) bool { return true })
	}
	first, found := firstBatch(directory)
	for _, other := range p.found.Partitions {
		if found && p.image.TopicID(other.Topic) == topicID && p.image.Partition(other.Topic, other.Number) != nil && !samePath(other.Dir, directory.Dir) {
			if batch, _ := firstBatch(other); batch == first {
				return other
			}
		}
	}
	return nil
}
