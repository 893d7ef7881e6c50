package recovery

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/broker/release"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
)

// survivingRecords are the records that a rebuilt log takes over as they are. An Image does not keep their secrets.
type survivingRecords struct {
	// latestByKey has the last record for each thing that still exists, and features the level of each feature.
	latestByKey map[string][]byte
	features    map[string]int16
	// votersRecord is the last VotersRecord. dynamicQuorum says that some file shows a dynamic quorum.
	votersRecord  []byte
	dynamicQuorum bool
	decoder       schema.Decoder
}

func newSurvivingRecords() *survivingRecords {
	return &survivingRecords{latestByKey: map[string][]byte{}, features: map[string]int16{}}
}

// replayJoinedLog reads a snapshot, if its path is not empty, and the log after it.
func (r *survivingRecords) readLog(log *logdir.Partition, snapshot string) error {
	from := int64(0)
	if snapshot != "" {
		from, _, _ = kafka.ParseSnapshotName(filepath.Base(snapshot))
		r.readSegment(log.Files.KRaftSnapshot(snapshot, log).Segments[0], 0)
	}
	for _, segment := range log.Segments {
		if !segment.Closed() || segment.Next > from {
			r.readSegment(segment, from)
		}
	}
	return log.Files.Failure()
}

// readSegment applies a segment's records from an offset on. It skips damage, which the replay has reported.
func (r *survivingRecords) readSegment(segment *logdir.Segment, from int64) {
	for batch := range segment.ValidBatches(0) {
		for record, err := range batch.All() {
			switch {
			case err != nil || record.Offset < from:
			case !batch.Control():
				r.applyRecord(record.Value)
			case bytes.Equal(record.Key, format.KRaftVoters.Key()):
				r.votersRecord, r.dynamicQuorum = bytes.Clone(record.Value), true
			}
		}
	}
}

func (r *survivingRecords) applyRecord(value []byte) {
	record, err := r.decoder.Decode(schema.Metadata, nil, value)
	if err != nil {
		return
	}
	data := &record.Value.Data
	text := func(field string) []byte { return data.Field(field).Bytes }
	var key string
	var removed bool
	switch kind := record.Value.Type; kind {
	case "FeatureLevelRecord":
		r.features[string(text("name"))] = int16(data.Field("featureLevel").Int)
		return
	case "ConfigRecord":
		if metadata.ResourceType(data.Field("resourceType").Int) == metadata.TopicResource {
			return
		}
		key, removed = settingKey(metadata.ResourceType(data.Field("resourceType").Int), string(text("resourceName")), string(text("name"))), data.Field("value").Kind == schema.Null
	case "AccessControlEntryRecord", "RemoveAccessControlEntryRecord":
		key, removed = fmt.Sprintf("acl %x", text("id")), kind != "AccessControlEntryRecord"
	case "UserScramCredentialRecord", "RemoveUserScramCredentialRecord":
		key, removed = fmt.Sprintf("user %q %d", text("name"), data.Field("mechanism").Int), kind != "UserScramCredentialRecord"
	case "DelegationTokenRecord", "RemoveDelegationTokenRecord":
		key, removed = fmt.Sprintf("token %q", text("tokenId")), kind != "DelegationTokenRecord"
	case "ClientQuotaRecord":
		parts := map[string]string{}
		for _, part := range data.Field("entity").Items {
			parts[string(part.Field("entityType").Bytes)] = fmt.Sprintf("%s %q", part.Field("entityName").Kind, part.Field("entityName").Bytes)
		}
		key, removed = fmt.Sprintf("quota %v %q", parts, text("key")), data.Field("remove").Int != 0
	default:
		return
	}
	if r.latestByKey[key] = bytes.Clone(value); removed {
		delete(r.latestByKey, key)
	}
}

// settingKey is a setting's key in latestByKey.
func settingKey(owner metadata.ResourceType, name, setting string) string {
	return fmt.Sprintf("setting %d %q %s", owner, name, setting)
}

// readBootstrap finds the features, and the first users, if no metadata log gives them.
func (d *decider) readBootstrap() error {
	r := d.surviving
	if r.features[release.MetadataVersion] > 0 {
		return nil
	}
	for _, dir := range d.GivenFiles.LogDirs {
		if dir.Bootstrap != "" && r.features[release.MetadataVersion] == 0 {
			r.readSegment(dir.Files.KRaftSnapshot(dir.Bootstrap, nil).Segments[0], math.MinInt64)
		}
	}
	if !slices.ContainsFunc(d.GivenFiles.LogDirs, func(dir *logdir.LogDir) bool { return dir.Bootstrap != "" }) {
		d.requireBootstrap()
	}
	if d.Release == nil && r.features[release.MetadataVersion] > 0 {
		d.reportAssumption("The features are those that the cluster was formatted with, metadata.version %s. If they were raised since, give "+
			"--kafka-version: with a lower transaction.version, a transactional id cannot be used again.",
			release.LevelText(release.MetadataVersion, r.features[release.MetadataVersion]))
		return nil
	}
	started := d.Release
	if started == nil {
		started = release.Default()
	}
	if !started.IsKnown() {
		return fmt.Errorf("--kafka-version %s: kseg does not know its features; give one of %s", started.Name, release.KnownRange())
	}
	for name, level := range started.MaxLevels {
		r.features[name] = level
	}
	d.reportAssumption("The features are those of Kafka %s. An earlier release will not start on them: for one, give --kafka-version.", started.Name)
	return nil
}
