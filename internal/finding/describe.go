package finding

import (
	"slices"
	"strings"
)

// Section is a group of codes in the help. Note applies to all of them, and may be empty.
type Section struct {
	Title, Note  string
	Descriptions []Description
}

// Description says what a code means, and what a broker does about it.
type Description struct {
	Code                     Code
	Meaning, BrokerBehaviour string
}

// Summary is the first sentence of the meaning.
func (d Description) Summary() string {
	first, _, _ := strings.Cut(d.Meaning, ". ")
	return strings.TrimSuffix(first, ".") + "."
}

// Case is a code's assessment under one condition.
type Case struct {
	Condition Condition
	Assessment
}

// Cases gives a code's usual assessment, with no condition, and then each one that has other advice.
func (c Code) Cases() []Case {
	usual := New(c, "", "")
	cases := []Case{{"", usual.Assessment}}
	add := func(condition Condition) {
		f := usual.With(condition)
		if !f.IsNothingToDo() && !slices.ContainsFunc(cases, func(c Case) bool { return c.Advice == f.Advice }) {
			cases = append(cases, Case{condition, f.Assessment})
		}
	}
	for _, exception := range catalogue[c].exceptions {
		add(exception.condition)
	}
	// The usual advice for a damaged log would harm the metadata log.
	if usual.Action == RewriteSegment || usual.Has(OffsetsMissing) && usual.Action == AcceptLoss {
		add(InMetadataLog)
	}
	return cases
}

// Meaning says what the code means, in whole sentences.
func (c Code) Meaning() string {
	for _, section := range Sections {
		for _, description := range section.Descriptions {
			if description.Code == c {
				return description.Meaning
			}
		}
	}
	return ""
}
