package dumplog

import (
	"errors"
	"fmt"

	"kseg/decode"
	"kseg/format"
	"kseg/index"
	"kseg/internal/logdir"
	"kseg/internal/verify"
)

// indexDump prints an .index or .timeindex. Kafka's own check knows only the newest way of writing entries, so it is
// run only on entries that no broker would have written.
type indexDump struct {
	*dump
	// file is the index, and log the segment that it indexes.
	file     logdir.File
	log      *logdir.Reader
	contents index.Contents
	// agreesWithLog says of each entry whether some release of Kafka would have written it for this log.
	agreesWithLog []bool
}

func (d *dump) dumpOffsetOrTimeIndex(p *logdir.Partition) error {
	x := &indexDump{dump: d, file: *p.RequestedFile}
	path := x.file.Path
	if len(p.Segments) == 0 {
		return unreadableFileError(path, errors.New("its log is not beside it; kseg dump reads an index alone"))
	}
	var err error
	if x.log, err = p.Segments[0].Open(); err != nil {
		return unreadableFileError(p.Segments[0].Path, err)
	}
	defer x.log.Close()
	if err := x.inputs.ReadRequestedIndex(x.file, &x.contents); err != nil {
		return unreadableFileError(path, err)
	}
	if x.log.Stream != nil {
		return unreadableFileError(x.log.Segment.Path, errors.New("is gzipped; kseg verify checks an index against such a log"))
	}

	isOffsets := x.file.Kind == format.IndexFile
	switch {
	case isOffsets && x.contents.Size < index.OffsetEntrySize:
		return d.printLine(path + " is empty.")
	case d.sanityCheck:
		return x.checkSanity()
	}
	if x.agreesWithLog, err = verify.LegalEntries(d.ctx, scanAsKafkaDoes, x.log.Segment, x.file.Kind); err != nil {
		return err
	}
	// Kafka prints the first entry of an index that is all padding.
	if x.contents.Len() == 0 {
		x.contents.KeepFirst()
		x.agreesWithLog = []bool{!x.log.Segment.Trimmed() || x.contents.Size == index.TimeEntrySize}
	}
	if isOffsets {
		return x.dumpOffsetEntries()
	}
	return x.dumpTimeEntries()
}

func (x *indexDump) entryAgreesWithLog(slot int) bool {
	return slot < len(x.agreesWithLog) && x.agreesWithLog[slot]
}

// checkSanity is --index-sanity-check: it checks only the file's size and its last entry.
func (x *indexDump) checkSanity() error {
	c, base, last := &x.contents, x.file.Offset, x.contents.Len()-1
	var problem string
	switch isTimes := x.file.Kind == format.TimeIndexFile; {
	case c.Ragged() > 0:
		problem = fmt.Sprintf("its %d bytes are not a multiple of %d", c.Size, c.EntrySize)
	case last < 0:
	case isTimes && c.Padding() > 0 && x.log.Segment.Trimmed():
		problem = "it ends in zeros, though its segment is closed"
	case isTimes && index.ParseTimeEntry(c.Entry(last), base).Timestamp < index.ParseTimeEntry(c.Entry(0), base).Timestamp:
		problem = "its last timestamp is less than its first"
	case isTimes && index.ParseTimeEntry(c.Entry(last), base).Offset < base, !isTimes && index.ParseOffsetEntry(c.Entry(last), base).Offset < base:
		problem = "its last offset is less than the base offset"
	}
	if problem != "" {
		return corruptFileError(x.file.Path, errors.New("the index is corrupt: "+problem))
	}
	return x.printLine(x.file.Path + " passed sanity check.")
}

func (x *indexDump) scanFrom(position int64) *decode.Scanner {
	log := x.log.Log
	log.From = position
	return decode.NewScanner(&log, scanAsKafkaDoes.Options)
}

func (x *indexDump) dumpOffsetEntries() error {
	for slot := range x.contents.Len() {
		entry := index.ParseOffsetEntry(x.contents.Entry(slot), x.file.Offset)
		if slot > 0 && entry.Offset == x.file.Offset {
			return nil
		}
		if !x.entryAgreesWithLog(slot) {
			scanner := x.scanFrom(max(0, entry.Position))
			if entry.Position < 0 || !scanner.Next() || scanner.Piece().Kind != decode.Batch {
				return corruptFileError(x.file.Path, fmt.Errorf("offset %d is indexed at byte %d, where the log has no batch", entry.Offset, entry.Position))
			}
			if last := scanner.Piece().LastOffset; last != entry.Offset {
				x.mismatches.add(offsetMismatch, x.file.Path, entry.Offset, last)
			}
		}
		if err := x.printEntry("offset: %d position: %d\n", entry.Offset, entry.Position); err != nil {
			return err
		}
	}
	return nil
}

// printEntry prints an entry's two numbers, unless --verify-index-only was given.
func (x *indexDump) printEntry(lineFormat string, first, second int64) (err error) {
	if !x.verifyOnly {
		_, err = fmt.Fprintf(x.out, lineFormat, first, second)
	}
	return err
}

func (x *indexDump) dumpTimeEntries() error {
	data, size, closeIndex := x.inputs.OpenForSearch(x.log.Segment.Index)
	defer closeIndex()
	offsets := index.NewOffsets(data, size, x.file.Offset)
	start := func(offset int64) int64 {
		if slot := offsets.Last(func(e index.OffsetEntry) bool { return e.Offset <= offset }); slot >= 0 {
			return max(0, offsets.At(slot).Position)
		}
		return 0
	}
	// For each entry, Kafka follows the batch lengths from the entry's position to the log's end.
	var end decode.Extent
	for scanner := x.scanFrom(0); x.ctx.Err() == nil && scanner.Next(); {
		end = scanner.Piece().Extent
	}
	fatalEnd := isFatalDamage(x.log.Segment, &end)

	previous := int64(format.NoTimestamp)
	for slot := range x.contents.Len() {
		entry := index.ParseTimeEntry(x.contents.Entry(slot), x.file.Offset)
		if slot > 0 && entry.Offset == x.file.Offset {
			break
		}
		from := start(entry.Offset)
		switch {
		case from > x.log.Size:
			return corruptFileError(x.log.Segment.Index, fmt.Errorf("it points at byte %d, beyond the log's end", from))
		case fatalEnd && from <= end.Position:
			return noBatchError(x.log.Segment, &end)
		}
		found := x.entryAgreesWithLog(slot)
		if !found {
			var err error
			if found, err = x.checkTimeEntry(entry, from); err != nil {
				return err
			}
		}
		if found && previous >= entry.Timestamp {
			x.mismatches.add(timeOutOfOrder, x.file.Path, entry.Timestamp, previous)
		}
		if err := x.printEntry("timestamp: %d offset: %d\n", entry.Timestamp, entry.Offset); err != nil {
			return err
		}
		previous = entry.Timestamp
	}
	return x.ctx.Err()
}

// checkTimeEntry is Kafka's check of a time entry, which scans the log from byte from and records any mismatch.
// It reports whether a batch ends at the entry's offset.
func (x *indexDump) checkTimeEntry(entry index.TimeEntry, from int64) (bool, error) {
	scanner, last := x.scanFrom(from), int64(-1)
	for last < 0 && scanner.Next() && scanner.Piece().Kind == decode.Batch {
		if piece := scanner.Piece(); piece.LastOffset >= entry.Offset {
			last = piece.LastOffset
		}
	}
	if last < 0 || last != entry.Offset {
		x.mismatches.add(offsetNotFound, x.file.Path, entry.Offset, last)
		return false, nil
	}
	largest, records := int64(format.NoTimestamp), scanner.Piece().Records()
	for records.Next() {
		largest = max(largest, records.Timestamp)
	}
	if err := errorSeenByKafka(records.Err()); err != nil {
		return false, unreadableBatchError(x.log.Segment.Path, scanner.Piece().Position, err)
	}
	if largest != entry.Timestamp {
		x.mismatches.add(timeMismatch, x.file.Path, entry.Timestamp, largest)
	}
	return true, nil
}
