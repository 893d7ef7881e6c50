package query

import (
	"errors"

	"kseg/decode"
	"kseg/internal/logdir"
	"kseg/internal/shown"
	"kseg/internal/walk"
)

// worker is the walk.Extractor that decodes, selects and renders. Its items are rows.
type worker struct {
	*pass
	renderer Renderer
	decoder  *shown.Decoder
	filter   filter
	flush    func() error

	log     *logdir.Reader
	records decode.Records
	record  shown.Record

	rows []byte
	// ends has the place in rows where each item ends, and others the items that are not in rows.
	ends   []int
	others []other
}

// other is a record too large to render here, or else a remark.
type other struct {
	item   int
	large  *shown.Record
	remark remark
}

func (p *pass) newWorker(flush func() error) walk.Extractor {
	w := &worker{pass: p, renderer: p.Sink.NewRenderer(), decoder: p.NewDecoder(), filter: filter{Filters: &p.Filters}, flush: flush}
	w.record.Record = &w.records.Record
	return w
}

func (w *worker) Extract(log *logdir.Reader, piece *decode.Piece) (fault, err error) {
	sound := piece.Sound()
	if piece.Kind > decode.OverLimit || !w.offsets.Meets(piece.BaseOffset, max(piece.BaseOffset, piece.LastOffset)) ||
		piece.MaxTimestamp < w.Times.From && sound ||
		w.ProducerID != nil && piece.ProducerID != *w.ProducerID ||
		w.view != nil && (!sound || !w.view.Shows(&piece.Header)) {
		return nil, nil
	}
	if w.log != log {
		w.log, w.record.Source = log, w.sourceOf(log)
	}

	// Where only its records can tell whether a batch is wanted, it waits for the first.
	undecided := w.Filters.Any() || !w.Times.Holds(piece.MaxTimestamp)
	if w.Batches && !undecided {
		w.add(w.renderer.Batch(w.rows, w.record.Source, piece))
	}
	if !w.Records && !undecided {
		return nil, nil
	}
	if err := w.extractRecords(piece, w.Batches && undecided); err != nil {
		return nil, err
	}
	// Behind a wrong CRC, broken records are no news.
	if fault := w.records.Err(); piece.CRCValid || errors.Is(fault, decode.ErrOverLimit) {
		return fault, nil
	}
	return nil, nil
}

func (w *worker) extractRecords(piece *decode.Piece, batchWaits bool) error {
	r, filtered := &w.record, w.Filters.Any()
	w.records.Reset(piece)
	r.Batch = &piece.Extent
	decodes := w.decoder.Begin(r) && w.Records
	for w.records.Next() {
		r.Intact = w.records.Intact
		if !w.offsets.Holds(r.Offset) || !w.Times.Holds(r.Timestamp) || w.view != nil && !r.Intact {
			continue
		}
		if decodes {
			if err := w.decoder.Decode(r); err != nil {
				return err
			}
		}
		if filtered && !w.filter.matches(r) {
			continue
		}
		if batchWaits {
			w.add(w.renderer.Batch(w.rows, r.Source, piece))
			batchWaits = false
		}
		large := w.Records && r.Large()
		if large {
			w.addOther(other{large: r})
		} else if w.Records {
			w.add(w.renderer.Record(w.rows, r))
		}
		if large || len(w.rows) > walk.FlushSize {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *worker) add(rows []byte) {
	if len(rows) > len(w.rows) {
		w.rows, w.ends = rows, append(w.ends, len(rows))
	}
}

func (w *worker) addOther(o other) {
	o.item = len(w.ends)
	w.ends, w.others = append(w.ends, len(w.rows)), append(w.others, o)
}

func (w *worker) Len() int { return len(w.ends) }

func (w *worker) Held() int {
	const otherSize = 128
	return len(w.rows) + len(w.others)*otherSize
}

func (w *worker) Deliver(_ *logdir.Reader, from, to int) error {
	for _, o := range w.others {
		if o.item < from || o.item >= to {
			continue
		}
		if err := w.deliverRows(from, o.item); err != nil {
			return err
		}
		if from = o.item + 1; o.large == nil {
			w.remarks.add(o.remark)
		} else if err := w.out.large(o.large); err != nil {
			return err
		}
	}
	return w.deliverRows(from, to)
}

func (w *worker) deliverRows(from, to int) error {
	if from == to {
		return nil
	}
	return w.out.rows(rows{w.record.Source, w.rows, 0, w.ends}.skip(from).first(to - from))
}

func (w *worker) Reset() { w.rows, w.ends, w.others = w.rows[:0], w.ends[:0], w.others[:0] }
