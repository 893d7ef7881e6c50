package repair

import (
	"fmt"
	"path/filepath"

	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/recovery"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/union"
	"kseg/internal/verify"
)

// alignedLog is a replica's log as the plan leaves it.
type alignedLog struct {
	// start is its log start offset, or 0, and end its log end offset.
	start, end int64
	// followerChanged says that a follower's log was changed, and wasStray that its directory had been set aside.
	followerChanged, wasStray bool
}

// strayReason is the reason for the step that renames a -stray directory back.
const strayReason = "A broker set the directory aside, since its metadata log lacked the partition."

// alignReplicas fills the holes of each leader from the donors. A follower's are filled too, and it is cut at the first
// hole that is left, or where it has diverged. It fetches the rest, and so never differs from its leader.
func (p *planner) alignReplicas(part *recovery.Part, replicas []*logdir.Partition, donors map[kafka.TopicPartition][]donor) error {
	logs := map[string]alignedLog{}
	for i, r := range part.Replicas {
		replica := replicas[i]
		dir := store.Join(replica.LogDir.Path, r.TopicPartition().String())
		log := alignedLog{start: r.Start, end: r.End.Offset, wasStray: !samePath(dir, replica.Dir)}
		if log.wasStray {
			p.rename(replica.Dir, dir, strayReason)
		}
		if reason := alignReason(part.NodeID, r); reason != "" {
			request := r.FillRequest(part.NodeID, replica)
			for _, other := range donors[r.TopicPartition()] {
				if !r.MustEmpty && other.Dir != replica.Dir && (!other.diverged || !request.Follower) {
					request.Others = append(request.Others, other.Partition)
				}
			}
			if err := p.fillReplica(request, dir, reason, &log); err != nil {
				return err
			}
			if former, _ := rebuild.FormerEnd(replica, r.LeaderEnd, nil); request.Follower && r.DivergesAt == nil && former > r.LeaderEnd {
				f := replica.Finding(finding.RecordsLost, replica.Dir, fmt.Sprintf("This replica had reached offset %d, and no disk has the offsets from %d on.", former, r.LeaderEnd))
				p.Findings = append(p.Findings, f.Offsets(r.LeaderEnd, former-1))
			}
		}
		logs[pathKey(dir)] = log
	}
	p.found, p.checkpoints = input.Resolve(p.files, p.dirs...), map[string]*checkpoint{}
	// A checkpoint that is damaged is filled in from the reports.
	p.result = &verify.Result{}
	for _, partition := range p.found.Partitions {
		p.result.Reports = append(p.result.Reports, &verify.Report{Partition: partition, End: logs[pathKey(partition.Dir)].end})
	}
	for _, partition := range p.found.Partitions {
		if log, known := logs[pathKey(partition.Dir)]; known {
			if err := p.alignCheckpoints(partition, log); err != nil {
				return err
			}
		}
	}
	p.writeCheckpoints()
	return nil
}

// alignReason says why a replica's log is changed. It is empty if the log stays as it is.
func alignReason(node int32, r recovery.Replica) string {
	switch {
	case r.MustEmpty:
		return "The replica is compacted, and differs from its leader. It is emptied, and fetches the whole log again."
	case r.DivergesAt != nil:
		return fmt.Sprintf("The replica has diverged from that of node %d at offset %d.", r.Leader, *r.DivergesAt)
	case !r.Incomplete:
		return ""
	case r.Leader != node:
		return "The replica is damaged. It gets the missing batches that are at hand, and fetches any more from its leader."
	}
	return "The replica has lost batches. It gets those that the others have."
}

func (p *planner) fillReplica(request union.Request, dir, reason string, log *alignedLog) error {
	filled, err := union.Fill(p.ctx, p.options.WalkOptions(), request)
	if err != nil {
		return err
	}
	for name, change := range filled.Changes {
		if path := store.Join(dir, name); change.Content == nil {
			p.remove(path, reason)
		} else {
			p.writeContent(path, change.Content, reason)
		}
	}
	if log.end, log.followerChanged = filled.End, request.Follower; log.followerChanged {
		for _, segment := range request.Replica.Segments {
			p.keptElsewhere[pathKey(store.Join(dir, filepath.Base(segment.Path)))] = true
		}
	}
	return nil
}

// alignCheckpoints keeps deleted records from coming back, and removes what refers to a follower's former end.
func (p *planner) alignCheckpoints(partition *logdir.Partition, log alignedLog) error {
	if log.wasStray && log.start == 0 {
		if start, known := logStartFromEpochs(&verify.Report{Partition: partition, End: log.end}); known {
			log.start = start
		}
	}
	if start := min(log.start, log.end); start > partition.LogStart() {
		c, err := p.editCheckpoint(partition.LogDir, sidefile.LogStartOffsets)
		if err != nil {
			return err
		}
		c.offsets[partition.Name()], c.reason = start, "It lacks log start offsets that other files show, so deleted records would be served again."
	}
	if !log.followerChanged {
		return nil
	}
	_, err := p.adjustToLowerEnd(partition, log.end, fmt.Sprintf("The follower's log now ends at offset %d.", log.end))
	return err
}
