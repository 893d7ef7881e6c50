package recovery

import (
	"errors"
	"maps"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/agree"
	"kseg/internal/broker/release"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
)

// records gathers the new records of the metadata log. Control records come first.
type records struct {
	control, data []format.Record
	err           error
}

func (r *records) value(kind string, version int16, fields schema.Fields) []byte {
	value, err := schema.NewMessage(kind, version, fields).Encode()
	r.err = errors.Join(r.err, err)
	return value
}

func (r *records) add(kind string, version int16, fields schema.Fields) {
	r.data = append(r.data, format.Record{Value: r.value(kind, version, fields)})
}

func (r *records) controlRecord(kind format.ControlType, name string, fields schema.Fields) format.Record {
	return format.Record{Key: kind.Key(), Value: r.value(name, 0, fields)}
}

// batchRecords keeps a batch far below the 8 MiB that KafkaRaftClient fetches.
const batchRecords = 500

// encode gives a segment that starts at an offset, or a snapshot, whose batches count from 0.
func (r *records) encode(snapshot bool, offset int64, leaderEpoch int32, now int64) (data []byte, err error) {
	batches := slices.Collect(slices.Chunk(r.data, batchRecords))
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

func (d *decider) addRecords() error {
	if d.Log == nil {
		d.addRemains()
	} else {
		d.unregisterReplaced()
	}
	for _, p := range d.Partitions {
		if p.Number == 0 && (d.Log == nil || d.image.TopicByID(p.TopicID) == nil) {
			d.addTopicRecords(p.Topic, p.TopicID)
		}
		// A leader whose epoch is not above its log's writes falling epochs, and its followers never catch up.
		inLogs := int32(epoch.None)
		for _, replica := range p.Copies {
			inLogs = max(inLogs, lastEpoch(replica.Replica))
		}
		if d.Log == nil || p.before == nil {
			d.addPartition(p, inLogs)
		} else if err := d.pinLeader(p, inLogs); err != nil {
			return err
		}
	}
	// A producer that got an id which is in a log would have its records taken for duplicates.
	next := agree.NextProducerID(d.highestProducerID, d.Now)
	d.records.add("ProducerIdsRecord", 0, schema.Fields{"brokerId": schema.IntOf(d.nodes[0].ID), "nextProducerId": schema.IntOf(next)})
	return nil
}

func (d *decider) addRemains() {
	features := maps.Clone(d.remains.features)
	// The level of kraft.version is in a control record. The controller needs a default min.insync.replicas for ELR.
	if delete(features, "kraft.version"); d.remains.latest[settingKey(metadata.BrokerResource, "", "min.insync.replicas")] == nil {
		delete(features, "eligible.leader.replicas.version")
	}
	for _, name := range append([]string{release.MetadataVersion}, sortedKeys(features)...) {
		if level := features[name]; level > 0 {
			d.records.add("FeatureLevelRecord", 0, schema.Fields{"name": schema.StringOf(name), "featureLevel": schema.IntOf(level)})
		}
		delete(features, name)
	}
	for _, key := range sortedKeys(d.remains.latest) {
		d.records.data = append(d.records.data, format.Record{Value: d.remains.latest[key]})
	}
	if len(d.image.Topics()) == 0 {
		d.assume("No file names the cluster's nodes, so the %d that were given are taken to be all. Any other would set its partitions aside.", len(d.nodes))
	} else {
		d.assume("Topics keep the settings that are left, though a later change may be lost. Where none gives a retention, it is unlimited.")
	}
	d.assume("%d ACLs, users, tokens, quotas and settings of brokers or groups were found, and no others can be known. With an authorizer, "+
		"only super.users have access without an ACL. A SCRAM user who is missing cannot log in, and a deleted one may be back.", len(d.remains.latest))
}

func (d *decider) addTopicRecords(name string, id kafka.UUID) {
	known, settings := d.image.Topic(name), map[string]string{"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
	switch {
	case schema.Topic(name) == schema.Offsets || schema.Topic(name) == schema.Transactions:
		settings = map[string]string{"cleanup.policy": "compact"}
	case name == "_schemas":
		// The registry refuses to start on a topic that is not compacted.
		settings["cleanup.policy"] = "compact"
	}
	if known != nil && known.ID == id {
		for _, setting := range d.image.Settings(known.Resource()) {
			if !setting.Sensitive {
				settings[setting.Name] = setting.Value
			}
		}
	} else if known != nil && d.Log != nil {
		d.records.add("RemoveTopicRecord", 0, schema.Fields{"topicId": schema.UUIDOf(known.ID)})
	}
	d.records.add("TopicRecord", 0, schema.Fields{"name": schema.StringOf(name), "topicId": schema.UUIDOf(id)})
	for _, setting := range sortedKeys(settings) {
		d.records.add("ConfigRecord", 0, schema.Fields{
			"resourceType": schema.IntOf(metadata.TopicResource), "resourceName": schema.StringOf(name),
			"name": schema.StringOf(setting), "value": schema.StringOf(settings[setting]),
		})
	}
}

// addPartition uses version 0, which every release reads, and which leaves the directories for the brokers to assign.
func (d *decider) addPartition(p *Partition, inLogs int32) {
	isr := []int32{p.Leader}
	if p.Leader == metadata.NoLeader {
		isr = p.replicas
	}
	if p.before != nil {
		inLogs = max(inLogs, p.before.LeaderEpoch)
	}
	d.records.add("PartitionRecord", 0, schema.Fields{
		"topicId": schema.UUIDOf(p.TopicID), "partitionId": schema.IntOf(p.Number), "replicas": nodeList(p.replicas...), "isr": nodeList(isr...),
		"leader": schema.IntOf(p.Leader), "leaderEpoch": schema.IntOf(inLogs + 1), "partitionEpoch": schema.IntOf(0),
	})
}

// pinLeader leaves only the best replica in the ISR, so that no election can choose another.
func (d *decider) pinLeader(p *Partition, inLogs int32) error {
	if p.Leader == metadata.NoLeader {
		return nil
	}
	if int64(inLogs)-int64(p.before.LeaderEpoch) > 100*epoch.MaxLag {
		return d.refuse(finding.TwoTopics, "%s has the leader epoch %d in its logs, and only %d in the metadata log.", p.String(), inLogs, p.before.LeaderEpoch)
	}
	version, fields := int16(0), schema.Fields{
		"topicId": schema.UUIDOf(p.TopicID), "partitionId": schema.IntOf(p.Number), "leader": schema.IntOf(p.Leader), "isr": nodeList(p.Leader),
	}
	directories := slices.Clone(p.before.Directories)
	for i, id := range directories {
		if n := d.node(p.before.Replicas[i]); n != nil && !id.Reserved() && !hasDirectory(n, id) {
			directories[i] = kafka.UUID{}
			version, fields["directories"] = 1, schema.ArrayOf(directories, schema.UUIDOf)
		}
	}
	if len(p.before.ELR)+len(p.before.LastKnownELR) > 0 {
		version, fields["eligibleLeaderReplicas"], fields["lastKnownElr"] = 2, nodeList(), nodeList()
	}
	// Each record that names a leader raises the leader epoch by one.
	for range max(1, inLogs+1-p.before.LeaderEpoch) {
		d.records.add("PartitionChangeRecord", version, fields)
	}
	return nil
}

func hasDirectory(n *inventory.Node, id kafka.UUID) bool {
	return slices.ContainsFunc(n.Dirs, func(dir inventory.Dir) bool { return dir.ID == id.String() })
}

// unregisterReplaced removes the registration of each broker that is lost, or has been given new disks.
func (d *decider) unregisterReplaced() {
	for _, broker := range d.image.Brokers() {
		n := d.node(broker.ID)
		if slices.Contains(d.LostNodes, broker.ID) || n != nil && slices.ContainsFunc(broker.Directories, func(id kafka.UUID) bool { return !hasDirectory(n, id) }) {
			d.records.add("UnregisterBrokerRecord", 0, schema.Fields{"brokerId": schema.IntOf(broker.ID), "brokerEpoch": schema.IntOf(broker.Epoch)})
		}
	}
}
