package query

import (
	"kseg/format"
	"kseg/index"
	"kseg/internal/display"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// dumpEntries dumps an index or a producer snapshot.
func (d *Dump) dumpEntries(p *logdir.Partition, out emitter) error {
	file := *p.RequestedFile
	if d.Filtered() || d.ReadsTwice() || d.ByTime {
		d.Sink.Notice(file.Path + ": left out, since it has no records to filter")
		return nil
	}
	read := readIndexEntries
	if file.Kind == format.SnapshotFile {
		read = readSnapshotEntries
	}
	entries, err := read(p)
	if err != nil {
		out.Failure(logdir.InputError(file.Path, err))
		return nil
	}
	if entries.fault != nil {
		if err := out.Finding(*entries.fault); err != nil {
			return err
		}
		out.attachRows(entries.count)
	}

	source := &display.Source{Partition: p, Path: file.Path, Kind: file.Kind, Base: file.Offset}
	if entries.count > 0 {
		last := entries.entryAt(entries.count - 1)
		source.LargestOffset = max(file.Offset, last.Offset.Offset, last.Time.Offset, last.Abort.LastStableOffset)
	}
	renderer, pending := d.Sink.NewRenderer(), rows{source: source}
	var entry display.Entry
	for i := range entries.count {
		if entry = entries.entryAt(i); d.selectsEntry(file.Kind, &entry) {
			if pending.buffer = renderer.Entry(pending.buffer, source, &entry); pending.buffer == nil {
				d.Sink.Notice(file.Path + ": left out, since this output format cannot print its entries")
				return nil
			}
			pending.rowEnds = append(pending.rowEnds, len(pending.buffer))
		}
		if len(pending.buffer) > 64<<10 || i == entries.count-1 && len(pending.rowEnds) > 0 {
			if err := out.rows(pending); err != nil {
				return err
			}
			pending.buffer, pending.rowEnds = pending.buffer[:0], pending.rowEnds[:0]
		}
	}
	return nil
}

// entryList is the entries of an index or a producer snapshot.
type entryList struct {
	count   int
	entryAt func(i int) display.Entry
	// fault is the damage in the file, or nil.
	fault *finding.Finding
}

func readIndexEntries(p *logdir.Partition) (entryList, error) {
	file := *p.RequestedFile
	var contents index.Contents
	if err := p.Files.ReadRequestedIndex(file, &contents); err != nil {
		return entryList{}, err
	}
	// One all-zero entry is how a segment whose largest timestamp is 0 is indexed.
	if file.Kind == format.TimeIndexFile && contents.Size == index.TimeEntrySize {
		contents.KeepFirst()
	}
	list := entryList{count: contents.Len(), entryAt: func(i int) (entry display.Entry) {
		switch b := contents.Entry(i); file.Kind {
		case format.IndexFile:
			entry.Offset = index.ParseOffsetEntry(b, file.Offset)
		case format.TimeIndexFile:
			entry.Time = index.ParseTimeEntry(b, file.Offset)
		default:
			entry.Abort = index.ParseAbortedTxn(b)
		}
		return entry
	}}
	if f, ragged := p.PartialEntryFinding(file.Path, &contents); ragged {
		list.fault = new(f.With(finding.LogUnread))
	}
	return list, nil
}

func readSnapshotEntries(p *logdir.Partition) (entryList, error) {
	producers, size, corrupt, err := p.Files.ReadSnapshot(p.RequestedFile.Path)
	list := entryList{count: len(producers), entryAt: func(i int) display.Entry { return display.Entry{Producer: producers[i], Corrupt: corrupt != nil} }}
	if corrupt != nil {
		list.fault = new(p.CorruptSnapshotFinding(p.RequestedFile.Path, size, corrupt))
	}
	return list, err
}

// selectsEntry applies the bounds for which this kind of entry has a field.
func (d *Dump) selectsEntry(kind format.FileKind, entry *display.Entry) bool {
	byProducer := func(id int64) bool { return d.ProducerID == nil || *d.ProducerID == id }
	switch kind {
	case format.IndexFile:
		return d.Offsets.Contains(entry.Offset.Offset)
	case format.TimeIndexFile:
		return d.Offsets.Contains(entry.Time.Offset) && d.Times.Contains(entry.Time.Timestamp)
	case format.TxnIndexFile:
		return d.Offsets.Overlaps(entry.Abort.FirstOffset, entry.Abort.LastOffset) && byProducer(entry.Abort.ProducerID)
	}
	return d.Offsets.Contains(entry.Producer.LastOffset) && d.Times.Contains(entry.Producer.Timestamp) && byProducer(entry.Producer.ID)
}
