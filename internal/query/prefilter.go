package query

import "kseg/internal/match"

// prefilter searches a whole batch for bytes that each selected value has, which rules out most records without
// examining each.
type prefilter struct {
	// matcher is nil if the filters need no such bytes.
	matcher *match.Matcher
	// payload is the current batch's records, or nil if none can be ruled out.
	// No value that ends at or before noMatchUntil can match.
	payload      []byte
	noMatchUntil int
}

// begin finds the first place in a batch's records that could match.
func (p *prefilter) begin(payload []byte) {
	if p.payload, p.noMatchUntil = nil, p.matcher.Skip(payload); p.noMatchUntil >= 0 {
		p.payload = payload
	}
}

func (p *prefilter) rulesOutBatch() bool { return p.payload != nil && p.noMatchUntil == len(p.payload) }

// rulesOut reports whether the record just read cannot match. If it may, rulesOut moves noMatchUntil to the next
// possible match. left counts the payload's bytes after the record.
func (p *prefilter) rulesOut(left int) bool {
	end := len(p.payload) - left
	if end <= p.noMatchUntil {
		return true
	}
	if skip := p.matcher.Skip(p.payload[end:]); skip >= 0 {
		p.noMatchUntil = end + skip
	} else {
		p.payload = nil
	}
	return false
}
