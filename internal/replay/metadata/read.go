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
	// Reporter gets the errors and warnings that affect the answer. If it is nil, they are dropped.
	Reporter finding.Reporter
	// At is the time of the state.
	At *int64
	// Changed gets each change that the log still holds, in order.
	Changed func(Change) error
}

func (r *Request) setDefaults() {
	if r.Reporter == nil {
		r.Reporter = new(firstFailure)
	}
}

// State is an image, and how far it can be trusted. A number that is not known is -1.
type State struct {
	*Image
	// ClusterID is empty if no meta.properties gives it.
	ClusterID string
	Source    cluster.Replica
	// Snapshot is the path of the one that the replay began from, if any.
	Snapshot string
	// Offset and Timestamp are those of the last record that was applied to the image.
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
	// Incomplete says that records are missing from the image. Damaged says that damage
	// was found, even if another snapshot or replica then gave the records.
	Incomplete, Damaged bool
	// ContinuesAfterAt and EndsBeforeAt compare the log's end with Request.At.
	ContinuesAfterAt, EndsBeforeAt bool
	// TooEarly says that the earliest state on the disks, at the time Earliest, is after At.
	// The image is then empty.
	TooEarly bool
	Earliest int64
	// Quorum is the latest in any quorum-state. With ContinuesAfterAt, it is the log's at that time.
	Quorum Quorum
	// Voters are the controllers that vote, as of Offset.
	Voters []int32

	// lastEpoch is the leader epoch of the record at Offset.
	lastEpoch int32
}

// Read replays the best replica of the metadata log that is among the cluster's
// paths or beside them. It returns nil if there is none.
func Read(ctx context.Context, options walk.Options, cluster *cluster.Cluster, request Request) (*State, error) {
	copies := copiesIn(cluster)
	if len(copies) == 0 {
		return nil, nil
	}
	request.setDefaults()
	sideFiles := walk.SideFiles{Reporter: request.Reporter}
	for _, node := range cluster.Nodes {
		for _, meta := range node.Metas {
			sideFiles.Check(meta.Path, meta.Err)
		}
	}
	quorum := latestQuorum(copies, request.Reporter)
	source := cluster.Choose(copies, quorum.Leader)
	state, err := replayCopy(ctx, options, source, quorum, request)
	for _, p := range copies {
		if err != nil || request.Changed != nil || !state.Incomplete && !state.TooEarly {
			break
		}
		if p != source.Partition {
			other := cluster.Replica{Partition: p, NodeID: cluster.NodeID(p), Basis: cluster.Fallback, Copies: len(copies)}
			state, err = state.orBetter(replayCopy(ctx, options, other, quorum, Request{Reporter: walk.FailuresOnly{Reporter: request.Reporter}, At: request.At}))
		}
	}
	if err != nil {
		return nil, err
	}
	state.ClusterID = cluster.ID
	state.proveCommitted(cluster, copies)
	if p := state.Source.Partition; state.TooEarly {
		err = request.Reporter.Finding(p.Finding(finding.HistoryGone, p.Path(), TooEarlyMessage(state.Earliest)))
	}
	return state, err
}

// ReadLog replays one replica of the metadata log, or one snapshot.
func ReadLog(ctx context.Context, options walk.Options, p *logdir.Partition, request Request) (*State, error) {
	request.setDefaults()
	source := cluster.Replica{Partition: p, NodeID: -1, Basis: cluster.OnlyCopy, Copies: 1}
	return replayCopy(ctx, options, source, latestQuorum([]*logdir.Partition{p}, request.Reporter), request)
}

// copiesIn lists the replicas of the metadata log, also in renamed directories. If only
// snapshot files were given, it gives the newest.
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
	case !other.TooEarly && !other.Incomplete && other.lastEpoch >= s.lastEpoch && other.Offset >= s.Offset:
		other.Damaged = s.Damaged
		return other, nil
	}
	return s, nil
}

// TooEarlyMessage is the message of a HistoryGone finding.
func TooEarlyMessage(earliest int64) string {
	return fmt.Sprintf("The disks no longer hold the state at that time. The earliest that they hold is that of %s (%d).",
		time.UnixMilli(earliest).UTC().Format("2006-01-02T15:04:05.000Z"), earliest)
}
