package salvage

import (
	"fmt"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// warnOfLoss says what else the loss of some offsets means. last may be unknown.
func (c *copier) warnOfLoss(first, last int64) {
	p := c.partition
	if open := c.ledger.Open(); len(open) > 0 {
		message := fmt.Sprintf("The lost offsets may have held the marker of producer %d's transaction, open since offset %d.",
			open[0].ProducerID, open[0].FirstOffset)
		if len(open) > 1 {
			message += fmt.Sprintf(" In all, %d transactions were open.", len(open))
		}
		c.Findings = append(c.Findings, p.Finding(finding.MarkerLost, p.Path(), message).Offsets(first, last))
	}
	if schema.Topic(p.Topic) == schema.Metadata {
		c.Findings = append(c.Findings, p.Finding(finding.MetadataHole, p.Path(), "The metadata log has a hole.").Offsets(first, last))
	}
}

func (c *copier) warnOfLowerEnd() {
	p, end := c.partition, c.LogEndOffset
	former := end
	if n := len(p.Snapshots); n > 0 && p.Snapshots[n-1].Offset > end {
		former, c.Lost = p.Snapshots[n-1].Offset, true
	}
	// Bytes that held no offsets, or only repeated ones, do not lower the end.
	tailLost := false
	for _, f := range c.Findings {
		if f.FirstOffset >= end && (f.Severity == finding.Error || f.Code == finding.LogMissing) {
			tailLost = true
			if f.Code != finding.OffsetOrder {
				former = max(former, f.LastOffset+1)
			}
		}
		tailLost = tailLost || c.losing && f.Severity == finding.Error && f.Position == finding.Unknown
	}
	if p.Given == nil {
		former = max(former, p.Checkpointed(logdir.RecoveryPoints), p.Checkpointed(logdir.HighWatermarks))
	}
	if former == end && !tailLost {
		return
	}
	last, message := int64(finding.Unknown), fmt.Sprintf("The log now ends at offset %d, and went further before.", end)
	if former > end {
		last, message = former-1, fmt.Sprintf("The log end offset goes down from %d to %d.", former, end)
	}
	c.warnOfLoss(end, last)
	c.Findings = append(c.Findings, p.Finding(finding.EndOffsetLowered, p.Path(), message).Offsets(end, last))
}
