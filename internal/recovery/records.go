package recovery

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/agree"
	"kseg/internal/broker/release"
	"kseg/internal/broker/settings"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
)

// newRecords gathers the new records of the metadata log. Control records come first.
type newRecords struct {
	control, data []format.Record
	// err has the errors of encodeValue, which encode returns.
	err error
}

func (r *newRecords) encodeValue(kind string, version int16, fields schema.Fields) []byte {
	value, err := schema.NewMessage(kind, version, fields).Encode()
	r.err = errors.Join(r.err, err)
	return value
}

func (r *newRecords) add(kind string, version int16, fields schema.Fields) {
	r.data = append(r.data, format.Record{Value: r.encodeValue(kind, version, fields)})
}

func (r *newRecords) controlRecord(kind format.ControlType, name string, fields schema.Fields) format.Record {
	return format.Record{Key: kind.Key(), Value: r.encodeValue(name, 0, fields)}
}

// maxBatchRecords keeps a batch far below the 8 MiB that KafkaRaftClient fetches.
const maxBatchRecords = 500

// encode gives a segment that starts at an offset, or a snapshot, whose batches count from 0.
func (r *newRecords) encode(snapshot bool, offset int64, leaderEpoch int32, now int64) (data []byte, err error) {
	batches := slices.Collect(slices.Chunk(r.data, maxBatchRecords))
	if snapshot {
		header := r.controlRecord(format.SnapshotHeader, "SnapshotHeaderRecord", schema.Fields{"lastContainedLogTimestamp": schema.IntOf(now)})
		offset, r.control = 0, slices.Insert(r.control, 0, header)
		batches = append(batches, []format.Record{r.controlRecord(format.SnapshotFooter, "SnapshotFooterRecord", nil)})
	}
	for _, batch := range slices.Insert(batches, 0, r.control) {
		if len(batch) == 0 {
			continue
		}
		for i := range batch {
			batch[i].Offset, batch[i].Timestamp = offset, now
			offset++
		}
		h := format.NewHeader(batch...)
		if h.LeaderEpoch = leaderEpoch; batch[0].Key != nil {
			h.Attributes |= format.AttrControl
		}
		encoded, err := format.EncodeBatch(h, batch...)
		if err != nil {
			return nil, err
		}
		data = append(data, encoded...)
	}
	return data, r.err
}

func nodeList(ids ...int32) schema.Value { return schema.ArrayOf(ids, schema.IntOf) }

func (d *decider) addMetadataRecords() error {
	if d.MetadataLog == nil {
		d.addSurvivingRecords()
	} else {
		d.unregisterBrokers()
	}
	for _, p := range d.Partitions {
		if p.Number == 0 && (d.MetadataLog == nil || d.image.TopicByID(p.TopicID) == nil) {
			d.addTopicRecords(p.Topic, p.TopicID)
		}
		// A leader whose epoch is not above the epochs in its log writes falling epochs, and its followers never catch
		// up.
		inLogs := int32(epoch.None)
		for _, replica := range p.Copies {
			inLogs = max(inLogs, lastEpoch(replica.Replica))
		}
		if p.newLeaderEpoch = inLogs + 1; p.inMetadata != nil {
			p.newLeaderEpoch = max(p.newLeaderEpoch, p.inMetadata.LeaderEpoch+1)
		}
		if d.MetadataLog == nil || p.inMetadata == nil {
			d.addPartitionRecord(p)
		} else if err := d.shrinkISRToLeader(p, inLogs); err != nil {
			return err
		}
	}
	// A producer that got an id which is in a log would have its records treated as duplicates.
	next := agree.NextProducerID(d.highestProducerID, d.Now)
	d.records.add("ProducerIdsRecord", 0, schema.Fields{"brokerId": schema.IntOf(d.nodes[0].ID), "nextProducerId": schema.IntOf(next)})
	d.forbidUncleanElections()
	return nil
}

func (d *decider) addSurvivingRecords() {
	// The level of kraft.version is in a control record. The controller needs a default min.insync.replicas for ELR.
	if delete(d.surviving.features, metadata.KRaftVersion); d.surviving.latestByKey[settingKey(metadata.BrokerResource, "", "min.insync.replicas")] == nil {
		delete(d.surviving.features, release.ELRVersion)
	}
	features := maps.Clone(d.surviving.features)
	for _, name := range append([]string{release.MetadataVersion}, sortedKeys(features)...) {
		if level := features[name]; level > 0 {
			d.records.add("FeatureLevelRecord", 0, schema.Fields{"name": schema.StringOf(name), "featureLevel": schema.IntOf(level)})
		}
		delete(features, name)
	}
	for _, key := range sortedKeys(d.surviving.latestByKey) {
		d.records.data = append(d.records.data, format.Record{Value: d.surviving.latestByKey[key]})
	}
	if len(d.image.Topics()) == 0 {
		d.reportAssumption("No file names the cluster's nodes, so the %d that were given are taken to be all. Any other would set its partitions aside.", len(d.nodes))
	} else {
		d.reportAssumption("Topics keep the settings that are left, though a later change may be lost. Where none gives a retention, it is unlimited.")
	}
	d.reportAssumption("%d ACLs, users, tokens, quotas and settings of brokers or groups were found, and no others can be known. With an authorizer, "+
		"only super.users have access without an ACL. A SCRAM user who is missing cannot log in, and a deleted one may be back.", len(d.surviving.latestByKey))
}

func (d *decider) addTopicRecords(name string, id kafka.UUID) {
	known, settings := d.image.Topic(name), map[string]string{"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
	switch {
	case schema.Topic(name) == schema.Offsets || schema.Topic(name) == schema.Transactions:
		settings = map[string]string{"cleanup.policy": "compact"}
	case name == kafka.SchemasTopic:
		// The registry refuses to start on a topic that is not compacted.
		settings["cleanup.policy"] = "compact"
	}
	if known != nil && known.ID == id {
		for _, setting := range d.image.Settings(known.Resource()) {
			if !setting.Sensitive {
				settings[setting.Name] = setting.Value
			}
		}
	} else if known != nil && d.MetadataLog != nil {
		d.records.add("RemoveTopicRecord", 0, schema.Fields{"topicId": schema.UUIDOf(known.ID)})
	}
	d.records.add("TopicRecord", 0, schema.Fields{"name": schema.StringOf(name), "topicId": schema.UUIDOf(id)})
	for _, setting := range sortedKeys(settings) {
		d.addConfigRecord(metadata.Resource{Type: metadata.TopicResource, Name: name}, setting, settings[setting])
	}
}

// isr is the best replica alone, or all replicas if they are all on lost nodes.
func (p *Partition) isr() []int32 {
	if p.Leader == metadata.NoLeader {
		return p.replicaNodes
	}
	return []int32{p.Leader}
}

// addPartitionRecord uses version 0, which every release reads, and which leaves the directories for the brokers to assign.
func (d *decider) addPartitionRecord(p *Partition) {
	d.records.add("PartitionRecord", 0, schema.Fields{
		"topicId": schema.UUIDOf(p.TopicID), "partitionId": schema.IntOf(p.Number), "replicas": nodeList(p.replicaNodes...), "isr": nodeList(p.isr()...),
		"leader": schema.IntOf(d.firstLeader(p)), "leaderEpoch": schema.IntOf(p.newLeaderEpoch), "partitionEpoch": schema.IntOf(0),
	})
}

// shrinkISRToLeader leaves only the best replica in the ISR, so that no election can choose another.
func (d *decider) shrinkISRToLeader(p *Partition, inLogs int32) error {
	if int64(inLogs)-int64(p.inMetadata.LeaderEpoch) > 100*epoch.MaxLag {
		return d.refusal(finding.TwoTopics, "%s has the leader epoch %d in its logs, and only %d in the metadata log.", p.String(), inLogs, p.inMetadata.LeaderEpoch)
	}
	version, fields := int16(0), schema.Fields{
		"topicId": schema.UUIDOf(p.TopicID), "partitionId": schema.IntOf(p.Number), "leader": schema.IntOf(d.firstLeader(p)), "isr": nodeList(p.isr()...),
	}
	// A replica in a directory that its node no longer has counts as offline.
	directories := slices.Clone(p.inMetadata.Directories)
	for i, id := range directories {
		if n := d.node(p.inMetadata.Replicas[i]); !id.Reserved() && (n == nil || !n.HasDirectory(id.String())) {
			directories[i] = kafka.UUID{}
			version, fields["directories"] = 1, schema.ArrayOf(directories, schema.UUIDOf)
		}
	}
	if len(p.inMetadata.ELR)+len(p.inMetadata.LastKnownELR) > 0 {
		version, fields["eligibleLeaderReplicas"], fields["lastKnownElr"] = 2, nodeList(), nodeList()
	}
	// Each record that names a leader raises the leader epoch by one.
	for range p.newLeaderEpoch - p.inMetadata.LeaderEpoch {
		d.records.add("PartitionChangeRecord", version, fields)
	}
	return nil
}

// unregisterBrokers keeps a follower from fetching from the address that its leader had, which may now be another cluster's.
func (d *decider) unregisterBrokers() {
	for _, broker := range d.image.Brokers() {
		d.records.add("UnregisterBrokerRecord", 0, schema.Fields{"brokerId": schema.IntOf(broker.ID), "brokerEpoch": schema.IntOf(broker.Epoch)})
	}
}

// firstLeader is the leader that the log names. A follower starts to fetch only when a leader that has registered is
// elected. With ELR, the controller elects again at each registration. Without ELR, it does so only for a partition
// that has no leader.
func (d *decider) firstLeader(p *Partition) int32 {
	if d.surviving.features[release.ELRVersion] > 0 {
		return p.Leader
	}
	return metadata.NoLeader
}

// forbidUncleanElections keeps a replica that is not in sync from leading if its broker is the first to start. No file shows
// a controller's server.properties, so the setting for the whole cluster is always written, which overrides that.
func (d *decider) forbidUncleanElections() {
	const name = settings.UncleanElection
	d.addConfigRecord(metadata.Resource{Type: metadata.BrokerResource}, name, "false")
	var resources []metadata.Resource
	for _, n := range d.nodes {
		resources = append(resources, metadata.Resource{Type: metadata.BrokerResource, Name: strconv.Itoa(int(n.ID))})
	}
	for _, topic := range d.image.Topics() {
		resources = append(resources, topic.Resource())
	}
	var changed []string
	for _, resource := range resources {
		if setting, _ := d.image.Setting(resource, name); strings.EqualFold(strings.TrimSpace(setting.Value), "true") {
			d.addConfigRecord(resource, name, "false")
			changed = append(changed, resource.Name)
		}
	}
	if len(changed) > 0 {
		d.reportAssumption("The plan sets %s=false for these topics or brokers: %s. Set it again once every replica is in sync.", name, finding.JoinFirst(changed, 20))
	}
}

func (d *decider) addConfigRecord(of metadata.Resource, name, value string) {
	d.records.add("ConfigRecord", 0, schema.Fields{
		"resourceType": schema.IntOf(of.Type), "resourceName": schema.StringOf(of.Name), "name": schema.StringOf(name), "value": schema.StringOf(value),
	})
}
