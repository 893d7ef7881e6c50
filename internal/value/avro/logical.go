package avro

import (
	"errors"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"kseg/internal/value/emit"
)

type logicalType uint8

const (
	noLogicalType logicalType = iota
	decimal
	date
	timeOfDay
	timestamp
	localTimestamp
)

const (
	secondsPerDay = 24 * 60 * 60
	// maxDecimal bounds a decimal's bytes and its scale, as printing one takes quadratic time.
	maxDecimal = 4096
)

var errLongDecimal = errors.New("a decimal exceeds the limit of 4096 bytes, or of 4096 places")

// setLogicalType reads logicalType. As the specification says, one that is unknown or does not fit the type is ignored.
func (t *Type) setLogicalType(schema definition) {
	name, _ := schema["logicalType"].(string)
	family, unit := name, ""
	if i := strings.LastIndexByte(name, '-'); i >= 0 {
		family, unit = name[:i], name[i+1:]
	}
	digits := 3 * (1 + slices.Index([]string{"millis", "micros", "nanos"}, unit))
	switch {
	case name == "decimal" && (t.kind == kindBytes || t.kind == kindFixed):
		precision, _ := countAttribute(schema["precision"])
		if scale, ok := countAttribute(schema["scale"]); (ok || schema["scale"] == nil) && precision >= max(scale, 1) {
			t.logical, t.digits = decimal, scale
		}
	case name == "date" && t.kind == kindInt:
		t.logical = date
	case name == "time-millis" && t.kind == kindInt, name == "time-micros" && t.kind == kindLong:
		t.logical, t.digits = timeOfDay, digits
	case family == "timestamp" && digits > 0 && t.kind == kindLong:
		t.logical, t.digits = timestamp, digits
	case family == "local-timestamp" && digits > 0 && t.kind == kindLong:
		t.logical, t.digits = localTimestamp, digits
	}
}

// writeTime writes a date or a time as a string, or as a number if it is out of range.
func (t *Type) writeTime(out *emit.Buffer, n int64) {
	perSecond := [...]int64{1, 1e3, 1e6, 1e9}[t.digits/3]
	seconds, fraction := n/perSecond, n%perSecond
	if fraction < 0 {
		seconds, fraction = seconds-1, fraction+perSecond
	}
	if t.logical == date {
		seconds *= secondsPerDay
	}
	if !emit.FitsRFC3339(seconds) || t.logical == timeOfDay && (seconds < 0 || seconds >= secondsPerDay) {
		out.Int(n)
		return
	}
	out.Byte('"')
	start := len(out.JSON)
	out.DateTime(seconds)
	switch dateEnd := start + len("2006-01-02"); t.logical {
	case date:
		out.JSON = append(out.JSON[:dateEnd], '"')
		return
	case timeOfDay:
		out.JSON = slices.Delete(out.JSON, start, dateEnd+len("T"))
	}
	out.Fraction(fraction, t.digits)
	if t.logical == timestamp {
		out.Byte('Z')
	}
	out.Byte('"')
}

// writeDecimal takes the unscaled number in two's complement, high byte first.
func writeDecimal(out *emit.Buffer, unscaled []byte, scale int) error {
	if len(unscaled) > maxDecimal || scale > maxDecimal {
		return errLongDecimal
	}
	out.Byte('"')
	start := len(out.JSON)
	out.JSON = appendTwosComplement(out.JSON, unscaled)
	if out.JSON[start] == '-' {
		start++
	}
	if missing := scale + 1 - (len(out.JSON) - start); missing > 0 {
		out.JSON = slices.Insert(out.JSON, start, []byte(strings.Repeat("0", missing))...)
	}
	if scale > 0 {
		out.JSON = slices.Insert(out.JSON, len(out.JSON)-scale, '.')
	}
	out.Byte('"')
	return nil
}

// appendTwosComplement appends in decimal the signed number in data, which has its high byte first.
func appendTwosComplement(dst, data []byte) []byte {
	var small int64
	if len(data) > 0 && data[0] >= 0x80 {
		small = -1
	}
	for _, b := range data {
		if small<<8>>8 != small {
			n := new(big.Int).SetBytes(data)
			if small < 0 {
				n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
			}
			return n.Append(dst, 10)
		}
		small = small<<8 | int64(b)
	}
	return strconv.AppendInt(dst, small, 10)
}
