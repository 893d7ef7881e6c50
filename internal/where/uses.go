package where

import (
	"cmp"

	"github.com/itchyny/gojq"

	"kseg/internal/row"
)

// uses are the parts of a row that an expression can see.
type uses struct {
	root *row.Pick
	// whole marks the parts that are used with all that they hold, and not only for the members that are picked.
	whole map[*row.Pick]bool
	// numbers are the parts that are compared with a number, and digits those compared with one in quotes.
	numbers, digits []*row.Pick
	// fields has one for each of the root's members.
	fields []field
	// objects are the last row's, to be filled again.
	objects map[*row.Pick]map[string]jqValue
}

type field struct {
	scanner row.Scanner
	// cell is the current row's.
	cell row.Cell
}

func newUses(query *gojq.Query) uses {
	u := uses{root: new(row.Pick), whole: map[*row.Pick]bool{}, objects: map[*row.Pick]map[string]jqValue{}}
	u.consume(query, u.root)
	return u
}

// consume notes what a query sees of its input, given that all of its result is used.
func (u *uses) consume(q *gojq.Query, input *row.Pick) *row.Pick {
	result := u.follow(q, input)
	if result != nil {
		u.whole[result] = true
	}
	return result
}

func isQuotedNumber(q *gojq.Query) bool {
	t := plainTerm(q)
	return t != nil && t.Type == gojq.TermTypeString && spellsNumber([]byte(t.Str.Str))
}

func spellsNumber(text []byte) bool {
	return len(text) > 0 && (text[0] == '-' || '0' <= text[0] && text[0] <= '9') && new(row.Pick).Scan(text)
}

func isNumber(q *gojq.Query) bool {
	t := plainTerm(q)
	if t != nil && t.Type == gojq.TermTypeUnary {
		t = t.Unary.Term
	}
	return t != nil && t.Type == gojq.TermTypeNumber
}

// follow notes what a query sees of its input. If the query only picks a part of
// that, follow returns the part. What it does not know is taken to see everything.
func (u *uses) follow(q *gojq.Query, input *row.Pick) *row.Pick {
	switch {
	case len(q.FuncDefs)+len(q.Imports)+len(q.Patterns) > 0:
		u.whole[input] = true
	case q.Term != nil:
		return u.followTerm(q.Term, input)
	case q.Op == gojq.OpPipe:
		if part := u.follow(q.Left, input); part != nil {
			return u.follow(q.Right, part)
		}
	case gojq.OpComma <= q.Op && q.Op <= gojq.OpAlt:
		left, right := u.consume(q.Left, input), u.consume(q.Right, input)
		switch part := cmp.Or(left, right); {
		case part == nil || orders(q.Op) == nil:
		case isNumber(q.Left) || isNumber(q.Right):
			u.numbers = append(u.numbers, part)
		case isQuotedNumber(q.Left) || isQuotedNumber(q.Right):
			u.digits = append(u.digits, part)
		}
	default:
		u.whole[input] = true
	}
	return nil
}

func (u *uses) followTerm(t *gojq.Term, input *row.Pick) (part *row.Pick) {
	suffixes := t.SuffixList
	switch _, isConstant := constantOf(t); {
	case t.Type == gojq.TermTypeIdentity:
		part = input
	case t.Type == gojq.TermTypeIndex:
		part, suffixes = input, append([]*gojq.Suffix{{Index: t.Index}}, suffixes...)
	case t.Type == gojq.TermTypeQuery:
		part = u.follow(t.Query, input)
	case t.Type == gojq.TermTypeArray && t.Array.Query != nil:
		u.consume(t.Array.Query, input)
	case !isConstant:
		u.whole[input] = true
	}
	for _, suffix := range suffixes {
		if step, isStep := stepOf(suffix.Index); isStep && part != nil && (part != u.root || !step.InArray) {
			part = part.Member(step)
			continue
		}
		if part != nil && (suffix.Index != nil || suffix.Iter) {
			u.whole[part], part = true, nil
		}
		if suffix.Index != nil {
			u.consumeIndex(suffix.Index, input)
		}
	}
	return part
}

// consumeIndex notes the queries inside brackets, whose input is the whole term's.
func (u *uses) consumeIndex(index *gojq.Index, input *row.Pick) {
	queries := []*gojq.Query{index.Start, index.End}
	if index.Str != nil {
		queries = append(queries, index.Str.Queries...)
	}
	for _, q := range queries {
		if q != nil {
			u.consume(q, input)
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
	case plainTerm(index.Start) != nil:
		constant, _ := constantOf(index.Start.Term)
		name, isName := constant.(string)
		number, isNumber := constant.(int)
		return row.Step{Name: name, InArray: isNumber, Index: number}, isName || isNumber
	}
	return row.Step{}, false
}

// plainTerm is the term that a query consists of, or nil.
func plainTerm(q *gojq.Query) *gojq.Term {
	if q == nil || len(q.FuncDefs)+len(q.Imports) > 0 || q.Term == nil || len(q.Term.SuffixList) > 0 {
		return nil
	}
	return q.Term
}
