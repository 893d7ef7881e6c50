package diff

import (
	"fmt"
	"maps"
	"slices"

	"kseg/internal/kafka"
	"kseg/internal/logdir"
)

// pair is one partition on both sides. Either may be nil.
type pair [2]*logdir.Partition

// pairUp matches partitions by name. If each side is a single partition,
// the two are a pair whatever their names.
func pairUp(a, b logdir.Found) ([]pair, error) {
	single := func(f logdir.Found) bool { return len(f.Partitions) == 1 && len(f.LogDirs) == 0 }
	if single(a) && single(b) {
		return []pair{{a.Partitions[0], b.Partitions[0]}}, nil
	}
	byName := map[kafka.TopicPartition]pair{}
	for side, found := range [...]logdir.Found{a, b} {
		for _, p := range found.Partitions {
			both := byName[p.Name()]
			switch {
			case p.Topic == "":
				return nil, fmt.Errorf("%s: is not named TOPIC-PARTITION, so it cannot be matched; compare two partition directories", p.Path())
			case both[side] != nil:
				return nil, fmt.Errorf("%s: is the same partition as %s; give one broker's log directory on each side", p.Path(), both[side].Path())
			}
			both[side] = p
			byName[p.Name()] = both
		}
	}
	var pairs []pair
	for _, name := range slices.SortedFunc(maps.Keys(byName), kafka.TopicPartition.Compare) {
		both := byName[name]
		// If one partition is compared with a log directory, only that partition counts.
		if (both[0] != nil || !single(a)) && (both[1] != nil || !single(b)) {
			pairs = append(pairs, both)
		}
	}
	return pairs, nil
}
