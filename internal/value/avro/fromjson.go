package avro

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/charmap"

	"kseg/internal/value/emit"
)

var errWrongJSONType = errors.New("its JSON has a value of another type than the schema says")

// FromJSON turns Avro's JSON encoding into the binary one, so that both are shown alike.
func (t *Type) FromJSON(text []byte) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if !json.Valid(text) || decoder.Decode(&value) != nil {
		return nil, errors.New("it is not JSON")
	}
	return t.appendBinary(nil, value)
}

func (t *Type) appendBinary(b []byte, value any) ([]byte, error) {
	if t.kind == kindUnion {
		return t.appendBranch(b, value)
	}
	switch value := value.(type) {
	case nil:
		if t.kind == kindNull {
			return b, nil
		}
	case bool:
		if t.kind == kindBoolean {
			return binary.Append(b, binary.LittleEndian, value)
		}
	case json.Number:
		return t.appendNumber(b, string(value))
	case string:
		return t.appendString(b, value)
	case []any:
		if t.kind == kindArray {
			return t.appendItems(b, nil, value)
		}
	case map[string]any:
		return t.appendObject(b, value)
	}
	return nil, errWrongJSONType
}

// appendBranch appends a union's value, which in JSON is null or an object whose one member is named after the
// branch.
func (t *Type) appendBranch(b []byte, value any) ([]byte, error) {
	object, _ := value.(map[string]any)
	for i, branch := range t.branches {
		if inner, named := object[branch.branchName()]; named && len(object) == 1 || value == nil && branch.kind == kindNull {
			return branch.appendBinary(binary.AppendVarint(b, int64(i)), inner)
		}
	}
	return nil, errors.New("its JSON names no branch of a union")
}

func (t *Type) branchName() string {
	switch {
	case t.kind <= kindString:
		return primitives[t.kind]
	case t.kind == kindArray:
		return "array"
	case t.kind == kindMap:
		return "map"
	}
	return t.name
}

func (t *Type) appendNumber(b []byte, text string) ([]byte, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && (t.kind == kindInt || t.kind == kindLong) {
		return binary.AppendVarint(b, n), nil
	}
	switch f, err := strconv.ParseFloat(text, 64); {
	case err != nil:
	case t.kind == kindFloat:
		return binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(f))), nil
	case t.kind == kindDouble:
		return binary.LittleEndian.AppendUint64(b, math.Float64bits(f)), nil
	}
	return nil, errWrongJSONType
}

func (t *Type) appendString(b []byte, text string) ([]byte, error) {
	switch t.kind {
	case kindString:
		return appendSized(b, text), nil
	case kindFloat, kindDouble:
		// Java writes NaN and the infinities in quotes.
		return t.appendNumber(b, text)
	case kindEnum:
		if i := slices.Index(t.symbols, emit.Quote(text)); i >= 0 {
			return binary.AppendVarint(b, int64(i)), nil
		}
	case kindBytes, kindFixed:
		raw, err := charmap.ISO8859_1.NewEncoder().String(text)
		if err == nil && t.kind == kindBytes {
			return appendSized(b, raw), nil
		}
		if err == nil && len(raw) == t.size {
			return append(b, raw...), nil
		}
	}
	return nil, errWrongJSONType
}

func appendSized(b []byte, text string) []byte {
	return append(binary.AppendVarint(b, int64(len(text))), text...)
}

func (t *Type) appendObject(b []byte, object map[string]any) (_ []byte, err error) {
	if t.kind == kindMap {
		keys := slices.Sorted(maps.Keys(object))
		values := make([]any, len(keys))
		for i, key := range keys {
			values[i] = object[key]
		}
		return t.appendItems(b, keys, values)
	}
	if t.kind != kindRecord {
		return nil, errWrongJSONType
	}
	for _, f := range t.fields {
		value, present := object[f.name]
		if !present || len(object) != len(t.fields) {
			return nil, fmt.Errorf("its JSON has other fields than %s", t.name)
		}
		if b, err = f.appendBinary(b, value); err != nil {
			return nil, emit.InField(f.name, err)
		}
	}
	return b, nil
}

// appendItems writes an array, or a map if there are keys.
func (t *Type) appendItems(b []byte, keys []string, values []any) (_ []byte, err error) {
	if len(values) > 0 {
		b = binary.AppendVarint(b, int64(len(values)))
	}
	for i, value := range values {
		if keys != nil {
			b = appendSized(b, keys[i])
		}
		if b, err = t.element.appendBinary(b, value); err != nil {
			return nil, err
		}
	}
	return append(b, 0), nil
}
