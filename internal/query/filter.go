package query

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"kseg/internal/display"
	"kseg/internal/match"
	"kseg/internal/row"
	"kseg/internal/where"
)

// Header selects records that have a header of this name, and of this value if there is one.
type Header struct {
	Name  string
	Value *string
}

// Filters select records by what they hold. None selects a control record.
type Filters struct {
	// Key, Headers, Pattern and Where are --key, --header, --grep and --where.
	Key     *string
	Headers []Header
	Pattern *Pattern
	Where   *where.Expression
	// Undecodable selects the records that have a DecodeErr.
	Undecodable bool
}

// Filtered reports whether a filter is set.
func (f *Filters) Filtered() bool {
	return f.Key != nil || f.Headers != nil || f.Pattern != nil || f.Where != nil || f.Undecodable
}

// requiredByWhere is a pattern that an undecoded value must match for Where to select it, or nil.
func (f *Filters) requiredByWhere() *match.Pattern {
	if f.Where == nil {
		return nil
	}
	return f.Where.RequiredIn("value")
}

// filter is one worker's state for all Filters except Where.
type filter struct {
	*Filters
	grep *grep
	// key is Key as bytes, and binaryKeys are what it decodes to as hex or base64.
	key        []byte
	binaryKeys [][]byte
	scratch    []byte
}

func (f *Filters) newFilter() *filter {
	prepared := &filter{Filters: f}
	if f.Pattern != nil {
		prepared.grep = f.Pattern.newGrep()
	}
	if f.Key == nil {
		return prepared
	}
	prepared.key = []byte(*f.Key)
	// These are how a table and JSON show a key that is not text.
	digits, isHex := strings.CutPrefix(*f.Key, "0x")
	if key, err := hex.DecodeString(digits); isHex && err == nil && len(key) > 0 && (key[0] == 0 || !utf8.Valid(key)) {
		prepared.binaryKeys = append(prepared.binaryKeys, key)
	}
	if key, err := base64.StdEncoding.Strict().DecodeString(*f.Key); err == nil && !utf8.Valid(key) {
		prepared.binaryKeys = append(prepared.binaryKeys, key)
	}
	return prepared
}

func (f *filter) matchesHeaders(r *display.Record) bool {
	return !slices.ContainsFunc(f.Headers, func(wanted Header) bool { return !hasHeader(r, wanted) })
}

// matchesKey needs the record's key decoded, and matchesValue its value too.
func (f *filter) matchesKey(r *display.Record) bool {
	if f.Key == nil || r.Key != nil && bytes.Equal(r.Key, f.key) || slices.ContainsFunc(f.binaryKeys, func(key []byte) bool { return bytes.Equal(r.Key, key) }) {
		return true
	}
	if r.Window.Size > 0 && bytes.Equal(r.KeyWithoutWindow(), f.key) {
		return true
	}
	// Key must equal the whole key, unless that decodes to an object or an array.
	switch json := r.KeySide.JSON(); {
	case json == nil:
		text, fits := display.AppendAs(f.scratch[:0], r.Key, r.KeySide.Format)
		f.scratch = text
		return fits && bytes.Equal(text, f.key)
	case json[0] == '{' || json[0] == '[':
		if r.Decoded == nil {
			return containsWord(json, f.key)
		}
		if bytes.Contains(json, f.key) {
			return true
		}
		f.scratch = display.AppendKeySummary(f.scratch[:0], r)
		return bytes.Contains(f.scratch, f.key)
	default:
		return bytes.Equal(json, f.key) || json[0] == '"' && bytes.Equal(row.Unquote(json), f.key)
	}
}

// containsWord is bytes.Contains, but does not find 873 in 8736.
func containsWord(text, part []byte) bool {
	joined := func(at int) bool {
		return 0 < at && at < len(text) && isWordByte(text[at-1]) && isWordByte(text[at])
	}
	for from := 0; from <= len(text); from++ {
		at := bytes.Index(text[from:], part)
		if at < 0 {
			break
		}
		if from += at; !joined(from) && !joined(from+len(part)) {
			return true
		}
	}
	return false
}

func isWordByte(b byte) bool { return b >= utf8.RuneSelf || syntax.IsWordChar(rune(b)) }

func (f *filter) matchesValue(r *display.Record) bool {
	return (!f.Undecodable || r.DecodeErr != nil) && (f.grep == nil || f.grep.matches(r))
}

func hasHeader(r *display.Record, wanted Header) bool {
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
