package input

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// Filter chooses partitions. The zero value chooses all.
type Filter struct {
	// Topics are globs, as path.Match has them.
	Topics     []string
	Partitions []int32
	// KeepInternal keeps Kafka's internal topics too, for an answer that comes from them.
	KeepInternal bool

	// afterKeyPrefix lets a glob match any ending of a name, since in a bucket a key prefix may come before the topic.
	afterKeyPrefix bool
}

// Narrows reports whether anything may be left out.
func (k Filter) Narrows() bool { return len(k.Topics)+len(k.Partitions) > 0 }

// Matches reports whether a partition is one of those asked for.
func (k Filter) Matches(topic string, number int32) bool {
	return k.MatchesTopic(topic) && (len(k.Partitions) == 0 || slices.Contains(k.Partitions, number))
}

// MatchesTopic reports whether any partition of a topic can match.
func (k Filter) MatchesTopic(topic string) bool {
	for ; topic != ""; topic = topic[1:] {
		for _, glob := range k.Topics {
			if matched, _ := path.Match(glob, topic); matched {
				return true
			}
		}
		if !k.afterKeyPrefix {
			break
		}
	}
	return len(k.Topics) == 0
}

// keeps is Matches, but is also true of an internal topic with KeepInternal.
func (k Filter) keeps(topic string, number int32) bool {
	return k.Matches(topic, number) || k.KeepInternal && schema.Topic(topic).Internal()
}

// matchesPrefix reports whether a name such as orders-0.bak begins with a topic that is asked for.
func (k Filter) matchesPrefix(name string) bool {
	for i := range name {
		if name[i] == '-' && k.MatchesTopic(name[:i]) {
			return true
		}
	}
	return len(k.Topics) == 0
}

// mayKeep is like keeps, for a partition in a bucket. Only its manifests have its true name.
func (k Filter) mayKeep(owner tiered.Owner) bool {
	k.afterKeyPrefix = true
	return owner.Partition < 0 || k.keeps(owner.Topic, owner.Partition)
}

// forDirs is the filter for the subdirectories of one directory. Aiven's plug-in puts nothing between its key prefix
// and the topic, so a pattern that no directory's name matches is tried on their endings.
func (k Filter) forDirs(dirs []store.Entry) Filter {
	k.afterKeyPrefix = slices.ContainsFunc(k.Topics, func(glob string) bool {
		return !slices.ContainsFunc(dirs, func(dir store.Entry) bool {
			topic, _, _ := tiered.CutTopicID(dir.Name)
			return Filter{Topics: []string{glob}}.MatchesTopic(topic)
		})
	})
	return k
}

// excludesDir reports whether every way to parse a directory's name makes the filter exclude it. sure says that the
// name has a random topic id, so a person did not choose it.
func (k Filter) excludesDir(name string, c *subdir) (out, sure bool) {
	topic, id, _ := tiered.CutTopicID(name)
	switch isTopic := tiered.IsRandomID(id); {
	case !k.Narrows():
		return false, false
	case c.inTopic:
		k.afterKeyPrefix = true
		return !k.keeps(c.owner.Topic, c.owner.Partition), true
	case isTopic && !c.hasOwner:
		return !k.MatchesTopic(topic), true
	case isTopic:
		// TOPIC-PARTITION-ID may also be the directory of a topic whose name ends in a number.
		asTopic := len(k.Topics) > 0 && k.MatchesTopic(topic)
		k.afterKeyPrefix = false
		return !asTopic && !k.keeps(c.owner.Topic, c.owner.Partition) && (!c.named || !k.keeps(c.name.Topic, c.name.Partition)), len(k.Topics) > 0
	}
	k.afterKeyPrefix = false
	return c.hasOwner && !k.keeps(c.owner.Topic, c.owner.Partition), false
}

func (k Filter) noMatchError() error {
	var flags []string
	for _, glob := range k.Topics {
		flags = append(flags, "--topic "+glob)
	}
	for _, number := range k.Partitions {
		flags = append(flags, fmt.Sprint("--partition ", number))
	}
	return errors.New("holds no partition that matches " + strings.Join(flags, " "))
}
