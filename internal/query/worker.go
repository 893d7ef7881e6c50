package query

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"kseg/decode"
	"kseg/internal/display"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/value"
	"kseg/internal/walk"
	"kseg/internal/where"
)

// worker is the walk.Extractor that decodes, selects and renders. Its items are rows.
type worker struct {
	*dumpPass
	renderer Renderer
	// keysRenderer is renderer if that is a KeysRenderer, and otherwise nil.
	keysRenderer KeysRenderer
	decoder      *display.Decoder
	filter       *filter
	where        *where.Filter
	// fields gives the current record's fields to where.
	fields    display.Fields
	prefilter prefilter
	// flush asks the walk to deliver the items held so far.
	flush func() error

	// sawRegistryFraming says that the items hold a remark of that kind, so that not every record adds one.
	sawRegistryFraming bool
	// originalAbortedOrDeleted says that the record at the current one's FirstOffset is aborted or deleted.
	firstCopyAbortedOrDeleted bool

	log     *logdir.Reader
	records decode.Records
	record  display.Record

	rows []byte
	// itemEnds has the position in rows after each item, times each item's timestamp with --sort time, and extras the
	// items that are not in rows.
	itemEnds []int
	times    []int64
	extras   []extraItem
}

// extraItem is a record too large to render here, or else a remark.
type extraItem struct {
	itemIndex   int
	largeRecord *display.Record
	remark      remark
}

func (p *dumpPass) newWorker(flush func() error) walk.Extractor {
	w := &worker{dumpPass: p, renderer: p.Sink.NewRenderer(), decoder: p.NewDecoder(), filter: p.newFilter(), flush: flush, rows: []byte{}}
	if p.Where != nil {
		w.where = p.Where.NewFilter()
	}
	if grep := w.filter.grep; grep != nil && grep.bytewise == nil && !grep.hex {
		w.prefilter.matcher = grep.text
	} else if required := p.requiredByWhere(); required != nil {
		w.prefilter.matcher = required.NewMatcher()
	}
	w.keysRenderer, _ = w.renderer.(KeysRenderer)
	w.record.Record = &w.records.Record
	return w
}

func (w *worker) Extract(log *logdir.Reader, piece *decode.Piece) (fault, err error) {
	valid := piece.Sound()
	if piece.Kind > decode.OverLimit || !w.offsets.Overlaps(piece.BaseOffset, max(piece.BaseOffset, piece.LastOffset)) ||
		w.ReadsTwice() && (!valid || piece.Control()) ||
		piece.MaxTimestamp < w.Times.From && valid ||
		w.ProducerID != nil && piece.ProducerID != *w.ProducerID ||
		w.committedView != nil && !w.committedView.IsVisible(&piece.Header) {
		return nil, nil
	}
	if w.log != log {
		w.log, w.record.Source = log, w.sourceOf(log)
	}

	// If the records decide whether a batch is selected, its row waits for the first record that is selected.
	dependsOnRecords := w.Filtered() || w.fingerprints != nil || w.Committed && w.committedView == nil || !w.Times.Contains(piece.MaxTimestamp)
	if w.Batches && !dependsOnRecords {
		w.addRow(w.renderer.Batch(w.rows, w.record.Source, piece))
	}
	if !w.Records && !dependsOnRecords {
		return nil, nil
	}
	if err := w.extractRecords(piece, w.Batches && dependsOnRecords); err != nil {
		return nil, err
	}
	// A wrong CRC has its own finding, so malformed records in that batch need none.
	if fault := w.records.Err(); piece.CRCValid || errors.Is(fault, decode.ErrOverLimit) {
		return fault, nil
	}
	return nil, nil
}

func (w *worker) extractRecords(piece *decode.Piece, batchRowPending bool) error {
	r, prefilter := &w.record, &w.prefilter
	w.records.Reset(piece)
	r.Batch = &piece.Extent
	if w.keysRenderer != nil && piece.Sound() && !piece.Control() && w.records.Remaining() < walk.FlushSize/4 && !r.Source.HoldsMetadata() {
		w.addRow(w.keysRenderer.Keys(w.rows, r.Source, &w.records))
		return nil
	}
	decodes := w.decoder.BeginBatch(r) && w.Records
	// --where sees all of a log's first batch, so that it warns of a topic on which it always fails.
	if prefilter.payload = nil; prefilter.matcher != nil && !decodes && r.ValueSide.ShowsBytes() && (w.where == nil || piece.Position > w.log.From) {
		payload, _ := piece.Payload()
		if prefilter.begin(payload); prefilter.rulesOutBatch() && piece.Sound() && piece.Magic >= 2 && !r.Source.HoldsMetadata() {
			return nil
		}
	}
	mustSelect := decodes || w.Filtered() || w.OnRegistryFraming != nil
	// With a committed view, no aborted record gets here.
	r.Aborted = false
	needsOutcome := piece.Transactional() && w.Records && w.committedView == nil && !w.SkipOutcomes
	var outcome txn.State
	for w.records.Next() {
		if r.Intact, r.Masked = w.records.Intact, false; r.MayHoldSecret() {
			w.decoder.Mask(r)
		}
		// rulesOut sees the bytes before they are masked.
		if prefilter.payload != nil && prefilter.rulesOut(w.records.Remaining()) && !r.Masked {
			continue
		}
		if !w.offsets.Contains(r.Offset) || !w.Times.Contains(r.Timestamp) || w.ReadsTwice() && !r.Intact {
			continue
		}
		if w.fingerprints != nil && !w.selectByFingerprint(r) {
			if err := w.flushIfFull(); err != nil {
				return err
			}
			continue
		}
		if needsOutcome {
			var err error
			if outcome, err = w.outcomes[r.Source.Partition.Whole()].Of(w.ctx, &piece.Header); err != nil {
				return err
			}
			r.Aborted, needsOutcome = outcome == txn.Aborted, false
		}
		if w.Committed && (r.Aborted || r.Deleted()) {
			continue
		}
		if mustSelect {
			if wanted, err := w.selects(r, decodes); err != nil {
				return err
			} else if !wanted {
				continue
			}
		}
		if batchRowPending {
			w.addRow(w.renderer.Batch(w.rows, r.Source, piece))
			batchRowPending = false
		}
		if r.Masked && w.Records {
			w.addRemark(secretMasked, nil)
		}
		if r.Duplicate && w.firstCopyAbortedOrDeleted {
			w.addRemark(originalAbortedOrDeleted, nil)
		}
		if (w.HidesAborted && r.Aborted || w.HidesDeleted && r.Deleted()) && !piece.Control() {
			w.addRemark(abortedOrDeletedNotShown, nil)
		}
		if outcome == txn.Unknown {
			w.addRemark(outcomeUnknown, nil)
		}
		large := w.Records && r.Large()
		if large {
			w.addExtra(extraItem{largeRecord: r})
		} else if w.Records {
			w.addRow(w.renderer.Record(w.rows, r))
		}
		// At the limit, the rest of the span need not be rendered.
		if large || w.Held() > walk.FlushSize || w.Records && int64(len(w.itemEnds)-len(w.extras)) == w.Limit {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// selects decodes a record and applies the filters, the cheapest first.
func (w *worker) selects(r *display.Record, decodes bool) (bool, error) {
	if r.Batch.Control() && w.Filtered() || !w.filter.matchesHeaders(r) {
		return false, nil
	}
	if decodes {
		if err := w.decoder.DecodeKey(r); err != nil {
			return false, err
		}
	}
	if !w.filter.matchesKey(r) {
		return false, nil
	}
	if decodes {
		if err := w.decoder.DecodeValue(r); err != nil {
			return false, err
		}
	}
	switch {
	case r.DecodeErr != nil && (w.Schemas != nil || w.Undecodable):
		w.addRemark(undecodable, r.DecodeErr)
	case r.ValueSide.Trailing > 0 || len(r.KeySuffix()) > 0:
		w.addRemark(trailingBytes, fmt.Errorf("%d bytes", r.Trailing()))
	case r.KeySide.UnknownFields || r.ValueSide.UnknownFields:
		w.addRemark(unknownFields, nil)
	case r.KeySide.Trailing > 0:
		w.addRemark(windowedKey, nil)
	case w.OnRegistryFraming != nil && !decodes && !w.sawRegistryFraming && value.LooksFramed(r.Record):
		w.sawRegistryFraming = true
		w.addRemark(registryFraming, nil)
	}
	if err := w.flushIfFull(); err != nil {
		return false, err
	}
	if !w.filter.matchesValue(r) {
		return false, nil
	}
	return w.matchesWhere(r)
}

func (w *worker) flushIfFull() error {
	if w.Held() > walk.FlushSize {
		return w.flush()
	}
	return nil
}

func (w *worker) matchesWhere(r *display.Record) (bool, error) {
	if w.where == nil {
		return true, nil
	}
	holds, err := w.where.Matches(w.fields.Reset(r))
	switch {
	case err == nil:
	case errors.Is(err, where.ErrTooManySteps), errors.Is(err, where.ErrTooLarge):
		return false, fmt.Errorf("--where: on offset %d of %s, %w", r.Offset, r.Source.Partition.Path(), err)
	default:
		w.addRemark(whereFailed, err)
	}
	return holds, nil
}

func (w *worker) addRemark(kind remarkKind, cause error) {
	w.addExtra(extraItem{remark: remark{kind, w.record.Source, w.record.Offset, cause}})
}

// addRow takes the buffer to which a renderer has appended one row, or nil if it appended none.
func (w *worker) addRow(rows []byte) {
	if rows != nil {
		// append grows by a quarter, and would leave four times the rows as garbage.
		if cap(rows)-len(rows) < len(rows)/16 {
			rows = slices.Grow(rows, len(rows))
		}
		w.rows, w.itemEnds = rows, append(w.itemEnds, len(rows))
		w.addTime()
	}
}

func (w *worker) addExtra(o extraItem) {
	o.itemIndex = len(w.itemEnds)
	w.itemEnds, w.extras = append(w.itemEnds, len(w.rows)), append(w.extras, o)
	w.addTime()
}

func (w *worker) addTime() {
	if w.ByTime {
		w.times = append(w.times, w.record.Timestamp)
	}
}

func (w *worker) Len() int { return len(w.itemEnds) }

// Held is about the number of bytes buffered.
func (w *worker) Held() int {
	const extraSize = 256
	return len(w.rows) + len(w.extras)*extraSize
}

func (w *worker) Deliver(_ *logdir.Reader, from, to int) error {
	first := sort.Search(len(w.extras), func(i int) bool { return w.extras[i].itemIndex >= from })
	for _, o := range w.extras[first:] {
		if o.itemIndex >= to {
			break
		}
		if err := w.deliverRows(from, o.itemIndex); err != nil {
			return err
		}
		if from = o.itemIndex + 1; o.largeRecord == nil {
			w.remarks.add(o.remark)
		} else if err := w.out.large(o.largeRecord); err != nil {
			return err
		}
	}
	return w.deliverRows(from, to)
}

func (w *worker) deliverRows(from, to int) error {
	if from == to {
		return nil
	}
	return w.out.rows(rows{w.record.Source, w.rows, 0, w.itemEnds, w.times}.skip(from).first(to - from))
}

func (w *worker) Reset() {
	w.rows, w.itemEnds, w.times, w.extras, w.sawRegistryFraming = w.rows[:0], w.itemEnds[:0], w.times[:0], w.extras[:0], false
}
