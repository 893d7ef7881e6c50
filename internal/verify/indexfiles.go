package verify

import (
	"fmt"

	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// indexFile is one index, read whole.
type indexFile struct {
	index.Contents
	path string
	err  error
}

// indexFiles is a segment's .index, .timeindex and .txnindex.
type indexFiles struct{ offsets, times, aborts indexFile }

func (f *indexFile) load(files *logdir.Files, path string, kind format.FileKind) {
	if f.path, f.err = path, nil; path != "" {
		f.err = files.ReadIndex(path, kind, &f.Contents)
	}
	if !f.usable() {
		f.Contents = index.Contents{Data: f.Data[:0], EntrySize: 1}
	}
}

func (f *indexFile) usable() bool { return f.path != "" && f.err == nil }

// loadIndexes runs on any core, before the log is visited.
func (r *run) loadIndexes(log *logdir.Reader) {
	r.mutex.Lock()
	files := new(indexFiles)
	if last := len(r.spareIndexes) - 1; last >= 0 {
		files, r.spareIndexes = r.spareIndexes[last], r.spareIndexes[:last]
	}
	r.loadedIndexes[log] = files
	r.mutex.Unlock()

	files.offsets.load(log.Segment.Partition.Files, log.Segment.Index, format.IndexFile)
	files.times.load(log.Segment.Partition.Files, log.Segment.TimeIndex, format.TimeIndexFile)
	files.aborts.load(log.Segment.Partition.Files, log.Segment.TxnIndex, format.TxnIndexFile)
}

// takeIndexes hands over what loadIndexes has read for a log.
func (r *run) takeIndexes(log *logdir.Reader) *indexFiles {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	defer delete(r.loadedIndexes, log)
	return r.loadedIndexes[log]
}

func (r *run) recycleIndexes(files *indexFiles) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.spareIndexes = append(r.spareIndexes, files)
}

// wrongEntries gathers an index's wrong entries into one finding.
type wrongEntries struct {
	count               int
	firstSlot, lastSlot int
	// reason says what is wrong with the entry in firstSlot.
	reason string
	// firstOffset and lastOffset are the lowest and the highest offset in the entries.
	firstOffset, lastOffset int64
}

func (w *wrongEntries) add(slot int, offset int64, reason func() string) {
	if w.count == 0 || slot < w.firstSlot {
		w.firstSlot, w.reason = slot, reason()
	}
	if w.count == 0 {
		w.lastSlot, w.firstOffset, w.lastOffset = slot, offset, offset
	}
	w.lastSlot, w.firstOffset, w.lastOffset = max(w.lastSlot, slot), min(w.firstOffset, offset), max(w.lastOffset, offset)
	w.count++
}

func (w *wrongEntries) merge(other wrongEntries) {
	if other.count > 0 {
		w.add(other.firstSlot, other.firstOffset, func() string { return other.reason })
		w.add(other.lastSlot, other.lastOffset, nil)
		w.count += other.count - 2
	}
}

func (w *wrongEntries) finding(p *logdir.Partition, code finding.Code, file *indexFile) finding.Finding {
	message := fmt.Sprintf("Entry %d of %d %s.", w.firstSlot+1, file.Len(), w.reason)
	if w.count > 1 {
		message += fmt.Sprintf(" In all, %d entries are wrong.", w.count)
	}
	size := int64(file.EntrySize)
	f := p.Finding(code, file.path, message).Bytes(int64(w.firstSlot)*size, int64(w.lastSlot-w.firstSlot+1)*size, file.Size)
	return f.Offsets(max(finding.Unknown, w.firstOffset), max(finding.Unknown, w.lastOffset))
}
