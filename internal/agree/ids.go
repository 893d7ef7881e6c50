package agree

import (
	"fmt"
	"math"
	"time"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
)

// NextProducerID gives the first id that is safe to hand out after a metadata log has lost records. highest is the
// highest id in any log, or -1. A producer that is still running may have a higher id, and no record on the disks. No
// cluster hands out a million ids a second, so an id made from the time is above those too.
func NextProducerID(highest int64, now time.Time) int64 {
	return max(now.UnixMilli()*1000, highest+1_000_000)
}

// ProducerID is a producer, and a partition that has it.
type ProducerID struct {
	ID        int64                `json:"id"`
	Partition kafka.TopicPartition `json:"in"`
}

// orHigher gives the producer with the higher id, and p if they are equal. p may be nil.
func (p *ProducerID) orHigher(id int64, in kafka.TopicPartition) *ProducerID {
	// A client may make up an id that no controller will ever reach.
	if (p == nil || id > p.ID) && id < math.MaxInt64/2 {
		return &ProducerID{id, in}
	}
	return p
}

// CheckReuse gives a finding if p, the highest id in the logs, is not below next, the first id that the controller
// would hand out. p may be nil.
func (p *ProducerID) CheckReuse(next int64, metadataDir string) (f finding.Finding, reused bool) {
	if p == nil || p.ID < next {
		return f, false
	}
	message := fmt.Sprintf("The metadata log would hand out the producer ids from %d on, but %s already has producer %d. The broker "+
		"may take a new producer's records for duplicates: it acknowledges them, and does not store them.", next, p.Partition, p.ID)
	return finding.New(finding.ProducerIDsReused, metadataDir, message).InPartition(cluster.MetadataPartition), true
}

func (n *nodeComparison) checkProducerIDs() []Disagreement {
	var highest *ProducerID
	if id, in := n.transactions.HighestProducerID(); in != nil {
		highest = highest.orHigher(id, in.Name())
	}
	for _, log := range n.logs {
		if log.IsServed && log.Producers.HasProducerIDs {
			highest = highest.orHigher(log.Producers.HighestProducerID, log.Name())
		}
	}
	log, broker := n.metadataLog(), n.image.Broker(n.forecast.NodeID)
	f, reused := highest.CheckReuse(n.image.NextProducerID, log.Dir)
	switch {
	case !reused:
		return nil
	case !n.forecast.SoleVoter:
		return []Disagreement{{Findings: []finding.Finding{f.With(finding.OtherReplicas)}}}
	case broker == nil || len(n.image.Brokers()) > 1:
		return []Disagreement{{Findings: []finding.Finding{f.With(finding.NeedsAllNodes)}}}
	}
	next := NextProducerID(highest.ID, n.now)
	fixes := []Fix{n.newRecordFix(log.Name(), schema.Record{Value: schema.NewMessage("ProducerIdsRecord", 0, schema.Fields{
		"brokerId": schema.IntOf(broker.ID), "brokerEpoch": schema.IntOf(broker.Epoch), "nextProducerId": schema.IntOf(next),
	})}, fmt.Sprintf("A new record has the producer ids go on from %d.", next))}
	for _, record := range n.missingElectionRecords() {
		fixes = append(fixes, n.newRecordFix(log.Name(), record, "Others raise the leader epochs to those in the logs."))
	}
	return []Disagreement{{[]finding.Finding{f}, fixes}}
}

// missingElectionRecords makes the records that bring each leader epoch up to that in the partition's log. The leader epoch of
// __transaction_state is the coordinator's epoch, and a partition refuses a marker with a lower one than it has seen.
func (n *nodeComparison) missingElectionRecords() (records []schema.Record) {
	for _, log := range n.logs {
		state := n.image.Partition(log.Topic, log.Number)
		if state == nil || !log.IsServed {
			continue
		}
		if history, complete := log.EpochsLenient(); complete && history.Last()-state.LeaderEpoch <= maxElections {
			for range history.Last() - state.LeaderEpoch {
				records = append(records, electionRecord(n.image.Topic(log.Topic), state))
			}
		}
	}
	return records
}

// maxElections bounds the leader epochs that a fix adds to a partition. A node has fewer elections between a backup and
// its use.
const maxElections = 1000

// electionRecord raises the leader epoch by one, as any PartitionChangeRecord that names a leader does.
func electionRecord(topic *metadata.Topic, p *metadata.Partition) schema.Record {
	return schema.Record{Value: schema.NewMessage("PartitionChangeRecord", 0, schema.Fields{
		"topicId": schema.UUIDOf(topic.ID), "partitionId": schema.IntOf(p.Number), "leader": schema.IntOf(p.Leader),
	})}
}
