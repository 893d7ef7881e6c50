// Package where decides whether a jq expression is true of a row. It gives gojq only the parts
// of the row that the expression reads.
package where

import (
	"errors"
	"fmt"
	"slices"

	"github.com/itchyny/gojq"

	"kseg/internal/row"
)

// Expression is a compiled expression, which workers share.
type Expression struct{ query *gojq.Query }

// Compile reports any mistake that shows without a row.
func Compile(source string) (*Expression, error) {
	query, err := gojq.Parse(source)
	if parse, is := errors.AsType[*gojq.ParseError](err); is {
		return nil, fmt.Errorf("%w, at character %d", err, parse.Offset)
	}
	if err != nil {
		return nil, err
	}
	if query.Term == nil && query.Left == nil {
		return nil, errors.New("the expression is empty")
	}
	_, err = gojq.Compile(query)
	return &Expression{query}, err
}

// Filter is one worker's use of an Expression.
type Filter struct {
	inputs
	// shortcut, if set, answers the commonest expressions without running gojq.
	shortcut  shortcut
	evaluator *evaluator
}

// NewFilter makes a filter.
func (e *Expression) NewFilter() *Filter {
	f := &Filter{inputs: newInputs(e.query), evaluator: newEvaluator(e.query)}
	f.shortcut = f.shortcutFor(e.query)
	return f
}

// Matches reports whether any of the expression's results is true. An error other than
// ErrTooManySteps and ErrTooLarge is the expression's failure on this row.
func (f *Filter) Matches(fields row.Fields) (bool, error) {
	size := f.scanFields(fields)
	if size > maxParts && f.tooLarge(f.root, false) || slices.ContainsFunc(f.fields, func(current field) bool { return current.cell.Large != nil }) {
		return false, ErrTooLarge
	}
	if f.shortcut != nil {
		if holds, answered := f.shortcut(); answered {
			return holds, nil
		}
	}
	holds, err := f.evaluator.holds(f.buildInput(), size)
	if err != nil {
		// The error may refer to these maps, so they must not be reused.
		clear(f.objects)
	}
	return holds, err
}

// scanFields scans the fields that are used, and gives their size.
func (f *Filter) scanFields(fields row.Fields) (size int) {
	if f.readWhole[f.root] {
		for _, name := range fields.Names() {
			f.root.FindOrAddMember(row.Step{Name: name})
		}
	}
	for i, pick := range f.root.Members {
		if i == len(f.fields) {
			f.fields = append(f.fields, field{scanner: row.Scanner{Selector: pick}})
		}
		current := &f.fields[i]
		if current.cell = fields.Field(pick.Name); current.cell.Encode != nil || !current.scanner.Scan(current.cell.Bytes) {
			pick.Reset()
			current.cell = current.cell.Checked()
		}
		size += len(current.cell.Bytes)
	}
	return size
}
