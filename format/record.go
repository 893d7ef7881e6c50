package format

import "errors"

var (
	errRecordLength = errors.New("its length does not fit the batch")
	errRecordFields = errors.New("its key, value and headers do not add up to its length")
)

// Record is one record of any format. A nil Key or Value is Kafka's null; an
// empty one is not nil.
type Record struct {
	Offset    int64
	Timestamp int64
	Key       []byte
	Value     []byte
	Headers   Headers
}

// Parse fills r from the v2 record at the start of b, which is in the batch h,
// and returns the record's size.
func (r *Record) Parse(b []byte, h *Header) (int, error) {
	length, start := uvarintAt(b, 0)
	if start < 0 || length&1 != 0 || length>>1 > uint64(len(b)-start) {
		return 0, errRecordLength
	}
	b = b[:start+int(length>>1)]

	// The byte at start is the record's attributes, which Kafka does not use.
	timestampDelta, i := uvarintAt(b, start+1)
	offsetDelta, i := uvarintAt(b, i)
	size, i := uvarintAt(b, i)
	r.Key, i = sizedAt(b, i, size)
	size, i = uvarintAt(b, i)
	r.Value, i = sizedAt(b, i, size)
	headerCount, i := uvarintAt(b, i)
	if i < 0 {
		return 0, errRecordFields
	}
	r.Headers = b[i:]
	if headerCount != 0 || i != len(b) {
		if count, valid := r.Headers.count(); !valid || count != unzigzag(headerCount) {
			return 0, errRecordFields
		}
	}

	r.Offset = h.BaseOffset + unzigzag(offsetDelta)
	r.Timestamp = h.BaseTimestamp + unzigzag(timestampDelta)
	if h.Attributes&AttrLogAppendTime != 0 {
		r.Timestamp = h.MaxTimestamp
	}
	return len(b), nil
}

// Headers are a record's headers, still encoded.
type Headers []byte

// Next takes the first header off h. A nil value is Kafka's null. When none is left, ok is false.
func (h *Headers) Next() (key, value []byte, ok bool) {
	b := *h
	size, i := uvarintAt(b, 0)
	key, i = sizedAt(b, i, size)
	size, i = uvarintAt(b, i)
	value, i = sizedAt(b, i, size)
	if i < 0 || key == nil {
		return nil, nil, false
	}
	*h = b[i:]
	return key, value, true
}

// count returns the number of headers, and whether all of h can be parsed.
func (h *Headers) count() (n int64, valid bool) {
	for rest := *h; len(rest) > 0; n++ {
		if _, _, ok := rest.Next(); !ok {
			return n, false
		}
	}
	return n, true
}
