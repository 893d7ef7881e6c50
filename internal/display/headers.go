package display

import (
	"strconv"

	"kseg/format"
	"kseg/internal/row"
)

// headerList is the row.Large of a record's headers.
type headerList format.Headers

func (l headerList) Append(dst []byte, spill row.Spill) []byte {
	dst = append(dst, '[')
	for headers, first := format.Headers(l), true; len(headers) > 0; first = false {
		key, value, _ := headers.Next()
		if dst = spill.FlushIfLarge(dst); !first {
			dst = append(dst, ',')
		}
		dst = header{key, value}.Append(dst, spill)
	}
	return append(dst, ']')
}

func (l headerList) Part(step string) row.Cell {
	index, err := strconv.Atoi(step)
	for headers := format.Headers(l); err == nil && len(headers) > 0; index-- {
		if key, value, _ := headers.Next(); index == 0 {
			return row.Cell{Large: header{key, value}}
		}
	}
	return row.Cell{}
}

// header is the row.Large of one record header.
type header struct{ key, value []byte }

func (h header) Append(dst []byte, spill row.Spill) []byte {
	o := appendPayloadValue(append(dst, `{"key":`...), KeyFields, h.key, Auto, spill)
	return append(AppendPayload(o, ValueFields, h.value, Auto, spill), '}')
}

func (h header) Part(step string) row.Cell {
	var plain Side
	switch key, value := plain.cell(h.key, nil), plain.cell(h.value, nil); step {
	case KeyFields.data:
		return key
	case ValueFields.data:
		return value
	case KeyFields.encoding:
		return plain.encodingCell(key)
	case ValueFields.encoding:
		return plain.encodingCell(value)
	}
	return row.Cell{}
}
