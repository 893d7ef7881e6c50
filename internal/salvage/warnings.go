package salvage

import (
	"fmt"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/rebuild"
	"kseg/internal/sidefile"
)

// warnOfLosses says what else the loss of some offsets means.
func (c *copier) warnOfLosses(outcome *rebuild.Result) {
	p := c.partition
	for _, t := range outcome.LostMarkers {
		c.Findings = append(c.Findings, rebuild.DescribeMarker(p, t))
	}
	if open := outcome.OpenTransactions; len(open) > 0 && p.Remote != nil && input.BucketOf(p).Local == nil {
		message := fmt.Sprintf("Transactions are open where the bucket ends (%d), and their markers were on the broker's disk. "+
			"read_committed consumers stop at offset %d until they are ended.", len(open), open[0].FirstOffset)
		c.Findings = append(c.Findings, p.Finding(finding.MarkerLost, p.Path(), message).Offsets(outcome.End, finding.Unknown))
	}
	if p.RequestedFile == nil {
		c.Findings = append(c.Findings, p.CheckpointWarnings(sidefile.HighWatermarks)...)
	}
	lowered := c.warnOfLowerEnd(outcome)
	if schema.Topic(p.Topic) == schema.RemoteLog && len(outcome.Losses) > 0 {
		c.Findings = append(c.Findings, rebuild.RemoteMetadataHole(p, outcome.Losses[0]))
	}
	if schema.Topic(p.Topic) != schema.Metadata {
		return
	}
	holes := outcome.Losses
	if lowered != nil && (len(holes) == 0 || holes[len(holes)-1].Last != finding.Unknown) {
		holes = append(holes, *lowered)
	}
	for _, f := range c.Findings {
		if f.Code == finding.OffsetGap {
			holes = append(holes, rebuild.Loss{First: f.FirstOffset, Last: f.LastOffset})
		}
	}
	for _, hole := range holes {
		c.Findings = append(c.Findings, p.Finding(finding.MetadataHole, p.Path(), "The metadata log has a hole.").Offsets(hole.First, hole.Last))
	}
}

// warnOfLowerEnd adds a finding if offsets are gone from the log's end, and returns them, or nil.
func (c *copier) warnOfLowerEnd(outcome *rebuild.Result) *rebuild.Loss {
	p, end := c.partition, outcome.End
	former, tailLost := rebuild.FormerEnd(p, end, c.Findings)
	for _, other := range c.options.otherReplicas {
		reached, _ := rebuild.FormerEnd(other, end, nil)
		former = max(former, reached)
	}
	// The finding for a file that could not be read has no offsets.
	n := len(outcome.Losses)
	tailLost = tailLost || c.firstReadErr != nil && n > 0 && outcome.Losses[n-1].Last == finding.Unknown
	if former == end && !tailLost && !p.Files.Tree.Incomplete(p.Dir) {
		// New markers may have filled the offsets that were lost.
		if outcome.SourceEnd < end && !c.Lost {
			message := fmt.Sprintf("The log ended before offset %d. New markers extend it to %d.", outcome.SourceEnd, end)
			c.Lost, c.Findings = true, append(c.Findings, p.Finding(finding.LogCutShort, p.Path(), message).Offsets(outcome.SourceEnd, end-1))
		}
		return nil
	}
	c.Lost = true
	last, message := int64(finding.Unknown), fmt.Sprintf("The log now ends at offset %d, and went further before.", end)
	if !tailLost {
		message = fmt.Sprintf("The log now ends at offset %d, and may go further in the files that the archive lacks.", end)
	}
	if former > end {
		last, message = former-1, fmt.Sprintf("The log end offset goes down from %d to %d.", former, end)
	}
	c.Findings = append(c.Findings, p.Finding(finding.EndOffsetLowered, p.Path(), message).Offsets(end, last))
	return &rebuild.Loss{First: end, Last: last}
}
