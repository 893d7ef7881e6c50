package finding

import (
	"maps"
	"slices"
)

// Code is a finding's stable name. Each is made by define, and has a Description in Sections.
type Code string

// codeEntry is what define records of a code.
type codeEntry struct {
	usualAssessment Assessment
	facts           Fact
	exceptions      []exception
}

// exception is the assessment that a code has under one condition, in place of its usual one.
type exception struct {
	condition  Condition
	assessment Assessment
}

var catalogue = map[Code]codeEntry{}

// codeProperty is a Fact or an exception.
type codeProperty interface{ addTo(*codeEntry) }

func (f Fact) addTo(e *codeEntry)      { e.facts |= f }
func (x exception) addTo(e *codeEntry) { e.exceptions = append(e.exceptions, x) }

// define adds a code, with its usual assessment, its facts, and the conditions that give it another assessment.
func define(code Code, usual Assessment, properties ...codeProperty) Code {
	e := codeEntry{usualAssessment: usual}
	for _, p := range properties {
		p.addTo(&e)
	}
	catalogue[code] = e
	return code
}

// when makes an exception, for define.
func when(condition Condition, assessment Assessment) exception {
	return exception{condition, assessment}
}

// Codes lists the whole catalogue, in alphabetical order.
func Codes() []Code { return slices.Sorted(maps.Keys(catalogue)) }
