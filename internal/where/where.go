// Package where decides whether a jq expression is true of a row. gojq is the
// judge, and is given only the parts of the row that the expression names.
package where

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/itchyny/gojq"

	"kseg/internal/row"
)

// Expression is a compiled expression, which workers share.
type Expression struct {
	query *gojq.Query
	code  *gojq.Code
}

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
	code, err := gojq.Compile(query)
	return &Expression{query, code}, err
}

// Filter is one worker's use of an Expression.
type Filter struct {
	code *gojq.Code
	uses
	// shortcut, if set, answers the commonest expressions without gojq's machine.
	shortcut shortcut
	budget   budget
}

// NewFilter makes a filter.
func (e *Expression) NewFilter() *Filter {
	f := &Filter{code: e.code, uses: newUses(e.query), budget: budget{Context: context.Background()}}
	f.shortcut = f.shortcutFor(e.query)
	return f
}

// ErrEndless means that the expression went past its limit on one row.
var ErrEndless = errors.New("it does not end within 20 million steps and 100 more for each byte")

// Holds reports whether any of the expression's results is true. An error other than
// ErrEndless is the expression's failure on this row.
func (f *Filter) Holds(fields row.Fields) (bool, error) {
	size := f.read(fields)
	if f.shortcut != nil {
		if holds, answered := f.shortcut(); answered {
			return holds, nil
		}
	}
	f.budget.left = 20_000_000 + 100*size
	for results := f.code.RunWithContext(&f.budget, f.input()); ; {
		result, more := results.Next()
		if err, failed := result.(error); failed {
			return false, err
		}
		if !more || result != nil && result != false {
			return more, nil
		}
	}
}

// Doubt says where the last row had a number written as text, such as a decimal,
// and the expression compared that with a number. To jq any text is the greater.
func (f *Filter) Doubt() error {
	for _, pick := range f.numbers {
		if len(pick.Text) > 0 && pick.Text[0] == '"' {
			if _, err := strconv.ParseFloat(string(row.Unquote(pick.Text)), 64); err == nil {
				return fmt.Errorf("%s is %s; write (… | tonumber) around it", pick.Name, pick.Text)
			}
		}
	}
	return nil
}

// read scans the fields that are used, and gives their size.
func (f *Filter) read(fields row.Fields) (size int) {
	if f.whole[f.root] {
		for _, name := range fields.Names() {
			f.root.Member(name)
		}
	}
	f.cells = f.cells[:0]
	for _, pick := range f.root.Members {
		cell := fields.Field(pick.Name)
		if cell.Encode != nil || !pick.Scan(cell.Bytes) {
			pick.Forget()
		}
		f.cells, size = append(f.cells, cell), size+len(cell.Bytes)
	}
	return size
}

// budget is a context that ends after so many steps, since gojq asks it at each.
// Unlike a deadline, that gives the same result on every machine.
type budget struct {
	context.Context
	left int
}

func (b *budget) Done() <-chan struct{} {
	if b.left--; b.left > 0 {
		return nil
	}
	spent := make(chan struct{})
	close(spent)
	return spent
}

func (b *budget) Err() error { return ErrEndless }
