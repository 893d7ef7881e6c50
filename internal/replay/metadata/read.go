package metadata

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// Request says which state is wanted. The zero value asks for the latest, silently.
type Request struct {
	// Reporter gets the errors and warnings that bear on the answer.
	Reporter finding.Reporter
	// At is the time of the state.
	At *int64
	// Changed gets each change that the log still holds, in order.
	Changed func(Change) error
}

// State is an image, and how far it can be trusted. A number that is not known is -1.
type State struct {
	*Image
	// ClusterID is empty if no meta.properties gives it.
	ClusterID string
	Source    cluster.Replica
	// Snapshot is the path of the one that the replay began from, if any.
	Snapshot string
	// Offset and Timestamp are those of the last record that the image takes in.
	Offset, Timestamp int64
	// Committed is the last of those offsets that the disks prove committed.
	Committed int64
	// FirstOffset and FirstTimestamp are those of the first record read from the log.
	FirstOffset, FirstTimestamp int64
	// OpenTransaction is where a metadata transaction began that has not ended,
	// and whose records are therefore left out.
	OpenTransaction int64
	// Skipped counts the records that kseg could not decode, or not in full.
	Skipped int64
	// Hole says that records are missing from the image. Damaged says that damage
	// was met, though another snapshot or copy may have made up for it.
	Hole, Damaged bool
	// Past says that the log goes on after At, and Outrun that it ends before.
	Past, Outrun bool
	// TooEarly says that the disks do not reach back to At, but only to Earliest.
	// The image is then empty.
	TooEarly bool
	Earliest int64
	// Quorum is the latest that any of the copies knows, or if Past what the log had told by then.
	Quorum Quorum
	// Voters are the controllers that vote, as of Offset.
	Voters []int32

	// lastEpoch is the leader epoch of the record at Offset.
	lastEpoch int32
}

// Read replays the best copy of the metadata log that is among the cluster's
// paths or beside them. It returns nil if there is none.
func Read(ctx context.Context, options walk.Options, cluster *cluster.Cluster, request Request) (*State, error) {
	copies := copiesIn(cluster)
	if len(copies) == 0 {
		return nil, nil
	}
	quorum := latestQuorum(copies)
	source := cluster.Choose(copies, quorum.Leader)
	state, err := replayCopy(ctx, options, source, quorum, request)
	for _, p := range copies {
		if err != nil || request.Changed != nil || !state.Hole && !state.TooEarly {
			break
		}
		if p != source.Partition {
			other := cluster.Replica{Partition: p, NodeID: cluster.NodeID(p), Basis: cluster.Fallback, Copies: len(copies)}
			state, err = state.orBetter(replayCopy(ctx, options, other, quorum, Request{At: request.At}))
		}
	}
	if err != nil {
		return nil, err
	}
	state.ClusterID = cluster.ID
	state.proveCommitted(cluster, copies)
	return state, state.reportTooEarly(request.Reporter)
}

// ReadLog replays one copy of the metadata log, or one snapshot.
func ReadLog(ctx context.Context, options walk.Options, p *logdir.Partition, request Request) (*State, error) {
	source := cluster.Replica{Partition: p, NodeID: -1, Basis: cluster.OnlyCopy, Copies: 1}
	state, err := replayCopy(ctx, options, source, latestQuorum([]*logdir.Partition{p}), request)
	if err != nil {
		return nil, err
	}
	return state, state.reportTooEarly(request.Reporter)
}

// copiesIn also knows the log in a folder that was renamed, and a snapshot by itself.
func copiesIn(cluster *cluster.Cluster) []*logdir.Partition {
	copies := slices.Clone(cluster.Copies(string(schema.Metadata), 0))
	for _, p := range cluster.Given("", -1) {
		if p.QuorumStateFile != "" || len(p.KRaftSnapshots) > 0 || isSnapshot(p) {
			copies = append(copies, p)
		}
	}
	if logs := slices.DeleteFunc(slices.Clone(copies), isSnapshot); len(logs) > 0 || len(copies) == 0 {
		return logs
	}
	return []*logdir.Partition{slices.MaxFunc(copies, func(a, b *logdir.Partition) int { return cmp.Compare(a.Given.Offset, b.Given.Offset) })}
}

func isSnapshot(p *logdir.Partition) bool {
	return p.Given != nil && p.Given.Kind == format.KRaftSnapshotFile
}

// orBetter takes another copy's state, if that lacks the fault of this one.
func (s *State) orBetter(other *State, err error) (*State, error) {
	if err != nil {
		return nil, err
	}
	switch {
	case other.TooEarly && s.TooEarly:
		s.Earliest = min(s.Earliest, other.Earliest)
	case !other.TooEarly && !other.Hole && other.lastEpoch >= s.lastEpoch && other.Offset >= s.Offset:
		other.Damaged = s.Damaged
		return other, nil
	}
	return s, nil
}

func (s *State) reportTooEarly(reporter finding.Reporter) error {
	if !s.TooEarly || reporter == nil {
		return nil
	}
	p := s.Source.Partition
	return reporter.Finding(p.Finding(finding.HistoryGone, p.Path(), s.Reach()))
}

// Reach says how far back the disks go, for a state that is TooEarly.
func (s *State) Reach() string {
	return fmt.Sprintf("The disks no longer reach back that far. The earliest state that they hold is that of %s (%d).",
		time.UnixMilli(s.Earliest).UTC().Format("2006-01-02T15:04:05.000Z"), s.Earliest)
}
