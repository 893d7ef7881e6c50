package stats

import (
	"context"

	"kseg/internal/broker/policy"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
)

// Cleaner is what the log cleaner makes of a partition.
type Cleaner struct {
	policy.Cleaning
	// Unsure says that it takes the log, and that whether it gets through a damaged
	// batch depends on which bytes are wrong: it checks no CRC.
	Unsure bool
	// Checkpoint is where the last cleaning ended, or -1.
	Checkpoint int64
	// Open is the oldest open transaction, or nil.
	Open *txn.Transaction
}

func (j *Judge) clean(ctx context.Context, p *Partition) error {
	if err := j.report(p.Partition.Doubts(sidefile.CleanerOffsets)); err != nil {
		return err
	}
	s, log := p.Settings, p.asLog(p.Segments)
	cleaner := &Cleaner{Checkpoint: p.Partition.Checkpointed(sidefile.CleanerOffsets)}
	compaction := policy.Compaction{
		MinRatio: s.MinDirtyRatio.Value, MinLag: s.MinLagMs.Value, MaxLag: s.MaxLagMs.Value, Now: j.Now,
		Off: !s.CleanerOn.Value || s.CleanerThreads.Value == 0, Checkpoint: cleaner.Checkpoint, Unstable: -1, Damaged: -1,
	}
	if p.FirstDamage != nil {
		compaction.Damaged = p.FirstDamage.Offset
	}
	request := &txn.Request{Reporter: seenAlready{}, Done: func(summary *txn.Summary) error {
		if len(summary.Open) > 0 {
			cleaner.Open = summary.Open[0]
		}
		if summary.LastStableOffset < min(log.HighWatermark, log.End) {
			compaction.Unstable = summary.LastStableOffset
		}
		return nil
	}}
	// Only a snapshot tells of a transaction whose batches retention has deleted.
	if p.transactional || p.LogStartOffset > 0 {
		if err := txn.Scan(ctx, j.options, []*logdir.Partition{p.Partition}, request); err != nil {
			return err
		}
	}
	if cleaner.Cleaning = log.Clean(compaction); cleaner.Reason == policy.DamagedBatch {
		cleaner.Due, cleaner.Unsure = false, p.FirstDamage.Framed
	}
	p.Cleaner = cleaner
	return nil
}

// seenAlready drops the findings of a second pass over a log.
type seenAlready struct{}

func (seenAlready) Finding(finding.Finding) error { return nil }
func (seenAlready) Failure(error)                 {}
