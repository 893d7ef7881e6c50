package agree

import (
	"fmt"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/broker/load"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/replay/txn"
)

func (n *node) checkTransactions() (found []Disagreement, err error) {
	for _, log := range n.logs {
		if n.byName[log.Name()].Loads && n.hasLatest(log.Name()) {
			n.transactions.AddPartition(log.Partition, log.Producers)
		}
	}
	// Without the topic, no coordinator has any producer.
	unread := -n.coordinators
	if topic := n.image.Topic(string(schema.Transactions)); topic != nil {
		for _, p := range topic.Partitions() {
			if !n.startsEmpty(kafka.TopicPartition{Topic: topic.Name, Number: p.Number}) {
				unread++
			}
		}
	}
	producers, err := n.transactions.Disagreements(n.ctx, unread == 0)
	for _, d := range producers {
		found = append(found, n.describeProducer(d))
	}
	return found, err
}

// startsEmpty reports whether this node has a partition's only replica, but no directory for it. Where
// that is an error, the directory may only be misnamed.
func (n *node) startsEmpty(name kafka.TopicPartition) bool {
	_, exists := n.byName[name]
	return !exists && n.onlyReplica(name) && len(n.forecast.Failures) == 0 && !slices.ContainsFunc(n.forecast.Consequences, func(c load.Consequence) bool {
		return c.Severity == finding.Error && c.Topic == name.Topic && c.Partition == name.Number
	})
}

func (n *node) describeProducer(d *txn.Disagreement) (result Disagreement) {
	who, shared := fmt.Sprintf("producer %d", d.ProducerID), n.hasOtherReplicas(d)
	if d.Entry != nil {
		who += fmt.Sprintf(" (%q)", d.Entry.TransactionalID)
	}
	if d.Behind != "" {
		log := d.Entry.Log()
		f := log.Finding(finding.CoordinatorBehind, log.Dir, fmt.Sprintf("The transactions of %s would fail, or end wrongly. %s", who, d.Behind))
		if result.Findings = append(result.Findings, f.WithIf(shared, finding.OtherReplicas)); shared {
			return result
		}
	}
	for _, t := range d.Open {
		result.Fixes = append(result.Fixes, Fix{Log: n.byName[t.Partition.Name()], Transaction: t.Transaction})
		code, what := finding.TransactionHangs, "hangs, so read_committed consumers stop there"
		if t.State == txn.Committed || t.State == txn.Aborted {
			code, what = finding.MarkerMissing, fmt.Sprintf("was %s, but this log has lost the marker", t.State)
		}
		if !t.InFlight {
			message := fmt.Sprintf("The transaction of %s from offset %d %s. %s", who, t.FirstOffset, what, t.Lost.Why)
			f := t.Partition.Finding(code, t.Partition.Dir, message).Offsets(t.FirstOffset, t.LastOffset)
			if shared && n.aloneInSync(t.Partition.Name()) {
				f = f.With(finding.CannotAppend)
			} else if shared {
				f = f.With(finding.OtherReplicas)
			}
			result.Findings = append(result.Findings, f)
		}
	}
	if d.NeedsFence {
		reason := fmt.Sprintf("A new record gives %s an epoch above those in its partitions.", who)
		result.Fixes = append(result.Fixes, Fix{Log: n.byName[d.Entry.Log().Name()], Records: []schema.Record{d.Fence(n.now)}, Reason: reason})
	}
	if shared {
		result.Fixes = nil
	}
	return result
}

// hasOtherReplicas reports whether another node has any log that the disagreement concerns.
func (n *node) hasOtherReplicas(d *txn.Disagreement) bool {
	var names []kafka.TopicPartition
	for _, t := range d.Open {
		names = append(names, t.Partition.Name())
	}
	if d.Entry == nil {
		for _, log := range n.logsOf(schema.Transactions) {
			names = append(names, log.Name())
		}
	} else if names = append(names, d.Entry.Log().Name()); d.NeedsFence {
		// After the fence, the coordinator writes no marker to these.
		names = append(names, d.Entry.Partitions()...)
	}
	return slices.ContainsFunc(names, func(name kafka.TopicPartition) bool {
		return n.image.Partition(name.Topic, name.Number) != nil && !n.onlyReplica(name)
	})
}
