package verify

import (
	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
)

// checkLoneIndex checks what can be checked of an index without its log.
func (c *partitionCheck) checkLoneIndex() {
	p := c.Partition
	given := *p.RequestedFile
	if given.Kind == format.UnknownFile || given.Kind == format.SnapshotFile {
		return
	}
	file := indexFile{path: given.Path}
	if err := c.Partition.Files.ReadRequestedIndex(given, &file.Contents); err != nil {
		c.addReadFailure(given.Path, err)
		return
	}
	var wrong wrongEntries
	code, previous := finding.TxnIndexMismatch, [2]int64{-1, given.Offset - 1}
	for i := range file.Len() {
		var keys [2]int64
		switch b := file.Entry(i); given.Kind {
		case format.IndexFile:
			entry := index.ParseOffsetEntry(b, given.Offset)
			code, keys = finding.IndexMismatch, [2]int64{entry.Position, entry.Offset}
		case format.TimeIndexFile:
			entry := index.ParseTimeEntry(b, given.Offset)
			code, keys = finding.TimeIndexMismatch, [2]int64{entry.Timestamp, entry.Offset}
		default:
			keys = [2]int64{int64(i), index.ParseAbortedTxn(b).LastOffset}
		}
		if keys[0] <= previous[0] || keys[1] <= previous[1] {
			wrong.add(i, keys[1], func() string { return reasonOutOfOrder })
		}
		previous = keys
	}
	if wrong.count > 0 {
		c.add(wrong.finding(p, code, &file).With(finding.LogUnread))
	}
	if f, ragged := p.PartialEntryFinding(given.Path, &file.Contents); ragged {
		c.add(f.With(finding.LogUnread))
	}
	f := p.Finding(finding.LogMissing, given.Path, "The log is not beside this index, so only the order of its entries was checked.")
	c.add(f.With(finding.LogUnread))
}
