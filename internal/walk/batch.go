package walk

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/logdir"
)

// Depth says how much of a batch to read.
type Depth uint8

// The depths.
const (
	// Headers reads the records only of control batches and of v0 and v1 messages.
	Headers Depth = iota
	// Records reads and checks every record.
	Records
)

// Batch summarises a piece of a log. It is valid during the call that gives it.
type Batch struct {
	decode.Extent
	// Err is what is wrong with the records of an otherwise valid batch.
	Err error
	// RecordsRead says that the records were read, and so that the fields below are set.
	RecordsRead bool
	// ControlType is that of a control batch's first record, or -1.
	ControlType format.ControlType
	// CoordinatorEpoch is set for a transaction's marker, and Tombstones counts the records with a null value.
	CoordinatorEpoch int32
	Tombstones       int32
	// UncompressedSize is the size of the records, decompressed.
	UncompressedSize int32
	// LastRecordOffset is the last record's offset. Compaction can leave it below LastOffset.
	LastRecordOffset int64
	// EarliestTime and LatestTime are the records' least and greatest timestamps, or -1. The next
	// two are the offsets of the first and last records that have LatestTime.
	EarliestTime, LatestTime                int64
	FirstOffsetOfLatest, LastOffsetOfLatest int64
	// Items counts what the Extractor took from it, up to a flush.
	Items int

	role batchRole
}

// batchRole says what an entry in a summariser's list stands for. Most are a piece of the log.
type batchRole uint8

const (
	logPiece batchRole = iota
	// extractorFault carries the fault that an Extractor found in the piece before.
	extractorFault
	// pastRange is the first batch above the wanted offsets, where the reading stops.
	pastRange
)

// Usable reports whether the batch is valid, and its records are too as far as is known.
func (b *Batch) Usable() bool {
	return b.Sound() && (Readable(b.Err) || errors.Is(b.Err, decode.ErrOverLimit))
}

// Readable reports whether a batch with this fault in its records has given them all, intact.
func Readable(fault error) bool { return fault == nil || errors.Is(fault, decode.ErrMagicMismatch) }

// summariser is one core's decode.Worker in a walk. It makes a Batch of each piece.
type summariser struct {
	walk    *Partitions
	records decode.Records
	// batches are reused; the first used of them count.
	batches []Batch
	used    int

	extractor Extractor
	// extracting is the piece that the extractor is at, and itemsCounted the items before it.
	extracting   *Batch
	itemsCounted int
	// itemsCarried counts the items of a piece that was flushed halfway.
	itemsCarried int
}

func (s *summariser) add(piece *decode.Piece) *Batch {
	if s.used == len(s.batches) {
		// append grows by a quarter, and would leave four times the list as garbage.
		grown := make([]Batch, max(4, 4*s.used))
		copy(grown, s.batches)
		s.batches = grown
	}
	b := &s.batches[s.used]
	s.used++
	b.Extent = piece.Extent
	b.Err, b.RecordsRead, b.ControlType, b.Items, b.role = nil, false, -1, 0, logPiece
	return b
}

func (s *summariser) Handle(i int, piece *decode.Piece) error {
	b := s.add(piece)
	if piece.Sound() {
		if piece.BaseOffset > s.walk.wanted.To {
			b.role = pastRange
			return decode.ErrSkipLog
		}
		if piece.Kind == decode.Batch && (s.walk.Depth == Records || piece.Magic < 2 || piece.Control()) {
			if !b.readFast(piece) {
				s.readEach(piece, b)
			}
		}
	}
	if s.extractor == nil {
		return nil
	}
	return s.extract(s.walk.logs.Reader(i), piece, b)
}

func (s *summariser) extract(log *logdir.Reader, piece *decode.Piece, b *Batch) error {
	known := b.Err != nil
	s.extracting = b
	fault, err := s.extractor.Extract(log, piece)
	s.countItems()
	if fault != nil && !known && err == nil {
		after := s.add(piece)
		after.Err, after.role = fault, extractorFault
	}
	return err
}

// countItems gives the items since the last call to the piece that they came from.
func (s *summariser) countItems() {
	n := s.extractor.Len()
	if s.extracting != nil {
		s.extracting.Items, s.extracting = n-s.itemsCounted, nil
	} else if s.used == 0 {
		s.itemsCarried = n
	}
	s.itemsCounted = n
}

// readFast sums up the records of a plain v2 data batch. It returns false if readEach must do so instead.
func (b *Batch) readFast(piece *decode.Piece) bool {
	if piece.Magic < 2 || piece.Control() || piece.LogAppendTime() {
		return false
	}
	records, err := piece.Payload()
	b.RecordsRead, b.UncompressedSize = true, int32(len(records))
	return err == nil && b.summariseFast(records)
}

// readEach sums up a batch by decoding each of its records.
func (s *summariser) readEach(piece *decode.Piece, b *Batch) {
	control := piece.Control()
	earliest, latest := uint64(math.MaxUint64), int64(math.MinInt64)
	b.Tombstones, b.LastRecordOffset, b.FirstOffsetOfLatest, b.LastOffsetOfLatest = 0, -1, -1, -1
	records := &s.records
	records.Reset(piece)
	b.RecordsRead, b.UncompressedSize = records.Err() == nil, int32(records.Remaining())
	for records.Next() {
		// As unsigned, "no timestamp" is the greatest, and so never the earliest.
		earliest = min(earliest, uint64(records.Timestamp))
		if records.Timestamp >= latest {
			if b.LastOffsetOfLatest = records.Offset; records.Timestamp > latest {
				latest, b.FirstOffsetOfLatest = records.Timestamp, records.Offset
			}
		}
		if records.Value == nil {
			b.Tombstones++
		}
		if control && b.Err == nil {
			b.readControl(&records.Record)
		}
		b.LastRecordOffset = records.Offset
	}
	if err := records.Err(); err != nil {
		b.Err = err
	}
	b.EarliestTime, b.LatestTime = max(int64(earliest), format.NoTimestamp), max(latest, format.NoTimestamp)
}

func (b *Batch) readControl(record *format.Record) {
	kind, err := format.ParseControlType(record.Key)
	if b.LastRecordOffset < 0 {
		if b.ControlType = kind; kind.Marker() {
			b.CoordinatorEpoch, err = format.ParseCoordinatorEpoch(record.Value)
		}
	}
	if err != nil {
		b.Err = fmt.Errorf("the control record at offset %d: %w", record.Offset, err)
	}
}

// Held is the size in bytes of the summaries and items that are not yet committed.
func (s *summariser) Held() int {
	held := s.used * int(unsafe.Sizeof(Batch{}))
	if s.extractor != nil {
		held += s.extractor.Held()
	}
	return held
}

func (s *summariser) Commit(i int) error {
	defer s.Discard()
	log := s.walk.logs.Reader(i)
	if s.extractor == nil {
		return s.walk.visit(log, s.batches[:s.used], func(int) error { return nil })
	}
	s.countItems()
	delivered := 0
	deliver := func(items int) error {
		from, to := delivered, s.itemsCarried+items
		if delivered = to; from == to {
			return nil
		}
		return s.extractor.Deliver(log, from, to)
	}
	if err := s.walk.visit(log, s.batches[:s.used], deliver); err != nil {
		return err
	}
	return deliver(s.itemsCounted - s.itemsCarried)
}

func (s *summariser) Discard() {
	s.used, s.itemsCounted, s.itemsCarried, s.extracting = 0, 0, 0, nil
	if s.extractor != nil {
		s.extractor.Reset()
	}
}
