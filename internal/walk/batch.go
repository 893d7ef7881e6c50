package walk

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"kseg/decode"
	"kseg/format"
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

// Batch sums up a piece of a log. It is valid during the call that gives it.
type Batch struct {
	decode.Extent
	// Err is what is wrong with the records of an otherwise sound batch.
	Err error
	// Read says that the records were read, and so that the fields below are set.
	Read bool
	// ControlType is that of a control batch's first record, or -1.
	ControlType      format.ControlType
	CoordinatorEpoch int32
	Tombstones       int32
	// Unpacked is the size of the records, decompressed.
	Unpacked int32
	// LastRecord is the last record's offset. Compaction can leave it below LastOffset.
	LastRecord int64
	// Earliest and Latest are the least and greatest timestamps, or -1. The first
	// and last records that have Latest are at FirstLatest and LastLatest.
	Earliest, Latest        int64
	FirstLatest, LastLatest int64
	// Marks is set if the walk has a Fingerprint function.
	Marks []Mark
}

// Mark stands for one record.
type Mark struct {
	Offset      int64
	Fingerprint uint64
}

// Fingerprint reduces a record to a number. It is called on several cores at once.
type Fingerprint func(batch *format.Header, record format.Record) uint64

// Usable reports whether the batch is sound, and its records are too as far as is known.
func (b *Batch) Usable() bool {
	return b.Sound() && (b.Err == nil || errors.Is(b.Err, decode.ErrMagicMismatch) || errors.Is(b.Err, decode.ErrOverLimit))
}

// summariser is the worker of Partitions.
type summariser struct {
	walk    *Partitions
	records decode.Records
	// batches are reused; the first used of them count.
	batches []Batch
	used    int
	marks   []Mark
}

func (s *summariser) Handle(_ int, piece *decode.Piece) error {
	if s.used == len(s.batches) {
		s.batches = append(s.batches, Batch{})
	}
	b := &s.batches[s.used]
	s.used++
	b.Extent = piece.Extent
	b.Err, b.Read, b.ControlType = nil, false, -1
	if b.Marks != nil {
		b.Marks = nil
	}
	if piece.Kind == decode.Batch && piece.Sound() && (s.walk.Depth == Records || piece.Magic < 2 || piece.Control()) {
		s.read(piece, b)
	}
	return nil
}

func (s *summariser) read(piece *decode.Piece, b *Batch) {
	fingerprint, firstMark, control := s.walk.Fingerprint, len(s.marks), piece.Control()
	earliest, latest := uint64(math.MaxUint64), int64(math.MinInt64)
	b.Tombstones, b.LastRecord, b.FirstLatest, b.LastLatest = 0, -1, -1, -1
	records := &s.records
	records.Reset(piece)
	b.Read, b.Unpacked = records.Err() == nil, int32(records.Remaining())
	for records.Next() {
		// As unsigned, "no timestamp" is the greatest, and so never the earliest.
		earliest = min(earliest, uint64(records.Timestamp))
		if records.Timestamp >= latest {
			if b.LastLatest = records.Offset; records.Timestamp > latest {
				latest, b.FirstLatest = records.Timestamp, records.Offset
			}
		}
		if records.Value == nil {
			b.Tombstones++
		}
		if control && b.Err == nil {
			b.readControl(&records.Record)
		}
		b.LastRecord = records.Offset
		if fingerprint != nil {
			s.marks = append(s.marks, Mark{records.Offset, fingerprint(&piece.Header, records.Record)})
		}
	}
	if err := records.Err(); err != nil {
		b.Err = err
	}
	b.Earliest, b.Latest = max(int64(earliest), format.NoTimestamp), max(latest, format.NoTimestamp)
	if fingerprint != nil {
		b.Marks = s.marks[firstMark:]
	}
}

func (b *Batch) readControl(record *format.Record) {
	kind, err := format.ParseControlType(record.Key)
	if b.LastRecord < 0 {
		if b.ControlType = kind; kind.Marker() {
			b.CoordinatorEpoch, err = format.ParseCoordinatorEpoch(record.Value)
		}
	}
	if err != nil {
		b.Err = fmt.Errorf("the control record at offset %d: %w", record.Offset, err)
	}
}

func (s *summariser) Held() int {
	return s.used*int(unsafe.Sizeof(Batch{})) + len(s.marks)*int(unsafe.Sizeof(Mark{}))
}

func (s *summariser) Commit(i int) error {
	defer s.Discard()
	return s.walk.visit(i, s.batches[:s.used])
}

func (s *summariser) Discard() { s.used, s.marks = 0, s.marks[:0] }
