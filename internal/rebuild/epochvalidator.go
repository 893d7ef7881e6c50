package rebuild

import (
	"math"

	"kseg/internal/epoch"
	"kseg/internal/logdir"
	"kseg/internal/verify"
	"kseg/internal/walk"
)

// maxSlips is how many batches may contradict leader-epoch-checkpoint before it is the one in doubt.
const maxSlips = 16

// epochValidator holds each batch's leader epoch, which no CRC covers, against the checkpoint.
// It finds the false ones that still rise, and that the neighbours cannot show.
type epochValidator struct {
	// ahead are the entries not yet reached, and epoch that of the last one that was, or -1.
	ahead epoch.History
	epoch int32
	// mayLag says that the broker may have died before it wrote its newest epoch down.
	mayLag bool

	agreed int
	// slips are the batches that disagree.
	slips map[place]epochMismatch
	// slipped is the epoch of the last batch, if it disagreed.
	slipped  int64
	doubtful bool
}

// epochMismatch is a run of batches with a false epoch, and the right one or -1.
type epochMismatch struct {
	verify.EpochRun
	right int32
}

func newEpochValidator(p *logdir.Partition, entries epoch.History, complete bool) epochValidator {
	return epochValidator{ahead: entries, epoch: -1, mayLag: p.Whole().Running(), slips: map[place]epochMismatch{}, slipped: math.MaxInt64, doubtful: !complete}
}

func (w *epochValidator) add(segment *logdir.Segment, b *walk.Batch) {
	for ; len(w.ahead) > 0 && w.ahead[0].Start <= b.BaseOffset; w.ahead = w.ahead[1:] {
		w.epoch = w.ahead[0].Epoch
	}
	switch {
	case w.doubtful || w.epoch < 0 || b.Magic < 2:
	case len(w.ahead) > 0 && w.ahead[0].Start <= b.LastOffset:
		// No election falls inside a batch.
		w.doubtful = true
	case b.LeaderEpoch == w.epoch:
		w.agreed, w.slipped = w.agreed+1, math.MaxInt64
	case w.mayLag && len(w.ahead) == 0 && b.LeaderEpoch > w.epoch:
	default:
		// Two neighbours are not hit alike.
		w.doubtful = int64(b.LeaderEpoch) == w.slipped || len(w.slips) == maxSlips
		run := verify.EpochRun{
			Epoch: b.LeaderEpoch, Segment: segment, Position: b.Position, Length: b.Size,
			FirstOffset: b.BaseOffset, LastBase: b.BaseOffset, LastOffset: b.LastOffset, Batches: 1,
		}
		w.slips[place{segment, b.Position}], w.slipped = epochMismatch{run, w.epoch}, int64(b.LeaderEpoch)
	}
}

// falseEpochs are the strays that the order of the epochs has shown, in a log that ends
// at end, with the checkpoint's word on them and on the rest if it is to be believed.
func (w *epochValidator) falseEpochs(strays []verify.EpochRun, checkpoint epoch.History, end int64, mend bool) map[place]epochMismatch {
	found, believed := map[place]epochMismatch{}, !w.doubtful && w.agreed > len(w.slips)
	for _, run := range strays {
		// A false epoch can make its sound neighbour look like the stray.
		if !believed || run.FirstOffset < checkpoint[0].Start || run.Contradicts(checkpoint) {
			found[place{run.Segment, run.Position}] = epochMismatch{run, -1}
		}
	}
	for at, slip := range w.slips {
		// The very next epoch, on the last batch alone, is as likely an election that the checkpoint has missed.
		// Where the batch is not dropped for it, a guess costs nothing.
		if believed && (mend || slip.Epoch != slip.right+1 || slip.LastOffset+1 != end || checkpoint[len(checkpoint)-1].Epoch != slip.right) {
			found[at] = slip
		}
	}
	return found
}
