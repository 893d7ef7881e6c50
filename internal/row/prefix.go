package row

// Prefix is the start of a record's row, with its offset and its timestamp. In the next record's row, usually only the
// last three digits of these two numbers differ, so the rest is copied.
type Prefix struct {
	// text is empty if there is nothing to copy.
	text              []byte
	offset, timestamp Digits
}

// Digits is a number in a row's text. End is the index after its last digit.
type Digits struct {
	Value int64
	End   int
}

// Set keeps a copy of text, the start of a row.
func (p *Prefix) Set(text []byte, offset, timestamp Digits) {
	if p.Clear(); offset.Value >= 1000 && timestamp.Value >= 1000 {
		offset.Value, timestamp.Value = offset.Value-offset.Value%1000, timestamp.Value-timestamp.Value%1000
		p.text, p.offset, p.timestamp = append(p.text, text...), offset, timestamp
	}
}

// Clear forgets the text.
func (p *Prefix) Clear() { p.text = p.text[:0] }

// Append appends the start of another record's row. If more digits differ, it appends nothing and reports false.
func (p *Prefix) Append(dst []byte, offset, timestamp int64) ([]byte, bool) {
	offsetEnd, timestampEnd := uint64(offset-p.offset.Value), uint64(timestamp-p.timestamp.Value)
	if len(p.text) == 0 || offsetEnd >= 1000 || timestampEnd >= 1000 || offset|timestamp < 0 {
		return dst, false
	}
	start := len(dst)
	dst = append(dst, p.text...)
	replaceThreeDigits(dst, start+p.offset.End, threeDigits[offsetEnd])
	replaceThreeDigits(dst, start+p.timestamp.End, threeDigits[timestampEnd])
	return dst, true
}

func replaceThreeDigits(text []byte, end int, digits uint32) {
	place := (*[3]byte)(text[end-3 : end : end])
	place[0], place[1], place[2] = byte(digits), byte(digits>>8), byte(digits>>16)
}
