package where

import (
	"context"
	"errors"

	"github.com/itchyny/gojq"
)

// ErrEndless means that the expression went past its limit on one row.
var ErrEndless = errors.New("it does not end within 20 million steps and 100 more for each byte")

const baseSteps, stepsPerByte = 20_000_000, 100

// machine runs an expression on row after row in one run of gojq, as
// "rows | (expression, end)". Starting a run costs more than most expressions do.
type machine struct {
	code    *gojq.Code
	results gojq.Iter
	row     jqValue
	budget  budget
}

// endOfRow follows a row's results.
type endOfRow struct{}

func newMachine(expression *gojq.Query) *machine {
	m := &machine{budget: budget{Context: context.Background()}}
	call := func(name string) *gojq.Query {
		return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name}}}
	}
	inner := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeQuery, Query: expression}}
	loop := &gojq.Query{Left: call("_rows"), Op: gojq.OpPipe, Right: &gojq.Query{Left: inner, Op: gojq.OpComma, Right: call("_end")}}
	// The expression has compiled before, and what is around it always does.
	m.code, _ = gojq.Compile(loop,
		gojq.WithIterFunction("_rows", 0, 0, func(jqValue, []jqValue) gojq.Iter { return m }),
		gojq.WithFunction("_end", 0, 0, func(jqValue, []jqValue) jqValue { return endOfRow{} }))
	return m
}

// Next gives gojq the current row.
func (m *machine) Next() (jqValue, bool) { return m.row, true }

func (m *machine) holds(row jqValue, size int) (bool, error) {
	if m.row, m.budget.left = row, baseSteps+stepsPerByte*size; m.results == nil {
		m.results = m.code.RunWithContext(&m.budget, nil)
	}
	for {
		result, _ := m.results.Next()
		switch result := result.(type) {
		case endOfRow:
			return false, nil
		case error:
			m.results = nil
			return false, result
		}
		if result != nil && result != false {
			m.leaveRow()
			return true, nil
		}
	}
}

// leaveRow keeps the run only if the row has no further result.
func (m *machine) leaveRow() {
	const glance = 100
	m.budget.left = glance
	if result, _ := m.results.Next(); result != (endOfRow{}) {
		m.results = nil
	}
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
