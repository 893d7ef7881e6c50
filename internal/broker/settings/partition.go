package settings

import (
	"fmt"
	"maps"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
)

// Sources has the sources of settings: the metadata image and server.properties. Each may be nil.
type Sources struct {
	Image            *metadata.Image
	ServerProperties map[string]string
}

// ReadFile reads a server.properties, and refuses one that a broker would.
// caveat is a sentence, if a broker might not read the file as kseg does.
func ReadFile(files *logdir.Files, path string) (values map[string]string, caveat string, err error) {
	if err := files.MountPath(path); err != nil {
		return nil, "", logdir.InputError(path, err)
	}
	data, err := files.ReadFile(path)
	var properties sidefile.Properties
	if err == nil {
		properties, err = sidefile.ParseProperties(data)
	}
	if err == nil {
		_, err = Layers{ServerProperties: properties.Values}.Resolve()
	}
	if err != nil {
		return nil, "", logdir.InputError(path, err)
	}
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(properties.Values)), func(name string) bool {
		return metadata.Sensitive(metadata.BrokerResource, name)
	})
	if len(known) == 0 {
		return properties.Values, path + " holds none of a broker's settings.", nil
	}
	for _, name := range known {
		if _, seen := properties.AsJava[name]; !seen {
			return properties.Values, fmt.Sprintf("%s was saved with a byte order mark or as UTF-16. kseg reads past that, "+
				"but a broker would not see %s; save it as plain ASCII.", path, name), nil
		}
	}
	return properties.Values, "", nil
}

// UnknownReason is why a topic's own settings are not known.
type UnknownReason string

// The reasons.
const (
	NoMetadataLog UnknownReason = "no metadata log is among the paths or beside them"
	NoSuchTopic   UnknownReason = "the metadata log does not have this topic"
	OtherTopicID  UnknownReason = "the metadata log gives this topic another id than partition.metadata does"
)

// OfPartition gives the settings of a partition on a node. If unknown is not empty, the topic's own settings are guessed
// from its name and its files.
func (b Sources) OfPartition(p *logdir.Partition, node int32) (log Log, unknown UnknownReason, err error) {
	layers := Layers{Image: b.Image, Topic: p.Topic, Node: node, ServerProperties: b.ServerProperties}
	if unknown = b.whyUnknown(p); unknown != "" {
		layers.Topic = ""
		inherited, _ := layers.Resolve()
		layers.Guesses = guessSettings(p, inherited)
	}
	if log, err = layers.Resolve(); err != nil {
		err = logdir.InputError(p.Path(), err)
	}
	return log, unknown, err
}

func (b Sources) whyUnknown(p *logdir.Partition) UnknownReason {
	if b.Image == nil {
		return NoMetadataLog
	}
	topic := b.Image.Topic(p.Topic)
	if topic == nil {
		return NoSuchTopic
	}
	// verify reports a partition.metadata that cannot be read.
	if id, _ := p.TopicID(); id != "" && id != topic.ID.String() {
		return OtherTopicID
	}
	return ""
}

// UncleanElection is the setting that lets a replica outside the ISR lead.
const UncleanElection = "unclean.leader.election.enable"

// CompactedTopics hold state, so their coordinator or the schema registry needs them to be compacted.
var CompactedTopics = []schema.Topic{schema.Offsets, schema.Transactions, kafka.SchemasTopic}

// guessSettings gives what Kafka sets on its own topics, and what the files show of others.
func guessSettings(p *logdir.Partition, inherited Log) map[string]string {
	_, _, startsBelow := p.OffsetsBelowLocal()
	switch topic := schema.Topic(p.Topic); {
	case slices.Contains(CompactedTopics, topic), p.Compacted() && !inherited.Cleanup.Value.Compact:
		return map[string]string{"cleanup.policy": "compact"}
	case topic == schema.ShareGroups, topic == schema.RemoteLog:
		return map[string]string{"cleanup.policy": "delete", "retention.ms": "-1"}
	case p.Remote != nil, startsBelow && p.LogDir.UsesTiering():
		return map[string]string{"remote.storage.enable": "true"}
	}
	return nil
}

// Tiered reports whether the log continues in remote storage.
func (l *Log) Tiered() bool { return l.RemoteEnabled.Value && !l.Cleanup.Value.Compact }

// CleanerRuns reports whether the broker starts its log cleaner.
func (l *Log) CleanerRuns() bool { return l.CleanerEnabled.Value && l.CleanerThreads.Value != 0 }

// CopiesToRemote reports whether closed segments are still copied to remote storage.
func (l *Log) CopiesToRemote() bool { return l.Tiered() && !l.RemoteCopyDisabled.Value }

// LocalLimits are the retention limits for the segments in the log directory.
func (l *Log) LocalLimits() (millis, bytes Setting[int64]) {
	millis, bytes = l.RetentionMs, l.RetentionBytes
	if l.CopiesToRemote() && l.LocalRetentionMs.Value != SameAsTotal {
		millis = l.LocalRetentionMs
	}
	if l.CopiesToRemote() && l.LocalRetentionBytes.Value != SameAsTotal {
		bytes = l.LocalRetentionBytes
	}
	return millis, bytes
}
