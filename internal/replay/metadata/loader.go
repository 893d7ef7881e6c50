package metadata

import (
	"kseg/internal/cluster"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// Loader builds an image for a caller that picks the records itself.
type Loader struct {
	// Of State, only Image, Voters and VoterDirectories are meant to be read.
	*State
	// Needs is what a Kafka release must support to replay the records so far.
	Needs    *ReleaseNeeds
	replayer *replayer
}

// NewLoader starts from an empty image.
func NewLoader() *Loader {
	r := newReplayer(cluster.Replica{NodeID: -1}, sidefile.NoQuorumState(), Request{})
	r.delta.needs = newNeeds()
	return &Loader{r.State, r.delta.needs, r}
}

// Apply takes the next record of a snapshot or a log. It returns why the record
// cannot follow those before it, or "" if it can. It skips one that cannot be decoded.
func (l *Loader) Apply(record *walk.Record) (contradiction string) {
	l.replayer.lastContradiction = ""
	// With no reporter, nothing can fail.
	_ = l.replayer.applyRecord(record)
	return l.replayer.lastContradiction
}
