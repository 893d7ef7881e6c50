package load

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"kseg/internal/broker/release"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/replay/metadata"
	"kseg/internal/store"
)

// ReleaseSource says how the release of a forecast was chosen.
type ReleaseSource string

// The sources. The first one that gives a release wins.
const (
	FromFlag ReleaseSource = "flag"
	// Registered is the release that last ran on the node, by the features that it said it supports.
	Registered ReleaseSource = "registration"
	// Assumed is the oldest release that can have written the files, or the default if they show none.
	Assumed ReleaseSource = "assumed"
)

// chooseRelease sets the release. If the model does not cover that release, it returns the reason instead.
func (n *node) chooseRelease() (whyNot string) {
	if n.startup.Release != nil {
		if n.ReleaseSource = FromFlag; !n.startup.Release.IsKnown() {
			return "kseg knows Kafka " + release.KnownRange() + ", and not " + n.startup.Release.Name
		}
		return ""
	}
	needs, levels := n.releaseNeeds(), n.registeredLevels()
	if n.ReleaseSource = Registered; len(levels) == 0 {
		n.ReleaseSource = Assumed
	}
	for name, level := range needs.MaxLevels {
		levels[name] = max(levels[name], level)
	}
	hasIDs := slices.ContainsFunc(n.logDirs, func(d *logDir) bool { return d.meta.DirectoryID != "" })
	oldest := release.Oldest(func(r *release.Release) bool {
		return r.Supports(levels) && r.MaxRecordType >= needs.MaxRecordType && (r.ReadsDirectoryIDs || !hasIDs || n.ReleaseSource == Registered)
	})
	foreign := ", which is not of Apache Kafka " + release.KnownRange()
	for _, name := range slices.Sorted(maps.Keys(levels)) {
		if release.Oldest(func(r *release.Release) bool { return r.MaxLevels[name] >= levels[name] }) == nil {
			return fmt.Sprintf("%s has %s at level %d", n.Dirs[0], name, levels[name]) + foreign
		}
	}
	switch {
	case needs.Unknown != nil || oldest == nil:
		return n.Dirs[0] + " has a metadata record" + foreign
	case levels[release.MetadataVersion] > 0:
		n.Release = oldest
	case n.hasRun():
		return n.Dirs[0] + " has no metadata.version, so it is of a release before 3.3"
	}
	return ""
}

// hasRun reports whether the node's metadata log shows a broker.
func (n *node) hasRun() bool { return n.metadataLoader != nil && len(n.metadataLoader.Brokers()) > 0 }

// releaseNeeds gives the needs of the metadata log, or of bootstrap.checkpoint while that log has no record.
func (n *node) releaseNeeds() *metadata.ReleaseNeeds {
	if n.hasRun() || n.metadataLoader != nil && n.metadataLoader.Needs.MaxRecordType > 0 {
		return n.metadataLoader.Needs
	}
	return &metadata.ReleaseNeeds{MinLevels: n.bootstrap.featureLevels, MaxLevels: n.bootstrap.featureLevels, Unknown: n.bootstrap.unknownRecord}
}

// latestImage is Image, or else as much as could be replayed.
func (n *node) latestImage() *metadata.Image {
	switch {
	case n.Image != nil:
		return n.Image
	case n.metadataLoader != nil:
		return n.metadataLoader.Image
	}
	return metadata.NewImage()
}

// registeredLevels gives the highest level of each feature that the node supported when it last registered.
func (n *node) registeredLevels() map[string]int16 {
	levels, image := map[string]int16{}, n.latestImage()
	if broker := image.Broker(n.NodeID); broker != nil {
		maps.Copy(levels, broker.MaxLevels)
	} else if controller := image.Controller(n.NodeID); controller != nil {
		maps.Copy(levels, controller.MaxLevels)
	}
	return levels
}

// underZooKeeper reports whether the node is a ZooKeeper broker. During a migration such a broker has a copy of the
// metadata log, and the migration does not change its meta.properties. So only its registration shows the mode.
func (n *node) underZooKeeper() bool {
	version0 := func(d *logDir) bool { return d.meta.OfZooKeeper() && d.meta.NodeID >= 0 }
	ofKRaft := func(d *logDir) bool { return d.meta.Version == 1 || d.Bootstrap != "" }
	if _, hasRoles := n.properties.get("process.roles"); hasRoles && n.isKRaft || slices.ContainsFunc(n.logDirs, ofKRaft) {
		return false
	}
	broker := n.latestImage().Broker(n.NodeID)
	return slices.ContainsFunc(n.logDirs, version0) && (broker == nil && !n.hasRebuiltLog() || broker != nil && broker.Migrating)
}

// hasRebuiltLog reports whether the metadata log is only a snapshot with topics and no broker, as repair writes one.
func (n *node) hasRebuiltLog() bool {
	if n.metadataLog == nil || n.hasRun() || len(n.latestImage().Topics()) == 0 {
		return false
	}
	_, hasRecords := n.metadataLog.LastBatch()
	return !hasRecords
}

// checkRelease blocks the start if the release cannot replay the metadata log, or refuses a topic's settings.
func (n *node) checkRelease() {
	dir := cmp.Or(n.metadataDir(), n.logDirs[0])
	path := dir.Path
	if cluster.HasMetadataLog(dir.LogDir) {
		path = store.Join(path, cluster.MetadataDirName)
	}
	if n.ReleaseSource == FromFlag {
		if reason := n.whyUnsupported(); reason != "" {
			n.addBlocker(finding.New(finding.ReleaseUnsupported, path, fmt.Sprintf("Kafka %s %s.", n.Release.Name, reason)))
		}
	}
	if n.Image == nil {
		return
	}
	for _, topic := range n.Image.Topics() {
		setting, _ := n.Image.Setting(topic.Resource(), "segment.bytes")
		bytes, err := strconv.ParseInt(strings.TrimSpace(setting.Value), 10, 64)
		if err == nil && bytes < n.Release.MinSegmentBytes && slices.ContainsFunc(topic.Partitions(), n.hasReplica) {
			message := fmt.Sprintf("The topic %s has segment.bytes=%d, and Kafka %s wants at least %d.", topic.Name, bytes, n.Release.Name, n.Release.MinSegmentBytes)
			n.addBlocker(finding.New(finding.TopicSettingRefused, path, message))
		}
	}
}

// whyUnsupported follows FeatureControlManager.replay and MetadataRecordSerde. The result is the end of a sentence, or
// empty.
func (n *node) whyUnsupported() string {
	needs, r := n.releaseNeeds(), n.Release
	// metadata.version comes first, since it explains the others.
	for _, name := range append([]string{release.MetadataVersion}, slices.Sorted(maps.Keys(needs.MaxLevels))...) {
		if level := needs.MaxLevels[name]; level > r.MaxLevels[name] {
			return fmt.Sprintf("supports %s up to %s, and the cluster has %s", name, release.LevelText(name, r.MaxLevels[name]), release.LevelText(name, level))
		}
	}
	lowest, versioned := needs.MinLevels[release.MetadataVersion]
	wanted := "needs metadata.version " + release.LevelText(release.MetadataVersion, r.MinMetadataVersion) + " or higher"
	switch {
	case versioned && lowest < r.MinMetadataVersion:
		return wanted + ", and replays a record that gives " + release.LevelText(release.MetadataVersion, lowest)
	case !versioned && r.MinMetadataVersion > 1 && n.hasRun():
		return wanted + ", and the metadata log has none"
	case needs.Unknown != nil:
		return "cannot replay the metadata log: " + needs.Unknown.Error()
	case needs.MaxRecordType > r.MaxRecordType:
		return fmt.Sprintf("does not know metadata records of type %d", needs.MaxRecordType)
	}
	return ""
}
