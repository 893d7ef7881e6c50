package output

import (
	"fmt"
	"math"

	"kseg/internal/broker/policy"
	"kseg/internal/stats"
	"kseg/output/table"
)

func (s *Stats) emitCleaner(p *stats.Partition) {
	c := p.Cleaner
	o := s.newRow("cleaner").Partition(p.Partition.Topic, p.Partition.Number).StringOrNull("dir", p.Partition.Dir).
		IntOrNull("nodeId", int64(p.Partition.NodeID()))
	if c.MayFail {
		o = o.Null("due")
	} else {
		o = o.Bool("due", c.Due)
	}
	s.emit(o.Int("dirtyFrom", c.From).Int("dirtyTo", c.To).Float("dirtyRatio", math.Round(c.Ratio()*1e6)/1e6).
		Word("reason", string(c.Reason)).Word("limit", string(c.Limit)).IntOrNull("checkpoint", c.Checkpoint).
		Int("cleanBytes", c.CleanBytes).Int("dirtyBytes", c.DirtyBytes).Int("heldBytes", c.UncleanableBytes).StringOrNull("message", cleanerText(p)))
}

// cleanerText says in sentences whether the log cleaner would clean a partition, and why.
func cleanerText(p *stats.Partition) string {
	c := p.Cleaner
	dirty := fmt.Sprintf("%s (%s, a dirty ratio of %.2f)", table.Span("offset", c.From, c.To-1), table.Size(c.DirtyBytes), c.Ratio())
	text := "The cleaner would not clean it"
	switch c.Reason {
	case policy.DirtyRatio:
		text = "The cleaner would clean " + dirty + "."
	case policy.MaxCompactionLag:
		text = "The cleaner would clean " + dirty + ", since a record there is older than max.compaction.lag.ms."
	case policy.CleanerOff:
		text = "The cleaner is off, by log.cleaner.enable or log.cleaner.threads."
	case policy.DamagedBatch:
		text = "The cleaner would clean " + dirty + ", but meet a damaged batch at offset " + table.Number(p.FirstDamage.Offset) + ". "
		if c.MayFail {
			text += "It checks no CRC, so it may rewrite the wrong bytes with a valid CRC, or fail and skip the partition until a restart."
		} else {
			text += "It fails there, and skips the partition until a restart."
		}
	case policy.BelowDirtyRatio:
		text += fmt.Sprintf(": it could clean %s, but waits for a ratio above %s.", dirty, p.Settings.MinDirtyRatio.Text)
	case policy.CheckpointAhead:
		text += fmt.Sprintf(": cleaner-offset-checkpoint says that it is clean up to offset %d. That is in the active segment, which is never cleaned, "+
			"so the log was truncated or replaced. The records below that offset count as clean.", c.Checkpoint)
	case policy.ActiveSegment:
		text += fmt.Sprintf(": only the active segment is dirty, and that is never cleaned. It is closed by the first write after segment.ms, %s, or at segment.bytes.",
			humanValue("segment.ms", table.Number(min(p.Settings.SegmentMs.Value, p.Settings.MaxCompactionLagMs.Value))))
	default:
		text += "."
	}
	if c.UncleanableBytes > 0 {
		text += fmt.Sprintf(" It cannot clean the %s of closed segments from offset %d on: %s.", table.Size(c.UncleanableBytes), c.To, whyUncleanable(p))
	}
	if c.CheckpointReset {
		text += fmt.Sprintf(" Its checkpoint, %d, lies beyond the log's end, so it starts again from the beginning.", c.Checkpoint)
	}
	return text
}

func whyUncleanable(p *stats.Partition) string {
	switch c := p.Cleaner; {
	case c.Limit == policy.MinCompactionLag:
		return "the first of them has a record younger than min.compaction.lag.ms"
	case c.Limit == policy.NotReplicated:
		return fmt.Sprintf("the checkpointed high watermark is %d", p.HighWatermark)
	case c.OldestOpenTxn != nil:
		return fmt.Sprintf("producer %d has had a transaction open since offset %d; see kseg txn", c.OldestOpenTxn.ProducerID, c.OldestOpenTxn.FirstOffset)
	}
	return "a transaction's marker there is not replicated yet"
}

// cleanerCells are a partition's cells in the table of all compacted partitions.
func cleanerCells(p *stats.Partition) []string {
	c, due := p.Cleaner, "no"
	if c.Due {
		due = "yes"
	} else if c.MayFail {
		due = "?"
	}
	held, offsets := "-", "-"
	if c.To > c.From {
		offsets = fmt.Sprintf("%d-%d", c.From, c.To-1)
	}
	if c.UncleanableBytes > 0 {
		held = table.Size(c.UncleanableBytes)
	}
	return []string{due, string(c.Reason), fmt.Sprintf("%.2f", c.Ratio()), table.Size(c.DirtyBytes), held, offsets}
}
