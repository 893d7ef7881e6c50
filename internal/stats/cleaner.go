package stats

import (
	"context"

	"kseg/internal/broker/policy"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// Cleaner is what the log cleaner would do with a partition.
type Cleaner struct {
	policy.Cleaning
	// MayFail says that the cleaner would meet a damaged batch. It checks no CRC, so
	// whether it fails depends on which bytes are wrong.
	MayFail bool
	// Checkpoint is where the last cleaning ended, or -1.
	Checkpoint int64
	// OldestOpenTxn is the oldest open transaction, or nil.
	OldestOpenTxn *txn.Transaction
}

func (pr *Predictor) predictCleaner(ctx context.Context, p *Partition) error {
	if err := pr.sideFiles.CheckCheckpoints(p.Partition, sidefile.CleanerOffsets); err != nil {
		return err
	}
	s, log := p.Settings, p.asLog(p.Segments)
	cleaner := &Cleaner{Checkpoint: p.Partition.Checkpointed(sidefile.CleanerOffsets)}
	compaction := policy.Compaction{
		MinDirtyRatio: s.MinDirtyRatio.Value, MinLagMs: s.MinCompactionLagMs.Value, MaxLagMs: s.MaxCompactionLagMs.Value, Now: pr.Now,
		Disabled: !s.CleanerRuns(), Checkpoint: cleaner.Checkpoint, FirstUnstable: -1, FirstDamaged: -1,
	}
	if p.FirstDamage != nil {
		compaction.FirstDamaged = p.FirstDamage.Offset
	}
	request := &txn.Request{Reporter: walk.FailuresOnly{Reporter: pr.sideFiles.Reporter}, OnSummary: func(summary *txn.Summary) error {
		if len(summary.Open) > 0 {
			cleaner.OldestOpenTxn = summary.Open[0]
		}
		if summary.LastStableOffset < min(log.HighWatermark, log.End) {
			compaction.FirstUnstable = summary.LastStableOffset
		}
		return nil
	}}
	// Only a producer snapshot has a transaction whose batches retention has deleted.
	if p.hasTransactions || p.LogStartOffset > 0 {
		if err := txn.Scan(ctx, pr.options, []*logdir.Partition{p.Partition}, request); err != nil {
			return err
		}
	}
	if cleaner.Cleaning = log.PredictCleaning(compaction); cleaner.Reason == policy.DamagedBatch {
		cleaner.Due, cleaner.MayFail = false, p.FirstDamage.LengthValid
	}
	p.Cleaner = cleaner
	return nil
}
