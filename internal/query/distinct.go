package query

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"unsafe"

	"kseg/decode"
	"kseg/internal/display"
	"kseg/internal/fingerprint"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/walk"
)

// With --latest or --duplicates, a partition is read before its first row, to fill a table from fingerprints to
// offsets. For --latest the table has the offset of each key's last record, and for --duplicates that of each record's
// first copy. To save memory, only a record that may be printed adds an entry. The others can still change an entry, so
// a key's last record or a first copy counts even if it is not printed.

// abortedOrDeletedBit is set in an offset of the table if that record is aborted, or lies below the log start offset.
const abortedOrDeletedBit = math.MinInt64

// readFingerprints reads a partition to fill the table for --latest or --duplicates.
func (p *dumpPass) readFingerprints(ctx context.Context, whole *logdir.Partition) error {
	p.ctx, p.fingerprints = ctx, new(fingerprint.Table)
	p.prepareOutcomes(whole)
	scan := &fingerprintScan{pass: p, offsets: p.offsets, mayAddEntries: true, CompletenessReporter: walk.CompletenessReporter{Reporter: p.prescanReporter}}
	if err := scan.run(whole); err != nil {
		return err
	}
	first := walk.Unbounded.From
	if p.committedView != nil {
		first = p.committedView.LogStart
	}
	if p.Duplicates && (p.offsets.From > first || p.Times != walk.Unbounded || p.ProducerID != nil || p.Key != nil) {
		// A first copy may lie before the record that added its entry.
		scan.offsets.From, scan.mayAddEntries = first, false
		if err := scan.run(whole); err != nil {
			return err
		}
	}
	if scan.Incomplete && p.Latest {
		p.Sink.Notice(fmt.Sprintf("warning: %s: part of the log could not be read, so a key may have a later record than the one shown", whole.Path()))
	}
	return nil
}

// selectByFingerprint reports whether a record is its key's last and no tombstone, with --latest, or else repeats an
// earlier record. For --duplicates it also sets the record's FirstOffset and Duplicate. Any secret in the record must
// have been masked before the call.
func (w *worker) selectByFingerprint(r *display.Record) bool {
	switch {
	case w.Latest && r.Key == nil:
		w.addRemark(keyless, nil)
		return false
	case r.Masked:
		w.addRemark(secretNotCompared, nil)
		return false
	}
	kept := w.fingerprints.Find(w.fingerprintOf(r))
	switch {
	case kept == nil:
		return false
	case w.Latest:
		return *kept == r.Offset && r.Value != nil
	}
	r.FirstOffset, w.firstCopyAbortedOrDeleted = *kept&^abortedOrDeletedBit, *kept < 0
	r.Duplicate = r.FirstOffset < r.Offset
	return r.Duplicate
}

func (s *Selection) fingerprintOf(r *display.Record) fingerprint.Sum {
	if s.Latest {
		return fingerprint.OfKey(r.Key)
	}
	return fingerprint.OfRecord(r.Key, r.Value)
}

// fingerprintScan is the visitor of a walk that fills the table.
type fingerprintScan struct {
	walk.NopVisitor
	walk.CompletenessReporter
	pass    *dumpPass
	offsets walk.Bounds
	// mayAddEntries says that the walk may add entries, and not only change them.
	mayAddEntries bool
}

func (s *fingerprintScan) run(whole *logdir.Partition) error {
	p := s.pass
	scan := walk.Partitions{
		Wanted: &s.offsets, NewVisitor: func(*logdir.Partition) walk.Visitor { return s },
		Seek: func(log *logdir.Reader) {
			if s.offsets.From > log.Base {
				log.From = p.seeker.ByOffset(log, s.offsets.From).Position
			}
		},
		NewExtractor: func(flush func() error) walk.Extractor {
			return &fingerprinter{dumpPass: p, scan: s, flush: flush, decoder: p.NewDecoder(), filter: p.newFilter()}
		},
	}
	options := p.Options
	options.Progress = p.PrescanProgress
	return scan.Run(p.ctx, options, []*logdir.Partition{whole})
}

// fingerprinter is the walk.Extractor of a fingerprintScan.
type fingerprinter struct {
	*dumpPass
	scan    *fingerprintScan
	flush   func() error
	decoder *display.Decoder
	filter  *filter

	log     *logdir.Reader
	records decode.Records
	record  display.Record
	items   []recordFingerprint
}

type recordFingerprint struct {
	sum         fingerprint.Sum
	offset      int64
	mayAddEntry bool
}

func (f *fingerprinter) Extract(log *logdir.Reader, piece *decode.Piece) (fault, err error) {
	if !piece.Sound() || piece.Control() || !f.scan.offsets.Overlaps(piece.BaseOffset, piece.LastOffset) || f.committedView != nil && !f.committedView.IsVisible(&piece.Header) {
		return nil, nil
	}
	r := &f.record
	if f.log != log {
		f.log, r.Source, r.Record = log, display.SourceOf(log.Segment, f.Decoder), &f.records.Record
	}
	var outcome txn.State
	if f.committedView == nil {
		if outcome, err = f.outcomes[log.Segment.Partition].Of(f.ctx, &piece.Header); err != nil {
			return nil, err
		}
	}
	r.Batch = &piece.Extent
	decodes := f.decoder.BeginBatch(r)
	for f.records.Reset(piece); f.records.Next(); {
		if r.Intact, r.Masked = f.records.Intact, false; r.MayHoldSecret() {
			f.decoder.Mask(r)
		}
		// To compare masked records would show which secrets are equal.
		if !r.Intact || r.Masked || !f.scan.offsets.Contains(r.Offset) || f.Latest && (r.Key == nil || r.Timestamp > f.Times.To) {
			continue
		}
		item := recordFingerprint{sum: f.fingerprintOf(r), offset: r.Offset}
		if item.mayAddEntry, err = f.mayBePrinted(r, decodes); err != nil {
			return nil, err
		}
		if outcome == txn.Aborted || r.Deleted() {
			item.offset |= abortedOrDeletedBit
		}
		if f.items = append(f.items, item); f.Held() > walk.FlushSize {
			if err := f.flush(); err != nil {
				return nil, err
			}
		}
	}
	return f.records.Err(), nil
}

func (f *fingerprinter) mayBePrinted(r *display.Record, decodes bool) (bool, error) {
	if !f.scan.mayAddEntries || !f.Times.Contains(r.Timestamp) || f.ProducerID != nil && r.Batch.ProducerID != *f.ProducerID {
		return false, nil
	}
	if f.Key != nil && decodes {
		if err := f.decoder.DecodeKey(r); err != nil {
			return false, err
		}
	}
	return f.filter.matchesKey(r), nil
}

func (f *fingerprinter) Len() int { return len(f.items) }

// Held is the number of bytes buffered.
func (f *fingerprinter) Held() int { return len(f.items) * int(unsafe.Sizeof(recordFingerprint{})) }
func (f *fingerprinter) Reset()    { f.items = f.items[:0] }

func (f *fingerprinter) Deliver(log *logdir.Reader, from, to int) error {
	limit := cmp.Or(f.maxDistinct, fingerprint.Limit)
	for _, item := range f.items[from:to] {
		switch kept := f.fingerprints.Find(item.sum); {
		case kept != nil:
			if f.Latest || item.offset&^abortedOrDeletedBit < *kept&^abortedOrDeletedBit {
				*kept = item.offset
			}
		case !item.mayAddEntry:
		case f.fingerprints.Len() < limit:
			f.fingerprints.Add(item.sum, item.offset)
		default:
			return f.tooManyDistinctError(log.Segment.Partition, limit, item.offset&^abortedOrDeletedBit)
		}
	}
	return nil
}

func (f *fingerprinter) tooManyDistinctError(p *logdir.Partition, limit int, offset int64) error {
	if f.Latest {
		return logdir.InputError(p.Path(), fmt.Errorf("has more than %d distinct keys, the limit of --latest; ask for one with --key, "+
			"or for those written lately with --from-time or --from-offset", limit))
	}
	return logdir.InputError(p.Path(), fmt.Errorf("has more than %d distinct records, the limit of --duplicates; ask in parts, with --to-offset %d and then "+
		"--from-offset %d, or narrow it with --from-time, --key or --producer-id", limit, offset-1, offset))
}
