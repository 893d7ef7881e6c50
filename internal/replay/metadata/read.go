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
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// Request says which state is wanted. The zero value asks for the latest, silently.
type Request struct {
	// Reporter gets the errors and warnings that affect the answer. If it is nil, they are dropped.
	Reporter finding.Reporter
	// At is the time of the state.
	At *int64
	// OnChange gets each change that the log still holds, in order.
	OnChange func(Change) error
}

func (r *Request) setDefaults() {
	if r.Reporter == nil {
		r.Reporter = finding.Discard{}
	}
}

// State is an image, and how far it can be trusted. A number that is not known is -1.
type State struct {
	*Image
	// ClusterID is empty if no meta.properties gives it.
	ClusterID string
	// Source is the replica of the metadata log that was read.
	Source cluster.Replica
	// Snapshot is the path of the snapshot that the replay began from, if any.
	Snapshot string
	// Offset and Timestamp are those of the last record that was applied to the image.
	Offset, Timestamp int64
	// CommittedOffset is the last offset, up to Offset, that the disks prove committed.
	CommittedOffset int64
	// FirstOffset and FirstTimestamp are those of the first record read from the log.
	FirstOffset, FirstTimestamp int64
	// OpenTransactionStart is where a metadata transaction began that has not ended,
	// and whose records are therefore left out.
	OpenTransactionStart int64
	// SkippedRecords counts the records that kseg could not decode, or not in full.
	SkippedRecords int64
	// Incomplete says that records are missing from the image. Damaged says that damage
	// was found, even if another snapshot or replica then gave the records.
	Incomplete, Damaged bool
	// ContinuesAfterAt says that the log has records later than Request.At, and EndsBeforeAt that its last record is
	// earlier.
	ContinuesAfterAt, EndsBeforeAt bool
	// TooEarly says that the earliest state on the disks, at EarliestStateTime, is after Request.At.
	// The image is then empty.
	TooEarly          bool
	EarliestStateTime int64
	// Quorum is the latest in any quorum-state. With ContinuesAfterAt, it is the quorum that the log shows at that
	// time.
	Quorum sidefile.QuorumState
	// Voters are the controllers that vote, as of Offset.
	Voters []int32
	// VoterDirectories has the id of each voter's metadata log directory, in a dynamic quorum.
	VoterDirectories map[int32]kafka.UUID

	// lastEpoch is the leader epoch of the record at Offset.
	lastEpoch int32
}

// Read replays the best replica of the metadata log that is among the cluster's
// paths or beside them. It returns nil if there is none.
func Read(ctx context.Context, options walk.Options, disks *cluster.Cluster, request Request) (*State, error) {
	copies, err := copiesIn(disks)
	if len(copies) == 0 {
		return nil, err
	}
	request.setDefaults()
	reporter, quorum := request.Reporter, latestQuorum(copies)
	replicas := cluster.Rank(copies, quorum.Leader)
	var best *State
	state, err := cluster.ReadBest(replicas, func(replica cluster.Replica) (*State, cluster.ReadCoverage, error) {
		state, err := replayCopy(ctx, options, replica, quorum, request)
		if err != nil {
			return nil, cluster.ReadCoverage{}, err
		}
		if best = cmp.Or(best, state); state.TooEarly {
			best.EarliestStateTime = min(best.EarliestStateTime, state.EarliestStateTime)
		}
		// Changes that were passed to OnChange cannot be taken back, so no other replica is tried.
		incomplete := request.OnChange == nil && (state.Incomplete || state.TooEarly)
		state.Damaged, request.Reporter = best.Damaged, walk.FailuresOnly{Reporter: request.Reporter}
		return state, cluster.ReadCoverage{End: state.end, Incomplete: incomplete}, nil
	})
	if err != nil {
		return nil, err
	}
	state.ClusterID = disks.ID
	state.raiseCommitted(replicas)
	if p := state.Source.Partition; state.TooEarly {
		err = reporter.Finding(p.Finding(finding.HistoryGone, p.Path(), TooEarlyMessage(state.EarliestStateTime)))
	}
	return state, err
}

// ReadLog replays one replica of the metadata log, or one snapshot.
func ReadLog(ctx context.Context, options walk.Options, p *logdir.Partition, request Request) (*State, error) {
	request.setDefaults()
	only := []*logdir.Partition{p}
	return replayCopy(ctx, options, cluster.Rank(only, -1)[0], latestQuorum(only), request)
}

// copiesIn lists the replicas of the metadata log, also in renamed directories. If only
// snapshot files were given, it gives the newest.
func copiesIn(disks *cluster.Cluster) ([]*logdir.Partition, error) {
	copies, err := disks.Copies(string(schema.Metadata), 0)
	if err != nil {
		return nil, err
	}
	copies = slices.Clip(copies)
	for _, p := range disks.GivenCopies("", -1) {
		if p.QuorumStateFile != "" || len(p.KRaftSnapshots) > 0 || isSnapshot(p) {
			copies = append(copies, p)
		}
	}
	if logs := slices.DeleteFunc(slices.Clone(copies), isSnapshot); len(logs) > 0 || len(copies) == 0 {
		return logs, nil
	}
	return []*logdir.Partition{slices.MaxFunc(copies, func(a, b *logdir.Partition) int { return cmp.Compare(a.RequestedFile.Offset, b.RequestedFile.Offset) })}, nil
}

func isSnapshot(p *logdir.Partition) bool {
	return p.RequestedFile != nil && p.RequestedFile.Kind == format.KRaftSnapshotFile
}

// end is the offset after the last applied record, with that record's leader epoch.
func (s *State) end() epoch.OffsetAndEpoch {
	return epoch.OffsetAndEpoch{Offset: s.Offset + 1, Epoch: s.lastEpoch}
}

// TooEarlyMessage is the message of a HistoryGone finding.
func TooEarlyMessage(earliest int64) string {
	return fmt.Sprintf("The disks no longer hold the state at that time. The earliest that they hold is that of %s (%d).",
		time.UnixMilli(earliest).UTC().Format("2006-01-02T15:04:05.000Z"), earliest)
}

// ImageOrEmpty gives the latest image, for a command that also works without one. The image
// is empty unless the metadata log is complete. A file that cannot be read is an error.
func ImageOrEmpty(ctx context.Context, options walk.Options, disks *cluster.Cluster) (*Image, error) {
	options.Progress = nil
	var failure finding.FirstFailure
	state, err := Read(ctx, options, disks, Request{Reporter: &failure})
	if err = cmp.Or(err, failure.Err); err != nil || state == nil || state.Incomplete {
		return NewImage(), err
	}
	return state.Image, nil
}
