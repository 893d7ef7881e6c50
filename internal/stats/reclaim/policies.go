package reclaim

import (
	"context"
	"fmt"
	"math"

	"kseg/format"
	"kseg/internal/broker/policy"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/fingerprint"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/stats"
	"kseg/internal/walk"
)

// AddPolicies adds what retention and the cleaner would free in a partition that a Predictor was applied to.
func (f *Finder) AddPolicies(ctx context.Context, p *stats.Partition) error {
	if err := f.addExpired(p); err != nil {
		return err
	}
	if p.Cleaner == nil || p.Cleaner.DirtyBytes == 0 {
		return nil
	}
	return f.addCompaction(ctx, p)
}

func (f *Finder) addExpired(p *stats.Partition) error {
	if p.RetentionOutcome().Deleted == 0 {
		return nil
	}
	copies, err := f.Cluster.Copies(p.Partition.Topic, p.Partition.Number)
	if err != nil {
		return err
	}
	// The segments expire on every replica in the same way, so only the best replica counts as their other copy.
	var keepers []*logdir.Partition
	if len(copies) > 1 {
		if best := cluster.Rank(copies, -1)[0].Partition; cluster.AreReplicas(best, p.Partition) {
			keepers = append(keepers, best)
		}
	}
	const byBroker = " A running broker deletes it within minutes."
	safeSoFar := true
	for _, s := range p.Segments {
		if !s.RetentionDecision.Deletable() || s.Remote {
			continue
		}
		item := Item{Path: s.Path, Partition: p.Partition, NodeID: p.Partition.NodeID(), Bytes: s.Bytes, Reason: Expired, FreedByBroker: true}
		switch r := p.Retention; {
		case p.WhySettingsUnknown != "" && s.RetentionDecision != policy.ByLogStart:
			item.FreedByBroker, item.Advice = false, fmt.Sprintf("It has expired only if the topic has the settings that were assumed: %s. Leave it to the broker.", p.WhySettingsUnknown)
		case !s.Closed():
			item.Advice = "It is the active segment. Leave it to the broker, which first starts a new one."
		case r.RemoteEndKnown && s.Next <= r.RemoteEnd && s.RetentionDecision != policy.ByLogStart:
			item.Safe, item.KeptIn = true, inRemoteStorage
		default:
			if item.Safe, item.KeptIn, err = keptInAny([]*logdir.Segment{s.Segment}, keepers, false); err != nil {
				return err
			}
			if item.Advice = onlyCopyAdvice; len(keepers) == 0 && len(copies) > 1 {
				item.Advice = "This is the best replica, whose copy is the last to go."
			}
			item.Advice += byBroker + " To make room without it, stop the broker and move this and its indexes to another disk, the oldest segment first."
		}
		switch {
		case item.Safe && !safeSoFar:
			item.Safe, item.KeptIn, item.Advice = false, "", "An older segment is not safe to remove, and the log must have no gap."+byBroker
		case item.Safe:
			item.Advice = whySafe(item.KeptIn) + byBroker + " Or stop the broker, and remove it and its indexes, the oldest segment first."
		}
		safeSoFar, f.items = item.Safe, append(f.items, item)
	}
	return nil
}

// addCompaction follows the cleaner: it maps the keys of the dirty range, and then goes through the log up to its end.
func (f *Finder) addCompaction(ctx context.Context, p *stats.Partition) error {
	// stats has reported the damage.
	c, quiet := p.Cleaner, finding.Discard{}
	view, err := txn.NewCommittedView(ctx, f.Options, p.Partition, quiet)
	if err != nil {
		return err
	}
	var latest fingerprint.Table
	_, err = walk.Replay(ctx, f.Options, p.Partition, walk.Bounds{From: c.From, To: c.To - 1}, quiet, func(r *walk.Record) error {
		if r.Key == nil || !view.IsVisible(&r.Batch.Header) {
			return nil
		}
		sum := fingerprint.OfKey(r.Key)
		if offset := latest.Find(sum); offset != nil {
			*offset = r.Offset
		} else if latest.Len() < fingerprint.Limit {
			latest.Add(sum, r.Offset)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Segments that retention deletes are items of their own.
	start := int64(math.MinInt64)
	for _, s := range p.Segments {
		if s.RetentionDecision.Deletable() {
			start = s.LastOffset + 1
		}
	}
	var freed freedBytes
	_, err = walk.Replay(ctx, f.Options, p.Partition, walk.Bounds{From: start, To: c.To - 1}, quiet, func(r *walk.Record) error {
		if !r.Batch.Control() {
			offset := latest.Find(fingerprint.OfKey(r.Key))
			freed.add(r, !view.IsVisible(&r.Batch.Header) || !policy.CleanerRetains(&r.Batch.Header, &r.Record, offset != nil && r.Offset < *offset, f.Now))
		}
		return nil
	})
	if freed.endBatch(); err != nil || freed.total == 0 {
		return err
	}
	item := Item{Path: p.Partition.Dir, Partition: p.Partition, NodeID: p.Partition.NodeID(), Bytes: freed.total, Reason: Compaction, FreedByBroker: c.Due}
	if item.Advice = "Only the cleaner can free this, so remove no file. It will clean the partition, and needs room for a copy of a segment."; !c.Due {
		item.Advice = fmt.Sprintf("Only the cleaner can free this, so remove no file. It will not clean the partition now (%s); see kseg stats --cleaner.", c.Reason)
	}
	f.items = append(f.items, item)
	return nil
}

// freedBytes sums the stored bytes of the records that the cleaner removes. Within a batch, which may be compressed, it
// divides the bytes by the records' sizes.
type freedBytes struct {
	total int64
	// segment, position and size are those of the current batch, and overhead is the size of its header. recordBytes is
	// the uncompressed size of its records, and removedBytes that of those that are removed.
	segment                   *logdir.Segment
	position, size, overhead  int64
	recordBytes, removedBytes float64
}

func (b *freedBytes) add(r *walk.Record, removed bool) {
	if b.segment != r.Segment || b.position != r.Batch.Position {
		b.endBatch()
		b.segment, b.position, b.size, b.overhead = r.Segment, r.Batch.Position, r.Batch.Size, format.MinSize(r.Batch.Magic)
	}
	size := float64(stats.UncompressedSize(&r.Record))
	if b.recordBytes += size; removed {
		b.removedBytes += size
	}
}

func (b *freedBytes) endBatch() {
	if b.removedBytes > 0 && b.removedBytes == b.recordBytes {
		b.total += b.size
	} else if b.removedBytes > 0 {
		b.total += int64(float64(b.size-b.overhead) * b.removedBytes / b.recordBytes)
	}
	b.recordBytes, b.removedBytes = 0, 0
}
