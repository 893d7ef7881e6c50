package where

import (
	"bytes"
	"slices"

	"github.com/itchyny/gojq"

	"kseg/internal/row"
)

// shortcut evaluates a simple expression on the last row, in less than half of gojq's time.
// It does not answer if the expression may fail on that row.
type shortcut func() (holds, answered bool)

// shortcutFor returns nil unless q is fields compared with literals, joined by "and" and "or".
func (in *inputs) shortcutFor(q *gojq.Query) shortcut {
	if t := onlyTerm(q); t != nil && t.Type == gojq.TermTypeQuery {
		return in.shortcutFor(t.Query)
	}
	if q.Term != nil || len(q.FuncDefs)+len(q.Imports) > 0 {
		return nil
	}
	if q.Op != gojq.OpAnd && q.Op != gojq.OpOr {
		return in.comparisonShortcut(q)
	}
	left, right, decisive := in.shortcutFor(q.Left), in.shortcutFor(q.Right), q.Op == gojq.OpOr
	if left == nil || right == nil {
		return nil
	}
	return func() (bool, bool) {
		if holds, answered := left(); !answered || holds == decisive {
			return holds, answered
		}
		return right()
	}
}

// comparisonResults returns the results of gojq.Compare for which an operator is true.
func comparisonResults(operator gojq.Operator) []int {
	return map[gojq.Operator][]int{
		gojq.OpEq: {0}, gojq.OpNe: {-1, 1}, gojq.OpLt: {-1}, gojq.OpLe: {-1, 0}, gojq.OpGt: {1}, gojq.OpGe: {0, 1},
	}[operator]
}

func (in *inputs) comparisonShortcut(q *gojq.Query) shortcut {
	wanted := comparisonResults(q.Op)
	if wanted == nil || onlyTerm(q.Right) == nil {
		return nil
	}
	constant, isConstant := constantOf(q.Right.Term)
	path := in.pathOf(q.Left)
	if !isConstant || path == nil {
		return nil
	}
	text, isText := constant.(string)
	isText = isText && !isJSONNumber(text)
	last, textBytes := path[len(path)-1], []byte(text)
	return func() (bool, bool) {
		if last.Text == nil {
			return slices.Contains(wanted, gojq.Compare(nil, constant)), leadsToNull(path)
		}
		if isText && last.Text[0] == '"' {
			return slices.Contains(wanted, bytes.Compare(row.Unquote(last.Text), textBytes)), true
		}
		return slices.Contains(wanted, compare(q.Op, parseJSON(last.Text), constant)), true
	}
}

// leadsToNull reports whether a path that was not found leads to null, and not to an error.
func leadsToNull(path []*row.Selector) bool {
	for i, pick := range slices.Backward(path) {
		if pick.Text != nil {
			return pick.Text[0] == 'n' || pick.Text[0] == '{' && !path[i+1].InArray || pick.Text[0] == '[' && path[i+1].InArray
		}
	}
	return false
}

// pathOf gives the selectors along a query such as .value.id, or nil for any other query.
func (in *inputs) pathOf(q *gojq.Query) (path []*row.Selector) {
	if q.Term == nil || len(q.FuncDefs) > 0 || q.Term.Type != gojq.TermTypeIndex {
		return nil
	}
	pick := in.root
	for _, suffix := range append([]*gojq.Suffix{{Index: q.Term.Index}}, q.Term.SuffixList...) {
		step, isStep := stepOf(suffix.Index)
		if !isStep || step.InArray && pick == in.root {
			return nil
		}
		pick = pick.FindOrAddMember(step)
		path = append(path, pick)
	}
	return path
}
