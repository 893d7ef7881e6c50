package salvage

import (
	"fmt"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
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
		message += c.knownAborts(open, first, last)
		c.Findings = append(c.Findings, p.Finding(finding.MarkerLost, p.Path(), message).Offsets(first, last))
	}
	if schema.Topic(p.Topic) == schema.Metadata {
		c.Findings = append(c.Findings, p.Finding(finding.MetadataHole, p.Path(), "The metadata log has a hole.").Offsets(first, last))
	}
}

// knownAborts says what the input's .txnindex files know of the lost markers. Their
// entries are not carried over: with no marker to end it, a consumer would drop the
// producer's later transactions too.
func (c *copier) knownAborts(open []*txn.Transaction, first, last int64) (sentences string) {
	var contents index.Contents
	for _, segment := range c.partition.Segments {
		overlaps := (last < 0 || segment.Offset <= last) && (segment.Next == 0 || segment.Next > first)
		if !overlaps || c.partition.Files.ReadIndex(segment.TxnIndex, format.TxnIndexFile, &contents) != nil {
			continue
		}
		for i := range contents.Len() {
			abort := index.ParseAbortedTxn(contents.Entry(i))
			at := slices.IndexFunc(open, func(t *txn.Transaction) bool {
				return t.ProducerID == abort.ProducerID && t.LastOffset >= abort.FirstOffset
			})
			if at >= 0 && abort.LastOffset >= first && (last < 0 || abort.LastOffset <= last) {
				sentences += fmt.Sprintf(" Producer %d's was an abort: its records in offsets %d to %d may now be served as committed.",
					abort.ProducerID, abort.FirstOffset, open[at].LastOffset)
			}
		}
	}
	return sentences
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
