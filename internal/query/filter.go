package query

import (
	"bytes"
	"regexp"

	"kseg/internal/shown"
)

// Header selects records that have a header of this name, and of this value if there is one.
type Header struct {
	Name  string
	Value *string
}

// Filters select records by what they hold. None selects a control record.
type Filters struct {
	Key     *string
	Headers []Header
	Pattern *regexp.Regexp
}

// Any reports whether a filter is set.
func (f *Filters) Any() bool { return f.Key != nil || f.Headers != nil || f.Pattern != nil }

// filter is one worker's Filters.
type filter struct {
	*Filters
	text []byte
}

func (f *filter) matches(r *shown.Record) bool {
	if r.Batch.Control() || f.Key != nil && !f.keyMatches(r) {
		return false
	}
	for _, wanted := range f.Headers {
		if !hasHeader(r, wanted) {
			return false
		}
	}
	if f.Pattern == nil {
		return true
	}
	if json := r.ValueSide.JSON(); json != nil {
		return f.Pattern.Match(json)
	}
	text, fits := shown.AppendAs(f.text[:0], r.Value, r.ValueSide.Format)
	f.text = text
	return fits && f.Pattern.Match(text) || r.Value != nil && f.Pattern.Match(r.Value)
}

func (f *filter) keyMatches(r *shown.Record) bool {
	text, fits := shown.AppendAs(f.text[:0], r.Key, r.KeySide.Format)
	f.text = text
	return r.Key != nil && string(r.Key) == *f.Key || fits && string(text) == *f.Key || r.KeySide.JSON() != nil && bytes.Contains(r.KeySide.JSON(), []byte(*f.Key))
}

func hasHeader(r *shown.Record, wanted Header) bool {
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
