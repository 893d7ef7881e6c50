package rebuild

import (
	"math"

	"kseg/internal/epoch"
	"kseg/internal/logdir"
	"kseg/internal/verify"
	"kseg/internal/walk"
)

// maxMismatches is how many batches may contradict leader-epoch-checkpoint before the checkpoint counts as wrong.
const maxMismatches = 16

// epochValidator compares each batch's leader epoch, which no CRC covers, with the checkpoint
// (Kafka's LeaderEpochFileCache). It finds the wrong epochs that are still in rising order.
type epochValidator struct {
	// laterEntries are the entries not yet reached, and epoch that of the last one that was, or -1.
	laterEntries epoch.History
	epoch        int32
	// checkpointMayLag says that the broker may have died before it wrote its newest epoch to the checkpoint.
	checkpointMayLag bool

	// matches counts the batches that agree with the checkpoint.
	matches int
	// mismatches are the batches that disagree.
	mismatches map[batchPosition]epochMismatch
	// lastMismatchEpoch is the epoch of the last batch if it disagreed, and otherwise math.MaxInt64.
	lastMismatchEpoch int64
	checkpointWrong   bool
}

// epochMismatch is a run of batches with a wrong epoch, and the right epoch or -1.
type epochMismatch struct {
	verify.EpochRun
	rightEpoch int32
}

func newEpochValidator(p *logdir.Partition, entries epoch.History, complete bool) epochValidator {
	return epochValidator{laterEntries: entries, epoch: -1, checkpointMayLag: p.Whole().RunningOrCrashed(), mismatches: map[batchPosition]epochMismatch{}, lastMismatchEpoch: math.MaxInt64, checkpointWrong: !complete}
}

func (v *epochValidator) add(segment *logdir.Segment, b *walk.Batch) {
	for ; len(v.laterEntries) > 0 && v.laterEntries[0].Start <= b.BaseOffset; v.laterEntries = v.laterEntries[1:] {
		v.epoch = v.laterEntries[0].Epoch
	}
	switch {
	case v.checkpointWrong || v.epoch < 0 || b.Magic < 2:
	case len(v.laterEntries) > 0 && v.laterEntries[0].Start <= b.LastOffset:
		// An epoch cannot start inside a batch, so the checkpoint is wrong.
		v.checkpointWrong = true
	case b.LeaderEpoch == v.epoch:
		v.matches, v.lastMismatchEpoch = v.matches+1, math.MaxInt64
	case v.checkpointMayLag && len(v.laterEntries) == 0 && b.LeaderEpoch > v.epoch:
	default:
		// Two adjacent batches with the same unexpected epoch mean that the checkpoint is wrong.
		v.checkpointWrong = int64(b.LeaderEpoch) == v.lastMismatchEpoch || len(v.mismatches) == maxMismatches
		run := verify.EpochRun{
			Epoch: b.LeaderEpoch, Segment: segment, Position: b.Position, Length: b.Size,
			FirstOffset: b.BaseOffset, LastBaseOffset: b.BaseOffset, LastOffset: b.LastOffset, Batches: 1,
		}
		v.mismatches[batchPosition{segment, b.Position}], v.lastMismatchEpoch = epochMismatch{run, v.epoch}, int64(b.LeaderEpoch)
	}
}

// wrongEpochs returns the batches with a wrong epoch in a log that ends at end: the runs that are out of order, and, if
// the checkpoint is trusted, those that contradict it. inPlace says that the checkpoint stays in place beside the
// batches.
func (v *epochValidator) wrongEpochs(outOfOrder []verify.EpochRun, checkpoint epoch.History, end int64, inPlace bool) map[batchPosition]epochMismatch {
	found, trusted := map[batchPosition]epochMismatch{}, !v.checkpointWrong && v.matches > len(v.mismatches)
	for _, run := range outOfOrder {
		// A wrong epoch can make the valid run next to it look out of order.
		if !trusted || run.FirstOffset < checkpoint[0].Start || run.Contradicts(checkpoint) {
			found[batchPosition{run.Segment, run.Position}] = epochMismatch{run, -1}
		}
	}
	for at, mismatch := range v.mismatches {
		// If only the last batch has the next epoch, it is just as likely that the checkpoint has missed an election. A
		// copy keeps that batch as it is, and gets a checkpoint that matches it.
		if trusted && (inPlace || mismatch.Epoch != mismatch.rightEpoch+1 || mismatch.LastOffset+1 != end || checkpoint[len(checkpoint)-1].Epoch != mismatch.rightEpoch) {
			found[at] = mismatch
		}
	}
	return found
}
