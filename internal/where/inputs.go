package where

import (
	"github.com/itchyny/gojq"

	"kseg/internal/row"
)

// inputs are the parts of a row that an expression reads.
type inputs struct {
	// root selects the row itself, and its members the row's fields.
	root *row.Selector
	// readWhole marks the parts that are read completely, and not only for their selected members.
	readWhole map[*row.Selector]bool
	// fields has an entry for each of the root's members.
	fields []field
	// objects are the maps of the last row, which are reused.
	objects map[*row.Selector]map[string]jqValue
}

// field is one of the row's fields that the expression reads.
type field struct {
	scanner row.Scanner
	// cell is the field's value in the current row.
	cell row.Cell
}

func newInputs(query *gojq.Query) inputs {
	in := inputs{root: new(row.Selector), readWhole: map[*row.Selector]bool{}, objects: map[*row.Selector]map[string]jqValue{}}
	in.markRead(query, in.root)
	return in
}

// markRead records what a query reads of its input, given that all of its result is used.
func (in *inputs) markRead(q *gojq.Query, input *row.Selector) {
	if result := in.markPath(q, input); result != nil {
		in.readWhole[result] = true
	}
}

// markPath records what a query reads of its input. If the query only picks a part of the input,
// markPath returns that part. Any other kind of query is assumed to read everything.
func (in *inputs) markPath(q *gojq.Query, input *row.Selector) *row.Selector {
	switch {
	case len(q.FuncDefs)+len(q.Imports)+len(q.Patterns) > 0:
		in.readWhole[input] = true
	case q.Term != nil:
		return in.markTermPath(q.Term, input)
	case q.Op == gojq.OpPipe:
		if part := in.markPath(q.Left, input); part != nil {
			return in.markPath(q.Right, part)
		}
	case gojq.OpComma <= q.Op && q.Op <= gojq.OpAlt:
		in.markRead(q.Left, input)
		in.markRead(q.Right, input)
	default:
		in.readWhole[input] = true
	}
	return nil
}

func (in *inputs) markTermPath(t *gojq.Term, input *row.Selector) (part *row.Selector) {
	suffixes := t.SuffixList
	switch _, isConstant := constantOf(t); {
	case t.Type == gojq.TermTypeIdentity:
		part = input
	case t.Type == gojq.TermTypeIndex:
		part, suffixes = input, append([]*gojq.Suffix{{Index: t.Index}}, suffixes...)
	case t.Type == gojq.TermTypeQuery:
		part = in.markPath(t.Query, input)
	case t.Type == gojq.TermTypeArray && t.Array.Query != nil:
		in.markRead(t.Array.Query, input)
	case !isConstant:
		in.readWhole[input] = true
	}
	for _, suffix := range suffixes {
		if step, isStep := stepOf(suffix.Index); isStep && part != nil && (part != in.root || !step.InArray) {
			part = part.FindOrAddMember(step)
			continue
		}
		if part != nil && (suffix.Index != nil || suffix.Iter) {
			in.readWhole[part], part = true, nil
		}
		if suffix.Index != nil {
			in.markIndexRead(suffix.Index, input)
		}
	}
	return part
}

// markIndexRead records the queries inside brackets, which have the same input as the whole term.
func (in *inputs) markIndexRead(index *gojq.Index, input *row.Selector) {
	queries := []*gojq.Query{index.Start, index.End}
	if index.Str != nil {
		queries = append(queries, index.Str.Queries...)
	}
	for _, q := range queries {
		if q != nil {
			in.markRead(q, input)
		}
	}
}

// stepOf gives the step in .name, ."name", .["name"] or .[0].
func stepOf(index *gojq.Index) (row.Step, bool) {
	switch {
	case index == nil || index.IsSlice:
	case index.Name != "":
		return row.Step{Name: index.Name}, true
	case index.Str != nil:
		return row.Step{Name: index.Str.Str}, index.Str.Queries == nil
	case onlyTerm(index.Start) != nil:
		constant, _ := constantOf(index.Start.Term)
		name, isName := constant.(string)
		number, isNumber := constant.(int)
		return row.Step{Name: name, InArray: isNumber, Index: number}, isName || isNumber
	}
	return row.Step{}, false
}

// onlyTerm is the term that a query consists of, or nil.
func onlyTerm(q *gojq.Query) *gojq.Term {
	if q == nil || len(q.FuncDefs)+len(q.Imports) > 0 || q.Term == nil || len(q.Term.SuffixList) > 0 {
		return nil
	}
	return q.Term
}
