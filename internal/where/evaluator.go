package where

import (
	"context"
	"errors"

	"github.com/itchyny/gojq"
)

// ErrTooManySteps means that the expression went past its limit on one row.
var ErrTooManySteps = errors.New("it does not end within 20 million steps and 100 more for each byte")

// An expression may take baseSteps of gojq's steps on a row, and stepsPerByte more for each byte that it reads.
const baseSteps, stepsPerByte = 20_000_000, 100

// evaluator runs an expression on many rows in one run of gojq, as "rows | (expression, end)".
// Starting a run takes longer than most expressions do.
type evaluator struct {
	code    *gojq.Code
	results gojq.Iter
	row     jqValue
	budget  budget
}

// endOfRow follows a row's results.
type endOfRow struct{}

func newEvaluator(expression *gojq.Query) *evaluator {
	e := &evaluator{budget: budget{Context: context.Background()}}
	expression, meters := e.budget.withMemoryLimit(expression)
	inner := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeQuery, Query: expression}}
	loop := &gojq.Query{Left: callQuery("_rows"), Op: gojq.OpPipe, Right: &gojq.Query{Left: inner, Op: gojq.OpComma, Right: callQuery("_end")}}
	// The expression has compiled before, and the loop around it always does.
	e.code, _ = gojq.Compile(loop, append(append(meters, comparisonFunctions()...),
		gojq.WithIterFunction("_rows", 0, 0, func(jqValue, []jqValue) gojq.Iter { return e }),
		gojq.WithFunction("_end", 0, 0, func(jqValue, []jqValue) jqValue { return endOfRow{} }))...)
	return e
}

// Next gives gojq the current row.
func (e *evaluator) Next() (jqValue, bool) { return e.row, true }

// holds reports whether any result of the expression on row is true. size, in bytes, sets the budget.
func (e *evaluator) holds(row jqValue, size int) (bool, error) {
	e.budget.memoryLeft = baseMemory + memoryPerByte*size
	if e.row, e.budget.stepsLeft = row, baseSteps+stepsPerByte*size; e.results == nil {
		e.results = e.code.RunWithContext(&e.budget, nil)
	}
	for {
		result, _ := e.results.Next()
		switch result := result.(type) {
		case endOfRow:
			return false, nil
		case error:
			e.results = nil
			return false, result
		}
		if result != nil && result != false {
			e.leaveRow()
			return true, nil
		}
	}
}

// leaveRow keeps the run only if the row has no further result.
func (e *evaluator) leaveRow() {
	const maxSteps = 100
	e.budget.stepsLeft = maxSteps
	if result, _ := e.results.Next(); result != (endOfRow{}) {
		e.results = nil
	}
}

// budget is a context that ends after a number of steps, since gojq calls Done at each step.
// Unlike a deadline, that gives the same result on every machine.
type budget struct {
	context.Context
	stepsLeft int
	// memoryLeft is how many more bytes the expression may build, or -1 once it has gone past that.
	memoryLeft int
}

func (b *budget) Done() <-chan struct{} {
	if b.stepsLeft--; b.stepsLeft > 0 {
		return nil
	}
	spent := make(chan struct{})
	close(spent)
	return spent
}

func (b *budget) Err() error {
	if b.memoryLeft < 0 {
		return ErrTooMuchMemory
	}
	return ErrTooManySteps
}
