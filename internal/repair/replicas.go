package repair

import (
	"fmt"
	"path/filepath"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/recovery"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/union"
	"kseg/internal/verify"
)

// aligned is a replica's log as the plan leaves it.
type aligned struct {
	start, end int64
	// cut says that a follower's log was changed, and restored that its directory had been set aside.
	cut, restored bool
}

// alignReplicas fills the holes of each leader from the other replicas. A follower's are filled too, and it is cut
// at the first that is left, or where it has diverged. It fetches the rest, and so never differs from its leader.
func (p *planner) alignReplicas(partitions []*recovery.Partition, damaged func(*logdir.Partition) bool) error {
	logs := map[string]aligned{}
	for _, partition := range partitions {
		start := int64(-1)
		for _, replica := range partition.Copies {
			if _, diverged := cluster.DivergingOffset(partition.Copies[0], replica); !diverged {
				start = max(start, replica.Checkpointed(sidefile.LogStartOffsets))
			}
		}
		for i, replica := range partition.Copies {
			dir := store.Join(replica.LogDir.Path, partition.String())
			log := aligned{start: start, end: replica.LogEnd().Offset, restored: !samePath(dir, replica.Dir)}
			if log.restored {
				p.rename(replica.Dir, dir, "A broker set the directory aside, since its metadata log lacked the partition.")
			}
			if err := p.alignReplica(partition, i, dir, damaged(replica), &log); err != nil {
				return err
			}
			logs[key(dir)] = log
		}
	}
	p.found, p.checkpoints = input.Resolve(p.files, p.dirs...), map[string]*checkpoint{}
	// A checkpoint that is damaged is filled in from the reports.
	p.result = &verify.Result{}
	for _, partition := range p.found.Partitions {
		p.result.Reports = append(p.result.Reports, &verify.Report{Partition: partition, End: logs[key(partition.Dir)].end})
	}
	for _, partition := range p.found.Partitions {
		if log, known := logs[key(partition.Dir)]; known {
			if err := p.alignCheckpoints(partition, log); err != nil {
				return err
			}
		}
	}
	p.writeCheckpoints()
	return nil
}

func (p *planner) alignReplica(partition *recovery.Partition, i int, dir string, damaged bool, log *aligned) error {
	leader, replica := partition.Copies[0], partition.Copies[i]
	request := union.Request{Replica: replica, Others: slices.Delete(slices.Clone(partition.Copies), i, i+1), Follower: i > 0}
	reason := "The replica has lost batches, which another one has."
	if offset, diverged := cluster.DivergingOffset(leader, replica); i > 0 && diverged {
		request.CutAt, reason = &offset, fmt.Sprintf("The replica has diverged from that of node %d at offset %d.", partition.Leader, offset)
		f := replica.Finding(finding.RecordsLost, replica.Dir, reason+" That one has the later leader epoch, so these records are set aside.")
		p.Findings = append(p.Findings, f.Offsets(offset, log.end-1))
	} else if !damaged || len(partition.Copies) == 1 {
		return nil
	} else if i > 0 {
		reason = "The replica is damaged. It gets the batches that the others have, and fetches any more from its leader."
		end := leader.LogEnd().Offset
		if former, _ := rebuild.FormerEnd(replica, end, nil); former > end {
			f := replica.Finding(finding.RecordsLost, replica.Dir, fmt.Sprintf("This replica had reached offset %d, and no disk has the offsets from %d on.", former, end))
			p.Findings = append(p.Findings, f.Offsets(end, former-1))
		}
	}
	filled, err := union.Fill(p.ctx, p.options.Walk(), request)
	if err != nil {
		return err
	}
	for name, change := range filled.Changes {
		if path := store.Join(dir, name); change.Content == nil {
			p.remove(path, reason)
		} else {
			p.overlay.Write(path, change.Content)
			p.note(path, reason)
		}
	}
	if log.end, log.cut = filled.End, i > 0; log.cut {
		for _, segment := range replica.Segments {
			p.keptElsewhere[key(store.Join(dir, filepath.Base(segment.Path)))] = true
		}
	}
	return nil
}

// alignCheckpoints keeps deleted records from coming back, and removes what refers to a follower's former end.
func (p *planner) alignCheckpoints(partition *logdir.Partition, log aligned) error {
	if log.restored && log.start < 0 {
		if start, known := startByEpochs(&verify.Report{Partition: partition, End: log.end}); known {
			log.start = start
		}
	}
	if start := min(log.start, log.end); start > partition.LogStart() {
		c, err := p.checkpoint(partition.LogDir, sidefile.LogStartOffsets)
		if err != nil {
			return err
		}
		c.offsets[partition.Name()], c.reason = start, "It lacks log start offsets that other files show, so deleted records would be served again."
	}
	if !log.cut {
		return nil
	}
	_, err := p.lowerEnd(partition, log.end, fmt.Sprintf("The follower's log now ends at offset %d.", log.end))
	return err
}
