package inventory

import (
	"errors"
	"fmt"
	"time"

	"kseg/internal/agree"
	"kseg/internal/kafka"
)

// Leader says which replica of a partition is compared with the other logs.
type Leader struct {
	kafka.TopicPartition
	// Copies has the leader's copy first, and then the copies that have not diverged from it. If there are none, the
	// partition starts empty.
	Copies []Copy
	// End is the offset that its next record gets.
	End int64
	// MayBeBehind says that a node which was not given may have a longer log.
	MayBeBehind bool
	// RunningAt, unless it is 0, is the time in milliseconds at which its files were copied from a running broker.
	RunningAt int64
}

// Comparison is what Compare has found.
type Comparison struct {
	agree.Result
	// HighestProducer is the highest producer id in any replica. It is nil if no replica has a producer id.
	HighestProducer *agree.ProducerID
}

// ErrNoLogSummary means that an inventory lacks what Compare needs.
var ErrNoLogSummary = errors.New("has no summary of the transactions and commits; take it again")

// Compare finds where the leaders' logs disagree with each other. A partition that is not among leaders is assumed to
// be on a node that was not given. coordinators counts the partitions of __transaction_state, and now is the time for
// new records. endInFlight asks for fixes that end each transaction in flight. It has one node's Logs in memory at a
// time.
func Compare(now time.Time, nodes []*Node, leaders []Leader, coordinators int32, endInFlight bool) (*Comparison, error) {
	byName, led := make(map[kafka.TopicPartition]*Leader, len(leaders)), map[*Node][]*Leader{}
	// holed has the summaries that are needed to fill a leader's holes.
	holed := map[*Replica]agree.LogSummary{}
	for i := range leaders {
		l := &leaders[i]
		if byName[l.TopicPartition] = l; len(l.Copies) == 0 {
			continue
		}
		if len(l.Copies[0].Holes) == 0 {
			led[l.Copies[0].Node] = append(led[l.Copies[0].Node], l)
			continue
		}
		for _, c := range l.Copies {
			holed[c.Replica] = agree.LogSummary{}
		}
	}
	across, result := agree.NewClusterComparison(now, coordinators, func(name kafka.TopicPartition) (agree.Leader, bool) { return byName[name].forComparison() }), new(Comparison)
	if endInFlight {
		across.EndInFlight()
	}
	for _, n := range nodes {
		summary, err := n.Logs()
		if err != nil {
			return nil, err
		}
		if summary == nil {
			return nil, fmt.Errorf("the inventory of node %d %w", n.ID, ErrNoLogSummary)
		}
		if id := summary.HighestProducer; id != nil && (result.HighestProducer == nil || id.ID > result.HighestProducer.ID) {
			result.HighestProducer = id
		}
		for _, l := range led[n] {
			across.Add(l.TopicPartition, summary.Logs[l.Copies[0].LocalDir()])
		}
		for _, r := range n.Replicas {
			if _, needed := holed[r]; needed {
				holed[r] = summary.Logs[n.LocalPath(r.Dir)]
			}
		}
		across.EndNode()
	}
	for _, l := range leaders {
		if len(l.Copies) == 0 || len(l.Copies[0].Holes) == 0 {
			continue
		}
		log := holed[l.Copies[0].Replica]
		for _, c := range l.Copies[1:] {
			log = log.Fill(holed[c.Replica], c.canRead, l.Copies[0].inHole)
		}
		across.Add(l.TopicPartition, log)
	}
	var err error
	result.Result, err = across.Result()
	return result, err
}

func (r *Replica) canRead(offset int64) bool {
	return r.Start <= offset && offset < r.End.Offset && !r.inHole(offset)
}

func (r *Replica) inHole(offset int64) bool { return len(r.Holes.Within(offset, offset+1)) > 0 }

// forComparison describes the leader for package agree. l may be nil.
func (l *Leader) forComparison() (described agree.Leader, known bool) {
	if l == nil {
		return agree.Leader{Others: agree.OthersMayBeAhead}, false
	}
	if described = (agree.Leader{Dir: l.String(), End: l.End, Others: agree.OthersBehind, RunningAt: l.RunningAt}); l.MayBeBehind {
		described.Others = agree.OthersMayBeAhead
	}
	for i, c := range l.Copies {
		if i == 0 {
			described.Dir = c.Dir
		}
		// A replica may have begun an epoch, and written nothing in it.
		if i == 0 || c.End.Offset == l.End {
			described.Epoch = max(described.Epoch, c.End.Epoch, c.Epochs.At(l.End))
		}
		if n := c.Node; n.Running && (described.RunningAt == 0 || n.TakenAt < described.RunningAt) {
			described.RunningAt = n.TakenAt
		}
	}
	return described, true
}
