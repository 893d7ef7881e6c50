package dumplog

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
	"kseg/output/kafkatext"
)

// scanAsKafkaDoes follows each batch's length field, and does not look for batches after damage.
var scanAsKafkaDoes = walk.Options{Options: decode.Options{Literal: true}}

// logDump prints one log. Unlike kseg's own commands it stops where Kafka stops, except that:
//   - at a v2 length of 14 to 48, or a negative magic, it stops before the batch's line, of which Kafka may print some;
//   - it prints a v1 wrapper whose offset is below its messages', where Kafka throws;
//   - Java's and Go's codecs give up at different places in a damaged stream.
type logDump struct {
	*dump
	path    string
	segment *logdir.Segment
	// lastOffset is the offset of the last record printed, or -1.
	lastOffset int64
}

func (d *dump) dumpLog(path string, kind format.FileKind) error {
	name := format.ParseFileName(filepath.Base(path))
	beforeDot, _, _ := strings.Cut(filepath.Base(path), ".")
	if offset, err := strconv.ParseUint(beforeDot, 10, 63); err == nil {
		name.Offset = int64(offset)
	}
	if heading := logHeading(name, kind); heading != "" {
		if err := d.printLine(heading); err != nil {
			return err
		}
	}
	p, err := d.findPartition(path)
	if err != nil {
		return err
	}
	l := &logDump{dump: d, path: path, segment: p.Segments[0], lastOffset: -1}
	logs := &walk.Logs{
		Segments: p.Segments, Seek: l.applyMaxBytes,
		NewWorker: func(flush func() error) decode.Worker {
			return &logWorker{logDump: l, ownRenderer: d.renderer, flush: flush}
		},
		Done: func(_ int, _ int64, err error) error {
			if err != nil {
				return unreadableFileError(path, err)
			}
			return nil
		},
	}
	logs.Begin = func(int) error {
		// Kafka fails on such a name, which is no reason not to read the file.
		if log := logs.Reader(0); log != nil && kind == format.LogFile && name.Offset < 0 {
			return d.printLine("Log starting offset: " + strconv.FormatInt(log.FirstOffset, 10))
		}
		return nil
	}
	return logs.Run(d.ctx, scanAsKafkaDoes)
}

// logHeading is the line that Kafka's tool prints before a file's batches, or empty.
func logHeading(name format.FileName, kind format.FileKind) string {
	_, epochText, _ := strings.Cut(name.Stem, "-")
	epoch, epochErr := strconv.ParseInt(epochText, 10, 32)
	switch {
	case kind == format.LogFile && name.Offset >= 0:
		return "Log starting offset: " + strconv.FormatInt(name.Offset, 10)
	case kind == format.LogFile:
	case name.Stem+kind.Extension() == sidefile.BootstrapName:
		return "KRaft bootstrap snapshot"
	case name.Offset >= 0 && epochErr == nil:
		return fmt.Sprintf("Snapshot end offset: %d, epoch: %d", name.Offset, epoch)
	}
	return ""
}

func (l *logDump) applyMaxBytes(_ int, log *logdir.Reader) {
	switch {
	case l.maxBytes == math.MaxInt32:
	case log.Stream != nil:
		log.Stream = io.LimitReader(log.Stream, l.maxBytes)
	default:
		log.Size = min(log.Size, l.maxBytes)
	}
}

// logWorker renders some batches, and notes where their offsets jump.
type logWorker struct {
	*logDump
	ownRenderer kafkatext.Log
	// flush waits for this worker's turn, and prints its lines so far.
	flush   func() error
	records decode.Records
	// flushErr is the error of a flush in the middle of a line.
	flushErr error

	// lines is the text that is rendered and not yet printed.
	lines []byte
	// offsetRuns holds the first and last offset of each run of consecutive records.
	offsetRuns [][2]int64
}

// Handle renders a batch into lines, or deals with what is not a batch.
func (w *logWorker) Handle(_ int, piece *decode.Piece) (err error) {
	if piece.Kind != decode.Batch {
		return w.handleNonBatch(piece)
	}
	if w.lines, err = w.ownRenderer.Batch(w.lines, &piece.Extent); err == nil && w.printsRecords {
		err = w.printRecords(piece)
	}
	if stop, stopped := errors.AsType[flushError](err); stopped {
		return stop.cause
	}
	if errors.Is(err, decode.ErrOverLimit) {
		return w.overLimitError(piece)
	}
	if err != nil {
		return unreadableBatchError(w.path, piece.Position, err)
	}
	return nil
}

func unreadableBatchError(path string, position int64, cause error) error {
	return corruptFileError(path, fmt.Errorf("the batch at byte %d cannot be read: %w", position, cause))
}

// flushError wraps the error of a flush, so that Handle does not take it for damage.
type flushError struct{ cause error }

func (e flushError) Error() string { return e.cause.Error() }

func (w *logWorker) printRecords(piece *decode.Piece) (err error) {
	const flushSize = 4 << 20
	if piece.Magic >= 2 && piece.Count == 0 {
		return nil
	}
	// Kafka decompresses all of a compressed batch before it prints any of it.
	first := len(w.lines)
	defer func() {
		if piece.Codec() != format.None && errorSeenByKafka(w.records.Err()) != nil {
			w.lines = w.lines[:first]
		}
	}()
	recordsErr := w.startRecords(piece)
	for left := piece.Count; left > 0 && w.records.Next(); left-- {
		if recordsErr != nil && (left == 1 || piece.Codec() != format.None) {
			return recordsErr
		}
		start, offset := len(w.lines), w.records.Offset
		if w.lines, err = w.ownRenderer.Record(w.lines, &piece.Header, &w.records); err != nil {
			return err
		}
		if w.flushErr != nil {
			return flushError{w.flushErr}
		}
		// Kafka notices surplus bytes before it prints the last record.
		if left == 1 {
			for w.records.Next() {
				continue
			}
			if errorSeenByKafka(w.records.Err()) != nil {
				w.lines = w.lines[:start]
			}
		}
		if last := len(w.offsetRuns) - 1; last >= 0 && w.offsetRuns[last][1]+1 == offset {
			w.offsetRuns[last][1] = offset
		} else {
			w.offsetRuns = append(w.offsetRuns, [2]int64{offset, offset})
		}
		if len(w.lines) > flushSize {
			if err := w.flush(); err != nil {
				return flushError{err}
			}
			first = 0
		}
	}
	if w.records.Err() == nil && piece.Count < 0 {
		return fmt.Errorf("it counts %d records", piece.Count)
	}
	return errorSeenByKafka(w.records.Err())
}

// startRecords starts on a batch's records. A large batch is written out as it is rendered, which cannot be undone, so
// its records are checked first. recordsErr is what that check found.
func (w *logWorker) startRecords(piece *decode.Piece) (recordsErr error) {
	const large = 1 << 20
	w.records.Reset(piece)
	if w.ownRenderer.Spill, w.flushErr = nil, nil; w.records.Remaining() > large {
		for w.records.Next() {
			continue
		}
		recordsErr, w.ownRenderer.Spill = errorSeenByKafka(w.records.Err()), w.flushLines
		w.records.Reset(piece)
	}
	return recordsErr
}

// flushLines prints lines at once, and returns the buffer emptied. It keeps an error in flushErr.
func (w *logWorker) flushLines(lines []byte) []byte {
	if w.lines = lines; w.flushErr == nil {
		w.flushErr = w.flush()
	}
	return lines[:0]
}

// errorSeenByKafka returns err, or nil if err is a fault that Kafka's tool does not look for.
func errorSeenByKafka(err error) error {
	for _, unseen := range [...]error{decode.ErrInnerCRC, decode.ErrMagicMismatch, decode.ErrRecordOffsets, format.ErrMessageSlack} {
		if err == nil || errors.Is(err, unseen) {
			return nil
		}
	}
	return err
}

// handleNonBatch deals with what follows the last batch that Kafka would read.
func (w *logWorker) handleNonBatch(piece *decode.Piece) error {
	switch {
	case piece.Kind == decode.OverLimit:
		return w.overLimitError(piece)
	case piece.Kind == decode.Torn && w.maxBytes == math.MaxInt32:
		w.lines = fmt.Appendf(w.lines, "Found %d invalid bytes at the end of %s\n", piece.Size, filepath.Base(w.path))
	case isFatalDamage(w.segment, &piece.Extent):
		return noBatchError(w.segment, &piece.Extent)
	}
	return nil
}

// isFatalDamage reports whether a piece of the log ends the dump with an error, as in Kafka's tool.
// That tool also fails at a running broker's preallocated zeros, which kseg accepts.
func isFatalDamage(segment *logdir.Segment, piece *decode.Extent) bool {
	return piece.Kind == decode.Damaged || piece.Kind == decode.Unreadable || piece.Kind == decode.Padding && segment.Trimmed()
}

func noBatchError(segment *logdir.Segment, piece *decode.Extent) error {
	if piece.Kind == decode.Unreadable {
		return unreadableBatchError(segment.Path, piece.Position, logdir.Cause(piece.Fault.Err))
	}
	return corruptFileError(segment.Path, fmt.Errorf("there is no batch at byte %d (record size %d)", piece.Position, piece.Fault.ClaimedSize-format.LogOverhead))
}

func (w *logWorker) overLimitError(piece *decode.Piece) error {
	return fatalError{fmt.Errorf("%s: the batch at byte %d holds over 256 MiB; check it with kseg verify, and read it with kseg dump --max-batch-bytes",
		w.path, piece.Position)}
}

// Held is the bytes of memory that wait for Commit.
func (w *logWorker) Held() int { return len(w.lines) + 16*len(w.offsetRuns) }

// Commit prints the lines, and records each jump in their offsets as a mismatch.
func (w *logWorker) Commit(int) error {
	defer w.Discard()
	for _, run := range w.offsetRuns {
		// Kafka's tool also complains that the first record follows -1.
		if w.lastOffset != -1 && run[0] != w.lastOffset+1 {
			w.mismatches.add(nonConsecutive, w.path, w.lastOffset, run[0])
		}
		w.lastOffset = run[1]
	}
	if _, err := w.out.Write(w.lines); err != nil {
		return err
	}
	return w.out.Flush()
}

// Discard drops what was rendered since the last Commit.
func (w *logWorker) Discard() { w.lines, w.offsetRuns = w.lines[:0], w.offsetRuns[:0] }
