package verify

import (
	"fmt"

	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// EpochRun is a run of adjacent batches with the same leader epoch.
type EpochRun struct {
	Epoch int32
	// Segment, Position and Length are the first batch's.
	Segment          *logdir.Segment
	Position, Length int64
	// LastBaseOffset is the first offset of the last batch.
	FirstOffset, LastBaseOffset, LastOffset int64
	Batches                                 int64
}

// EpochTracker follows the batches' leader epochs, which the CRC does not cover.
type EpochTracker struct {
	runs []EpochRun
	// current is the last of runs.
	current *EpochRun
}

// Add takes the next usable batch.
func (e *EpochTracker) Add(segment *logdir.Segment, b *walk.Batch) {
	run := e.current
	if run == nil || run.Epoch != b.LeaderEpoch {
		if b.LeaderEpoch == -1 {
			return
		}
		e.runs = append(e.runs, EpochRun{Epoch: b.LeaderEpoch, Segment: segment, Position: b.Position, Length: b.Size, FirstOffset: b.BaseOffset})
		run = &e.runs[len(e.runs)-1]
		e.current = run
	}
	run.LastBaseOffset, run.LastOffset = b.BaseOffset, b.LastOffset
	run.Batches++
}

// addRun takes the batches of a segment that is not read again.
func (e *EpochTracker) addRun(run EpochRun) {
	if e.current != nil && e.current.Epoch == run.Epoch {
		e.current.LastBaseOffset, e.current.LastOffset = run.LastBaseOffset, run.LastOffset
		e.current.Batches += run.Batches
	} else if run.Epoch != -1 {
		e.runs = append(e.runs, run)
		e.current = &e.runs[len(e.runs)-1]
	}
}

// Split separates the runs whose epochs rise from those that are out of order. Where two
// runs conflict, the checkpoint decides, or else the shorter one is out of order.
func (e *EpochTracker) Split(checkpoint epoch.History) (rising, misordered []EpochRun) {
	for i, run := range e.runs {
		last := len(rising) - 1
		if last >= 0 && run.Epoch < rising[last].Epoch && run.Epoch >= 0 && (last == 0 || rising[last-1].Epoch <= run.Epoch) {
			earlier := rising[last]
			resumes := i+1 < len(e.runs) && e.runs[i+1].Epoch == earlier.Epoch
			if checkpointAgrees(checkpoint, run) && !checkpointAgrees(checkpoint, earlier) || !checkpointAgrees(checkpoint, earlier) && !resumes && earlier.Batches <= run.Batches {
				misordered, rising, last = append(misordered, earlier), rising[:last], last-1
			}
		}
		expected := checkpoint.At(run.FirstOffset)
		farAhead := expected != epoch.None && run.Batches == 1 && int64(run.Epoch)-int64(expected) >= epoch.MaxLag && last >= 0 && rising[last].Epoch == expected
		switch {
		case farAhead || run.Epoch < 0 || last >= 0 && run.Epoch < rising[last].Epoch:
			misordered = append(misordered, run)
		case last >= 0 && run.Epoch == rising[last].Epoch:
			rising[last].LastBaseOffset, rising[last].LastOffset = run.LastBaseOffset, run.LastOffset
			rising[last].Batches += run.Batches
		default:
			rising = append(rising, run)
		}
	}
	return rising, misordered
}

// Contradicts reports whether a checkpoint gives the run's first batch another epoch.
func (r EpochRun) Contradicts(checkpoint epoch.History) bool {
	return checkpoint.At(r.FirstOffset) != epoch.None && !checkpointAgrees(checkpoint, r)
}

func checkpointAgrees(checkpoint epoch.History, run EpochRun) bool {
	return run.Epoch >= 0 && checkpoint.At(run.FirstOffset) == run.Epoch
}

// Finding describes a run whose epoch is out of order.
func (r EpochRun) Finding() finding.Finding {
	message := fmt.Sprintf("The batch has leader epoch %d, which is out of order with the batches before and after it.", r.Epoch)
	if r.Batches > 1 {
		message += fmt.Sprintf(" The next %d batches have that epoch too.", r.Batches-1)
	}
	return r.Segment.Finding(finding.LeaderEpoch, message).Bytes(r.Position, r.Length, finding.Unknown).Offsets(r.FirstOffset, r.LastOffset)
}

func (c *partitionCheck) checkEpochs() {
	checkpoint := c.readEpochCheckpoint()
	c.forecastInput.Epochs = checkpoint
	rising, misordered := c.epochs.Split(checkpoint)
	for _, run := range misordered[:min(len(misordered), maxLogFindings)] {
		c.add(run.Finding())
	}
	for i, run := range rising {
		offset := run.FirstOffset
		if !run.Contradicts(checkpoint) {
			offset = run.LastBaseOffset
		}
		expected := checkpoint.At(offset)
		if expected == epoch.None || expected == run.Epoch {
			continue
		}
		message := fmt.Sprintf("It gives offset %d the epoch %d, but the batch there has %d.", offset, expected, run.Epoch)
		f := c.Partition.Finding(finding.EpochCheckpointMismatch, c.Partition.EpochsFile, message).Offsets(run.FirstOffset, run.LastOffset)
		switch newest := checkpoint[len(checkpoint)-1]; {
		case c.beingWritten && run.Epoch > newest.Epoch && run.FirstOffset >= newest.Start:
			f = f.With(finding.BrokerRunning)
		case run.Batches == 1 && (i > 0 && checkpointAgrees(checkpoint, rising[i-1]) || i+1 < len(rising) && checkpointAgrees(checkpoint, rising[i+1])):
			f = run.Finding()
			f.Message = fmt.Sprintf("The batch has leader epoch %d, but leader-epoch-checkpoint gives it %d.", run.Epoch, expected)
		}
		// One wrong entry can disagree with every later batch, so only the first is reported.
		c.add(f)
		return
	}
}

// readEpochCheckpoint returns the entries, if they are valid.
func (c *partitionCheck) readEpochCheckpoint() epoch.History {
	p := c.Partition
	history, err := p.Epochs()
	if sidefile.IsMalformed(err) {
		c.add(p.Finding(finding.CheckpointMalformed, p.EpochsFile, logdir.MalformedMessage(err)).With(finding.EpochCheckpoint))
	} else if err != nil {
		c.addReadFailure(p.EpochsFile, err)
	}
	if i := history.FirstOutOfOrder(); i >= 0 {
		message := fmt.Sprintf("Entry %d (epoch %d, offset %d) %s.", i+1, history[i].Epoch, history[i].Start, reasonOutOfOrder)
		c.add(p.Finding(finding.EpochCheckpointMismatch, p.EpochsFile, message))
		return nil
	}
	return history
}
