package metadata

import (
	"encoding/json"
	"errors"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// Quorum is what a node knows of the controllers' election.
type Quorum struct {
	// Leader is -1 if there is none, and Epoch is -1 if it is not known.
	Leader, Epoch int32
	// Voters is empty if they are not known. With a dynamic quorum, only the log has them.
	Voters []int32
}

var errQuorumState = errors.New("it is not the JSON of a quorum's state")

// ReadQuorumState reads the quorum-state of a metadata log. A missing one tells nothing.
func ReadQuorumState(p *logdir.Partition) (Quorum, error) {
	if p.QuorumStateFile == "" {
		return Quorum{Leader: -1, Epoch: -1}, nil
	}
	data, err := p.Files.ReadFile(p.QuorumStateFile)
	if err != nil {
		return Quorum{Leader: -1, Epoch: -1}, err
	}
	return parseQuorumState(data)
}

func parseQuorumState(data []byte) (Quorum, error) {
	var file struct {
		LeaderID, LeaderEpoch *int32
		CurrentVoters         []struct{ VoterID int32 }
	}
	if json.Unmarshal(data, &file) != nil || file.LeaderID == nil || file.LeaderEpoch == nil {
		return Quorum{Leader: -1, Epoch: -1}, errQuorumState
	}
	quorum := Quorum{Leader: *file.LeaderID, Epoch: *file.LeaderEpoch}
	for _, voter := range file.CurrentVoters {
		quorum.Voters = append(quorum.Voters, voter.VoterID)
	}
	return quorum, nil
}

func latestQuorum(copies []*logdir.Partition, reporter finding.Reporter) Quorum {
	latest := Quorum{Leader: -1, Epoch: -1}
	for _, p := range copies {
		// A malformed file is for verify to report. Without it, the most advanced replica is read.
		q, err := ReadQuorumState(p)
		if !errors.Is(err, errQuorumState) {
			(&walk.SideFiles{Reporter: reporter}).Check(p.QuorumStateFile, err)
		}
		if q.Epoch > latest.Epoch || q.Epoch == latest.Epoch && latest.Leader < 0 {
			latest = q
		}
	}
	return latest
}

// proveCommitted raises Committed to what a majority of the voters holds. No
// file records the commit, and Raft counts only replicas that have the latest epoch.
func (s *State) proveCommitted(cluster *cluster.Cluster, copies []*logdir.Partition) {
	if len(s.Voters) == 1 {
		s.Committed = s.Offset
	}
	majority := len(s.Voters)/2 + 1
	if s.Committed == s.Offset || len(copies) < majority {
		return
	}
	epoch, endOf := s.Source.Partition.Tip().Epoch, map[int32]int64{}
	for _, p := range copies {
		if node := cluster.NodeID(p); slices.Contains(s.Voters, node) {
			if tip := p.Tip(); tip.Epoch == epoch {
				endOf[node] = max(endOf[node], tip.End)
			}
		}
	}
	if ends := inKeyOrder(endOf); len(ends) >= majority {
		slices.Sort(ends)
		s.Committed = max(s.Committed, min(s.Offset, ends[len(ends)-majority]-1))
	}
}
