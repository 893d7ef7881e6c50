// Package csv writes rows in RFC 4180's format, and escapes text that a spreadsheet
// would run as a formula.
package csv

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"kseg/internal/row"
)

// Column is a path into a row, such as value.items.0.sku.
type Column struct {
	Name string
	// steps are the parts of the path, each a field's name or an array's index.
	steps []string
	// found says that some row has had the path. The workers share it.
	found *atomic.Bool
}

// Found reports whether any row so far has had the path.
func (c Column) Found() bool { return c.found.Load() }

// ParseColumns reads the paths of --fields. They may be written as jq has them, as in .value.items[0].
func ParseColumns(list string) ([]Column, error) {
	var columns []Column
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimPrefix(strings.TrimSpace(name), ".")
		steps := strings.Split(strings.NewReplacer("[", ".", "]", "").Replace(name), ".")
		if slices.Contains(steps, "") {
			return nil, errors.New("has an empty name; a list is like offset,key,value.id")
		}
		columns = append(columns, Column{name, steps, new(atomic.Bool)})
	}
	return columns, nil
}

// FieldColumns makes a column of each of a row's own fields.
func FieldColumns(names ...string) (columns []Column) {
	for _, name := range names {
		columns = append(columns, Column{name, []string{name}, new(atomic.Bool)})
	}
	return columns
}

// Field is the row's own field that the path begins with.
func (c Column) Field() string { return c.steps[0] }

const lineEnd = "\r\n"

// AppendHeader appends the line of names.
func AppendHeader(dst []byte, columns []Column) []byte {
	for i, column := range columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendText(dst, []byte(column.Name), true, nil)
	}
	return append(dst, lineEnd...)
}

// AppendRow appends a row's line. What is null or not there is an empty cell, and empty text is "".
func AppendRow(dst []byte, columns []Column, fields row.Fields, spill row.Spill) []byte {
	start := len(dst)
	for i, column := range columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		cell := column.cellIn(fields)
		if (cell.Bytes != nil || cell.Large != nil) && !column.Found() {
			column.found.Store(true)
		}
		dst = appendCell(dst, cell, spill)
	}
	// CSV readers skip an empty line, and the row would be lost.
	if len(dst) == start && len(columns) == 1 && spill == nil {
		dst = append(dst, `""`...)
	}
	return append(dst, lineEnd...)
}

func (c Column) cellIn(fields row.Fields) row.Cell {
	cell := fields.Field(c.steps[0])
	steps := c.steps[1:]
	for ; cell.Large != nil && len(steps) > 0; steps = steps[1:] {
		cell = cell.Large.Part(steps[0])
	}
	if len(steps) == 0 {
		return cell.Checked()
	}
	whole := row.Selector{Text: cell.Bytes}
	if cell.Encode != nil || cell.IsText && !whole.Scan(cell.Bytes) {
		return row.Cell{}
	}
	text := whole.Text
	for _, step := range steps {
		text = jsonPart(text, step)
	}
	return row.Cell{Bytes: text, FromSchema: cell.FromSchema}
}

// jsonPart is the field or the item that step names in a JSON object or array, or nil.
func jsonPart(text []byte, step string) (found []byte) {
	index, err := 0, error(nil)
	isArray := len(text) > 0 && text[0] == '['
	if isArray {
		index, err = strconv.Atoi(step)
	}
	for name, part := range row.Parts(text) {
		if isArray && index == 0 && err == nil || !isArray && string(name) == step {
			found = part
		}
		index--
	}
	return found
}

func appendCell(dst []byte, cell row.Cell, spill row.Spill) []byte {
	switch text := cell.Bytes; {
	case cell.Large != nil:
		return appendLarge(dst, cell.Large, spill)
	case text == nil:
		return dst
	case cell.Encode != nil && len(text) > 0:
		// Base64 may begin with a plus. The check uses dst's spare capacity, so it allocates nothing.
		if cell.Encode(dst, text[:1])[len(dst)] == '+' {
			dst = append(dst, formulaGuard)
		}
		return spill.Bytes(dst, text, cell.Encode)
	case cell.IsText:
		return appendText(dst, text, true, spill)
	case text[0] == 'n':
		return dst
	case text[0] == '"':
		text = row.Unquote(text)
		return appendText(dst, text, !cell.FromSchema || !isNegativeNumber(text), spill)
	}
	return appendText(dst, cell.Bytes, false, spill)
}

// appendLarge appends a value that is too large to hold as quoted JSON, and writes it out through spill as it goes.
func appendLarge(dst []byte, large row.Large, spill row.Spill) []byte {
	dst = append(dst, '"')
	write := func(json []byte) []byte {
		dst = spill.FlushIfLarge(appendDoublingQuotes(dst, json))
		return json[:0]
	}
	write(large.Append(nil, write))
	return append(dst, '"')
}

// isNegativeNumber recognises a negative decimal, which must stay a number in a spreadsheet.
func isNegativeNumber(text []byte) bool {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	const numerals = "0123456789"
	return negative && len(whole) > 0 && len(bytes.Trim(whole, numerals))+len(bytes.Trim(fraction, numerals)) == 0
}

// formulaGuard makes a spreadsheet treat a cell as text.
const formulaGuard = '\''

func appendText(dst, text []byte, guarded bool, spill row.Spill) []byte {
	guarded = guarded && isFormula(text)
	// A spreadsheet may be set to split at semicolons and tabs too.
	quoted := len(text) == 0 || bytes.ContainsAny(text, ",\"\r\n;\t")
	if quoted {
		dst = append(dst, '"')
	}
	if guarded {
		dst = append(dst, formulaGuard)
	}
	if dst = spill.Bytes(dst, text, appendDoublingQuotes); quoted {
		dst = append(dst, '"')
	}
	return dst
}

func isFormula(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	return len(text) > 0 && strings.IndexByte("=+-@", text[0]) >= 0
}

func appendDoublingQuotes(dst, text []byte) []byte {
	for {
		at := bytes.IndexByte(text, '"')
		if at < 0 {
			return append(dst, text...)
		}
		dst, text = append(append(dst, text[:at+1]...), '"'), text[at+1:]
	}
}
