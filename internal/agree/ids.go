package agree

import (
	"fmt"
	"math"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/replay/metadata"
)

// skippedIDs is how far the next producer id is put beyond the highest in any log. A
// producer that is still running may have a higher one, and have no record on these disks.
const skippedIDs = 1_000_000

// checkProducerIDs compares the ids in the logs with the next block of ProducerIdControlManager.
func (n *node) checkProducerIDs() []Disagreement {
	highest, in := n.transactions.HighestID()
	for _, log := range n.logs {
		// A client may make up an id that no controller will ever reach.
		if id := log.Producers.HighestID; log.Loads && log.Producers.HasIDs && (in == nil || id > highest) && id < math.MaxInt64/2 {
			highest, in = id, log.Partition
		}
	}
	if in == nil || highest < n.image.NextProducerID {
		return nil
	}
	log, broker := n.metadataLog(), n.image.Broker(n.forecast.NodeID)
	message := fmt.Sprintf("The metadata log would hand out the producer ids from %d on, but %s already has producer %d. The broker "+
		"may take a new producer's records for duplicates: it acknowledges them, and does not store them.", n.image.NextProducerID, in.Name(), highest)
	f := log.Finding(finding.ProducerIDsReused, log.Dir, message)
	switch {
	case !n.forecast.SoleVoter:
		return []Disagreement{{Findings: []finding.Finding{f.With(finding.OtherReplicas)}}}
	case broker == nil || len(n.image.Brokers()) > 1:
		return []Disagreement{{Findings: []finding.Finding{f.With(finding.CannotAppend)}}}
	}
	next := highest - highest%skippedIDs + 2*skippedIDs
	fix := Fix{Log: log, Reason: fmt.Sprintf("A new record has the producer ids go on from %d.", next)}
	fix.Records = []schema.Record{{Value: schema.NewMessage("ProducerIdsRecord", 0, schema.Fields{
		"brokerId": schema.IntOf(broker.ID), "brokerEpoch": schema.IntOf(broker.Epoch), "nextProducerId": schema.IntOf(next),
	})}}
	if elections := n.lostElections(); len(elections) > 0 {
		fix.Records, fix.Reason = append(fix.Records, elections...), fix.Reason+" Others raise the leader epochs to those in the logs."
	}
	return []Disagreement{{[]finding.Finding{f}, []Fix{fix}}}
}

// lostElections makes the records that bring each leader epoch up to that in the partition's log. The leader epoch of
// __transaction_state is the coordinator's epoch, and a partition refuses a marker with a lower one than it has seen.
func (n *node) lostElections() (records []schema.Record) {
	for _, log := range n.logs {
		state := n.image.Partition(log.Topic, log.Number)
		if state == nil || !log.Loads {
			continue
		}
		if history, complete := log.EpochsLenient(); complete && history.Last()-state.LeaderEpoch <= maxElections {
			for range history.Last() - state.LeaderEpoch {
				records = append(records, election(n.image.Topic(log.Topic), state))
			}
		}
	}
	return records
}

// maxElections is more than one node has between a backup and its use.
const maxElections = 1000

// election raises the leader epoch by one, as any PartitionChangeRecord that names a leader does.
func election(topic *metadata.Topic, p *metadata.Partition) schema.Record {
	return schema.Record{Value: schema.NewMessage("PartitionChangeRecord", 0, schema.Fields{
		"topicId": schema.UUIDOf(topic.ID), "partitionId": schema.IntOf(p.Number), "leader": schema.IntOf(p.Leader),
	})}
}
