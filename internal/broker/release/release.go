// Package release has the one table of what differs between Apache Kafka's releases when a KRaft node starts.
package release

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// MetadataVersion is the feature whose level names a release.
const MetadataVersion = "metadata.version"

// ELRVersion is the feature for eligible leader replicas.
const ELRVersion = "eligible.leader.replicas.version"

// Release is what one release does. Of a release that the table lacks, only Name is set.
type Release struct {
	// Name is X.Y, or X.Y.Z for an early patch release that differs from the last.
	Name string
	// MaxLevels has the highest level of each feature that it supports.
	MaxLevels map[string]int16
	// MinMetadataVersion is the lowest level that it replays, and MaxRecordType the highest type of metadata record.
	MinMetadataVersion, MaxRecordType int16
	// MinSegmentBytes is the lowest segment.bytes that a topic may have.
	MinSegmentBytes int64
	// ZooKeeper says that it has a ZooKeeper mode.
	ZooKeeper bool
	// DeletesStrays says that a directory which the metadata lacks is deleted, and not renamed to -stray.
	// RefusesStrayNames says that a directory with that ending stops the start.
	DeletesStrays, RefusesStrayNames bool
	// NeedsTopicIDs says that a directory without partition.metadata stops the start.
	NeedsTopicIDs bool
	// ReadsDirectoryIDs says that it reads directory.id, and PromotesFutures that its start finishes a move between disks.
	ReadsDirectoryIDs, PromotesFutures bool
	// SearchesByBaseOffset says that FileRecords looks for an offset by the batches' base offsets, and not their last.
	SearchesByBaseOffset bool
	// DelaysRetention says that it has the setting log.initial.task.delay.ms.
	DelaysRetention bool
}

// releaseChanges has a row for each release, which is the one before it with its own metadata.version and what apply changes.
var releaseChanges = []struct {
	name            string
	metadataVersion int16
	apply           func(r *Release, levels map[string]int16)
}{
	{"3.3", 7, func(r *Release, _ map[string]int16) {
		r.MinMetadataVersion, r.MaxRecordType, r.MinSegmentBytes = 1, 20, 14
		r.ZooKeeper, r.DeletesStrays, r.RefusesStrayNames = true, true, true
	}},
	{"3.4", 8, func(r *Release, _ map[string]int16) { r.MaxRecordType = 21 }},
	{"3.5", 11, func(r *Release, _ map[string]int16) { r.MaxRecordType = 22 }},
	{"3.6.0", 14, func(r *Release, _ map[string]int16) { r.MaxRecordType = 26 }},
	{"3.6", 14, func(r *Release, _ map[string]int16) { r.RefusesStrayNames = false }},
	{"3.7.0", 19, func(r *Release, _ map[string]int16) {
		r.MaxRecordType, r.ReadsDirectoryIDs, r.DeletesStrays, r.NeedsTopicIDs = 27, true, false, true
	}},
	{"3.7", 19, func(r *Release, _ map[string]int16) { r.NeedsTopicIDs, r.PromotesFutures = false, true }},
	{"3.8", 20, func(r *Release, _ map[string]int16) { r.DelaysRetention = true }},
	{"3.9", 21, func(_ *Release, levels map[string]int16) { levels["kraft.version"] = 1 }},
	{"4.0", 25, func(r *Release, levels map[string]int16) {
		r.MinMetadataVersion, r.MaxRecordType, r.ZooKeeper = 7, 28, false
		levels["group.version"], levels["transaction.version"], levels[ELRVersion] = 1, 2, 1
	}},
	{"4.1", 27, func(r *Release, levels map[string]int16) {
		r.MinSegmentBytes, r.SearchesByBaseOffset, levels["share.version"] = 1<<20, true, 1
	}},
	{"4.2", 29, func(_ *Release, levels map[string]int16) { levels["streams.version"] = 1 }},
	{"4.3", 30, func(*Release, map[string]int16) {}},
	{"4.4", 33, func(r *Release, levels map[string]int16) { r.MaxRecordType, levels["share.version"] = 29, 2 }},
}

// knownReleases has the releases, oldest first.
var knownReleases = func() (releases []*Release) {
	r := Release{MaxLevels: map[string]int16{}}
	for _, change := range releaseChanges {
		r.Name, r.MaxLevels = change.name, maps.Clone(r.MaxLevels)
		r.MaxLevels[MetadataVersion] = change.metadataVersion
		change.apply(&r, r.MaxLevels)
		releases = append(releases, new(r))
	}
	return releases
}()

// Default is the release that is assumed where the files show none.
func Default() *Release { return byName("4.3") }

// KnownRange names the oldest and the newest release of the table.
func KnownRange() string {
	return knownReleases[0].Name + " to " + knownReleases[len(knownReleases)-1].Name
}

// IsKnown reports whether the table has the release.
func (r *Release) IsKnown() bool { return r.MaxLevels != nil }

func byName(name string) *Release {
	if i := slices.IndexFunc(knownReleases, func(r *Release) bool { return r.Name == name }); i >= 0 {
		return knownReleases[i]
	}
	return nil
}

// Parse takes X.Y or X.Y.Z. The result need not be in the table.
func Parse(text string) (*Release, error) {
	parts := regexp.MustCompile(`^(\d+\.\d+)(\.\d+)?$`).FindStringSubmatch(text)
	if parts == nil {
		return nil, fmt.Errorf("give a release of Apache Kafka as X.Y, from %s", KnownRange())
	}
	return cmp.Or(byName(text), byName(parts[1]), &Release{Name: text}), nil
}

// MarshalText gives the name alone, since the table is not part of any file.
func (r *Release) MarshalText() ([]byte, error) { return []byte(r.Name), nil }

// UnmarshalText undoes MarshalText.
func (r *Release) UnmarshalText(name []byte) error {
	*r = *cmp.Or(byName(string(name)), &Release{Name: string(name)})
	return nil
}

// Oldest gives the oldest X.Y that fits, or nil. No file shows the patch release.
func Oldest(fits func(*Release) bool) *Release {
	for _, r := range knownReleases {
		if strings.Count(r.Name, ".") == 1 && fits(r) {
			return r
		}
	}
	return nil
}

// Supports reports whether no feature's level is too high for the release.
func (r *Release) Supports(levels map[string]int16) bool {
	for name, level := range levels {
		if level > r.MaxLevels[name] {
			return false
		}
	}
	return true
}

// LevelName is Kafka's name for a level of metadata.version, such as 3.6-IV2. It is empty for any other level.
func LevelName(feature string, level int16) string {
	early := []string{"3.0-IV1", "3.1-IV0", "3.2-IV0"}
	if feature != MetadataVersion || level < 1 {
		return ""
	}
	if int(level) <= len(early) {
		return early[level-1]
	}
	first := int16(len(early) + 1)
	for _, r := range knownReleases {
		last := r.MaxLevels[MetadataVersion]
		if level <= last {
			return fmt.Sprintf("%s-IV%d", strings.Join(strings.Split(r.Name, ".")[:2], "."), level-first)
		}
		first = last + 1
	}
	return ""
}

// LevelText is a level with its name, if it has one.
func LevelText(feature string, level int16) string {
	if name := LevelName(feature, level); name != "" {
		return fmt.Sprintf("%s (%d)", name, level)
	}
	return fmt.Sprint(level)
}
