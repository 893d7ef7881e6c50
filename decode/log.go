package decode

import (
	"errors"
	"io"

	"kseg/decode/internal/source"
	"kseg/index"
)

// DefaultMaxBatchBytes is the limit on one batch when Options gives none.
const DefaultMaxBatchBytes = 256 << 20

// The errors for a file that is not a log at all, as opposed to a damaged log.
var (
	ErrText   = errors.New("is text, not a Kafka log")
	ErrNotLog = errors.New("is not a Kafka log: it holds no batch in any format")
	ErrEmpty  = errors.New("is empty, and not named like a segment")
)

// Log is the bytes of one segment, and what is known of it from outside.
type Log struct {
	// Data and Size give a log that can be read at any position.
	Data io.ReaderAt
	Size int64
	// Stream is read instead of Data, once and on one core.
	Stream io.Reader

	// From is where to begin, and must be the start of a batch. Pieces that start
	// at or after To are left out, unless To is 0.
	From, To int64

	// Named says that the file is named as a segment, with offset Base.
	Named bool
	Base  int64
	// Next is the base offset of the following segment, or 0.
	Next int64
	// ExpectedEnd is where other files say that the log ends, or 0.
	ExpectedEnd int64
	// Evidence, if set, reads the segment's other files. A scan calls it at most once, and only if
	// the log has a gap or damage.
	Evidence func() Evidence
	// LastIndexed, if set, reports whether an index ends with this offset. It is used if Evidence is nil.
	LastIndexed func(offset int64) bool
}

// Evidence is what other files say about a log. It helps to decide which batches belong to the
// log. Any of it may be missing or wrong.
type Evidence struct {
	// Index and TimeIndex are the bytes of those files, without their padding.
	Index, TimeIndex []byte
	// Producers are the entries of a snapshot taken at or near the log's end.
	Producers []index.Producer
	// Ends are offsets at which the log has ended at some time.
	Ends []int64
	// Compacted says that the log cleaner has run on the partition, so gaps are expected.
	Compacted bool
}

// IsMediaError reports whether a read failed because the device or the file system
// cannot give those bytes. Only that is damage: any other error ends a scan.
func IsMediaError(err error) bool { return source.IsMediaError(err) }

// Options say how to read.
type Options struct {
	// MaxBatchBytes limits one batch, stored or decompressed.
	MaxBatchBytes int64
	// Literal follows each length field, as Kafka does. It does not check the order of offsets,
	// and does not look for batches after damage.
	Literal bool
}

func (o Options) batchLimit() int64 {
	if o.MaxBatchBytes > 0 {
		return o.MaxBatchBytes
	}
	return DefaultMaxBatchBytes
}
