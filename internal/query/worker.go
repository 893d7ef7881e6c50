package query

import (
	"bytes"
	"errors"

	"kseg/decode"
	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// flushSize keeps one huge batch from becoming one huge buffer.
const flushSize = 4 << 20

// worker selects and renders the rows of some pieces.
type worker struct {
	*pass
	renderer Renderer
	flush    func() error
	decoder  schema.Decoder
	records  decode.Records
	record   Record
	text     []byte

	rows   []byte
	count  int64
	faults []fault
}

// fault is damage, to be reported between the rows where it was met.
type fault struct {
	// at and count give its place in the rows.
	at    int
	count int64
	piece decode.Extent
	// err is set for a fault in a sound batch's records.
	err error
}

func (f *fault) describe(log *logdir.Reader) (finding.Finding, bool) {
	if f.err != nil {
		return walk.DescribeRecords(log, &f.piece, f.err), true
	}
	return walk.Describe(log, &f.piece)
}

func (w *worker) Handle(i int, piece *decode.Piece) error {
	sound := piece.Sound()
	if sound && piece.BaseOffset > w.offsets.To {
		return decode.ErrSkipLog
	}
	if piece.Kind != decode.Batch || piece.Fault != nil {
		w.noteFault(piece, nil)
	}
	if piece.Kind > decode.OverLimit || !w.offsets.meets(piece.BaseOffset, max(piece.BaseOffset, piece.LastOffset)) ||
		piece.MaxTimestamp < w.Times.From && sound ||
		w.ProducerID != nil && piece.ProducerID != *w.ProducerID ||
		w.view != nil && (!sound || !w.view.Shows(&piece.Header)) {
		return nil
	}

	// Where only its records can tell whether a batch is wanted, it waits for the first.
	source := w.sources[i]
	undecided := w.filtersRecords() || !w.Times.holds(piece.MaxTimestamp)
	if w.Batches && !undecided {
		w.add(w.renderer.Batch(w.rows, source, piece))
	}
	if w.Records || undecided {
		return w.handleRecords(source, piece, w.Batches && undecided)
	}
	if piece.Wrapper() && sound {
		if _, err := piece.Payload(); err != nil {
			w.noteFault(piece, err)
		}
	}
	return nil
}

func (w *worker) handleRecords(source *Source, piece *decode.Piece, batchWaits bool) error {
	r, filtered := &w.record, w.filtersRecords()
	w.records.Reset(piece)
	*r = Record{Record: &w.records.Record, Batch: &piece.Extent}
	decodes := w.Records && (source.Schema != "" || piece.Control())
	for w.records.Next() {
		r.Intact = w.records.Intact
		if !w.offsets.holds(r.Offset) || !w.Times.holds(r.Timestamp) || w.view != nil && !r.Intact {
			continue
		}
		if decodes {
			r.Decode(&w.decoder, source.Schema)
		}
		if filtered && !w.matches(r) {
			continue
		}
		if batchWaits {
			w.add(w.renderer.Batch(w.rows, source, piece))
			batchWaits = false
		}
		if w.Records {
			w.add(w.renderer.Record(w.rows, source, r))
		}
		if len(w.rows) > flushSize {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	if err := w.records.Err(); err != nil && (piece.CRCValid || errors.Is(err, decode.ErrOverLimit)) {
		w.noteFault(piece, err)
	}
	return nil
}

func (w *worker) add(rows []byte) {
	w.rows = rows
	w.count++
}

func (w *worker) matches(r *Record) bool {
	if r.Batch.Control() {
		return false
	}
	if w.Key != nil && !w.keyMatches(r) {
		return false
	}
	for _, wanted := range w.Headers {
		if !hasHeader(r, wanted) {
			return false
		}
	}
	if w.Pattern == nil {
		return true
	}
	text, rendered := w.renderer.ValueText(w.text[:0], r)
	if w.text = text; rendered && w.Pattern.Match(text) {
		return true
	}
	return r.Value != nil && (r.Decoded == nil || !rendered) && w.Pattern.Match(r.Value)
}

// keyMatches wants the whole key, except of a decoded one, which has many parts.
func (w *worker) keyMatches(r *Record) bool {
	if r.Key != nil && string(r.Key) == *w.Key {
		return true
	}
	text, rendered := w.renderer.KeyText(w.text[:0], r)
	w.text = text
	return rendered && (string(text) == *w.Key || r.Decoded != nil && bytes.Contains(text, w.keyBytes))
}

func hasHeader(r *Record, wanted Header) bool {
	for headers := r.Headers; ; {
		name, value, ok := headers.Next()
		if !ok {
			return false
		}
		if string(name) == wanted.Name && (wanted.Value == nil || value != nil && string(value) == *wanted.Value) {
			return true
		}
	}
}

func (w *worker) noteFault(piece *decode.Piece, err error) {
	// The view's own pass has reported all but the records of v2 data batches.
	if w.view == nil || err != nil && piece.Magic == 2 {
		w.faults = append(w.faults, fault{len(w.rows), w.count, piece.Extent, err})
	}
}

func (w *worker) Held() int {
	const faultSize = 256
	return len(w.rows) + len(w.faults)*faultSize
}

func (w *worker) Commit(i int) error {
	defer w.Discard()
	log, from, done := w.logs.Reader(i), 0, int64(0)
	for _, met := range w.faults {
		f, found := met.describe(log)
		if !found || f.Severity == finding.Note || !w.concerns(f, &met.piece) {
			continue
		}
		if err := w.out.rows(w.sources[i], w.rows[from:met.at], met.count-done); err != nil {
			return err
		}
		if err := w.out.finding(f, w.rowsOf(met)); err != nil {
			return err
		}
		from, done = met.at, met.count
	}
	return w.out.rows(w.sources[i], w.rows[from:], w.count-done)
}

// concerns reports whether damage may touch the offsets that were asked for, so
// that the answer is the same wherever the scan began.
func (w *worker) concerns(f finding.Finding, piece *decode.Extent) bool {
	if piece.Kind == decode.Batch && w.offsets.meets(piece.BaseOffset, piece.LastOffset) {
		return true
	}
	return f.FirstOffset <= w.offsets.To && (f.LastOffset == finding.Unknown || f.LastOffset >= w.offsets.From)
}

// rowsOf bounds the rows that follow a finding and come from its bytes.
func (w *worker) rowsOf(met fault) int64 {
	switch {
	case met.err != nil || met.piece.Kind > decode.OverLimit:
		return 0
	case w.Records:
		return 1 + max(0, int64(met.piece.Count))
	}
	return 1
}

func (w *worker) Discard() { w.rows, w.count, w.faults = w.rows[:0], 0, w.faults[:0] }
