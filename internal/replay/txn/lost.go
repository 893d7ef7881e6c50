package txn

import (
	"context"
	"fmt"

	"kseg/decode"
	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// markerSize is the size in bytes of the batch that holds a marker.
const markerSize = 78

// LostMarker says what is known of a marker that the log lacks, or may lack.
type LostMarker struct {
	// From and To are the offsets between which the marker was. To is -1 if the log's end is lost.
	From, To int64
	// Offset is the marker's own if Exact. Otherwise it is a lost offset that the marker could have had and that no
	// other marker was given, or -1.
	Offset int64
	Exact  bool
	// Why names the evidence, in a sentence.
	Why string
	// NotNeeded says that no offset is left for the marker, and that none is needed: the
	// transaction cannot have ended there, or takes the same outcome without one.
	NotNeeded bool

	// ended says that the transaction is known to have ended there.
	ended bool
	// nextOutcome is that of the producer's next marker in the log, at nextMarkerOffset, if there is one.
	nextOutcome      State
	nextMarkerOffset int64
	// epoch and timestamp are the producer epoch and the time for a marker that replaces the lost one.
	epoch     int16
	timestamp int64
	// gaps are the ranges of lost offsets in which the marker may have been.
	gaps []offsetRange
	// lastPossible is To, but larger than any offset if the log's end is lost.
	lastPossible int64
}

// LostMarkers lists, by first offset, the transactions of p that have lost their
// marker or may have. Each is Committed or Aborted if the files decide it, and
// Unknown if they do not. It is Open if nothing shows that it ever ended. The
// coordinator may be nil. Damage is not reported.
func LostMarkers(ctx context.Context, options walk.Options, p *logdir.Partition, coordinator *Coordinator) ([]*Transaction, error) {
	var lost []*Transaction
	var reporter finding.FirstFailure
	err := Scan(ctx, options, []*logdir.Partition{p}, &Request{Reporter: &reporter, Coordinator: coordinator, OnSummary: func(s *Summary) error {
		lost = s.LostMarkers
		return reporter.Err
	}})
	return lost, err
}

// Finding reports a transaction whose LostMarker is set.
func (t *Transaction) Finding(p *logdir.Partition) finding.Finding {
	return t.lostMarkerFinding(p, finding.MarkerLost)
}

func (t *Transaction) lostMarkerFinding(p *logdir.Partition, code finding.Code) finding.Finding {
	what := "lost its marker, and was " + string(t.State) + "."
	switch t.State {
	case Unknown:
		what = "has no marker that is known to be its own, so it counts as neither committed nor aborted."
	case Open:
		what = "is open, unless its marker was among the lost offsets."
	}
	message := fmt.Sprintf("Producer %d's transaction from offset %d %s %s", t.ProducerID, t.FirstOffset, what, t.LostMarker.Why)
	return p.Finding(code, p.Path(), message).Offsets(t.LostMarker.From, t.LostMarker.To)
}

// MakeMarker makes the batch that ends the transaction at LostMarker.Offset, and its summary.
func (t *Transaction) MakeMarker(commit bool, leaderEpoch int32) ([]byte, *walk.Batch, error) {
	kind, coordinatorEpoch := format.Abort, max(0, t.CoordinatorEpoch)
	if commit {
		kind = format.Commit
	}
	value, err := schema.NewMessage("EndTxnMarker", 0, schema.Fields{"coordinatorEpoch": schema.IntOf(coordinatorEpoch)}).Encode()
	if err != nil {
		return nil, nil, err
	}
	offset, timestamp := t.LostMarker.Offset, t.LostMarker.timestamp
	record := format.Record{Offset: offset, Timestamp: timestamp, Key: kind.Key(), Value: value}
	h := format.NewHeader(record)
	h.Attributes, h.ProducerID, h.ProducerEpoch, h.LeaderEpoch = format.AttrTransactional|format.AttrControl, t.ProducerID, t.LostMarker.epoch, leaderEpoch
	data, err := format.EncodeBatch(h, record)
	if err != nil {
		return nil, nil, err
	}
	b := &walk.Batch{
		Extent: decode.Extent{Size: markerSize, CRCValid: true}, RecordsRead: true, ControlType: kind, CoordinatorEpoch: coordinatorEpoch,
		UncompressedSize: markerSize - format.HeaderSize, LastRecordOffset: offset,
		EarliestTime: timestamp, LatestTime: timestamp, FirstOffsetOfLatest: offset, LastOffsetOfLatest: offset,
	}
	b.Parse(data)
	return data, b, nil
}

// ReportUndecided reports each transaction whose outcome the files do not give.
func (s *Summary) ReportUndecided(reporter finding.Reporter) error {
	for _, t := range s.LostMarkers {
		if t.State != Unknown {
			continue
		}
		if err := reporter.Finding(t.lostMarkerFinding(s.Partition, finding.OutcomeUnknown)); err != nil {
			return err
		}
	}
	return nil
}
