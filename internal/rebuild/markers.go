package rebuild

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
)

// LostMarkerFlag is the flag by which the user decides a transaction whose outcome the files do not give.
const LostMarkerFlag = "lost-marker"

// GivenOutcomes are the outcomes that the user gave, by TransactionName. The key "" applies to all other transactions
// that have ended, and allRunningKey to those that may still be running.
type GivenOutcomes map[string]txn.State

const allRunningKey = "@"

// Set takes "commit", "abort" or "open", for all, or "PARTITION@OFFSET=commit" for one.
func (v GivenOutcomes) Set(text string) error {
	cut := strings.LastIndexByte(text, '=')
	name := text[:max(0, cut)]
	state, known := map[string]txn.State{"commit": txn.Committed, "abort": txn.Aborted, "open": txn.Open}[strings.ToLower(text[cut+1:])]
	if !known || cut >= 0 && (!strings.Contains(name, "@") || name == allRunningKey) {
		return errors.New("give commit, abort or open, or name one transaction by its first offset, as in orders-0@120=abort")
	}
	if cut < 0 && state == txn.Open {
		name = allRunningKey
	}
	v[name] = state
	return nil
}

// TransactionName is a transaction's key in GivenOutcomes, such as orders-0@120.
func TransactionName(p *logdir.Partition, t *txn.Transaction) string {
	if p.Topic == "" {
		return fmt.Sprintf("@%d", t.FirstOffset)
	}
	return fmt.Sprintf("%s-%d@%d", p.Topic, p.Number, t.FirstOffset)
}

// decide gives a transaction the user's outcome, unless the files show one. A transaction that may still be running is
// ended only by name.
func (v GivenOutcomes) decide(p *logdir.Partition, t *txn.Transaction) {
	state, given := v[TransactionName(p, t)]
	if !given && t.State == txn.Unknown {
		state, given = v[""]
	}
	if given && (t.State == txn.Unknown || t.State == txn.Open) {
		t.State, t.LostMarker.Why = state, "The files do not decide it: --"+LostMarkerFlag+" does."
	}
}

// getsMarker reports whether a transaction that lost its marker gets a new one.
func getsMarker(t *txn.Transaction) bool {
	return (t.State == txn.Committed || t.State == txn.Aborted) && t.LostMarker.Offset >= 0
}

// Undecided lists the transactions that need a marker and get none. A broker would give each the outcome of its
// producer's next transaction.
func (o *Result) Undecided() []*txn.Transaction {
	return slices.DeleteFunc(slices.Clone(o.LostMarkers), func(t *txn.Transaction) bool { return t.State == txn.Open || getsMarker(t) })
}

// MayBeRunning lists the transactions that are open unless their marker was lost, and that the user has not said to leave open.
func (v GivenOutcomes) MayBeRunning(p *logdir.Partition, o *Result) []*txn.Transaction {
	return slices.DeleteFunc(slices.Clone(o.LostMarkers), func(t *txn.Transaction) bool {
		return t.State != txn.Open || v[allRunningKey] == txn.Open || v[TransactionName(p, t)] == txn.Open
	})
}

// DescribeAbandoned asks the user about a transaction that may be running, though no coordinator's log shows that it
// is.
func DescribeAbandoned(p *logdir.Partition, t *txn.Transaction) finding.Finding {
	f := DescribeMarker(p, t)
	f.Message += fmt.Sprintf(" If its coordinator still has it under way, give =open; --%s open says so of all.", LostMarkerFlag)
	return f
}

// DescribeMarker says what became of a transaction that lost its marker.
func DescribeMarker(p *logdir.Partition, t *txn.Transaction) finding.Finding {
	f := t.Finding(p)
	switch {
	case getsMarker(t):
		f.Message += fmt.Sprintf(" A new marker takes the lost offset %d.", t.LostMarker.Offset)
		return f.With(finding.MarkerWritten)
	case t.State == txn.Unknown:
		f.Message += fmt.Sprintf(" To decide it, give --%s %s=abort or =commit, or =open if it did not end there.", LostMarkerFlag, TransactionName(p, t))
	case t.State == txn.Open:
		f.Message += fmt.Sprintf(" If its producer has ended it, read_committed consumers would wait at it for ever: give --%s %s=abort or =commit.",
			LostMarkerFlag, TransactionName(p, t))
	default:
		f.Message += " No lost offset is left for such a marker, so none is written: check the outcomes that were given, or give =open for this one."
	}
	return f
}
