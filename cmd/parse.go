package cmd

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

var (
	errNotCount      = errors.New("is not a whole number from 0 up, such as 1186 or 1,186")
	errNotPositive   = errors.New("is not a whole number from 1 up, such as 2")
	errNotProducerID = errors.New("is not a producer id, such as 16, or -1 for none")
	errNotSize       = errors.New("is not a size, such as 1048576, 512KiB or 10GiB")
	errNotDuration   = errors.New("is not a duration, such as 604800000 (milliseconds), 15m, 168h or 7d")
	errNotTime       = errors.New(`is not a time, such as 2026-09-21, "2026-09-21 14:30", 2026-09-21T14:30:00+02:00, 1790001000000 or -1h`)
)

// parseCount reads digits, which may be grouped. Commas must set off thousands:
// "1,5" could mean something else.
func parseCount(text string) (int64, error) {
	for _, separator := range []string{",", "_"} {
		groups := strings.Split(text, separator)
		for i, group := range groups {
			misgrouped := separator == "," && len(groups) > 1 && (len(group) > 3 || i > 0 && len(group) < 3)
			if group == "" || misgrouped {
				return 0, errNotCount
			}
		}
		text = strings.Join(groups, "")
	}
	value, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, errNotCount
	}
	return int64(value), nil
}

func parsePositive(text string) (int64, error) {
	if value, err := parseCount(text); err == nil && value > 0 {
		return value, nil
	}
	return 0, errNotPositive
}

// orMinusOne makes a parser that also takes -1, Kafka's word for "none" and "no limit".
func orMinusOne(parse func(string) (int64, error)) func(string) (int64, error) {
	return func(text string) (int64, error) {
		if text == "-1" {
			return -1, nil
		}
		return parse(text)
	}
}

func parseProducerID(text string) (int64, error) {
	if value, err := orMinusOne(parseCount)(text); err == nil {
		return value, nil
	}
	return 0, errNotProducerID
}

// parseScaled reads a number, whole or not, and multiplies it by unit. It reports whether that succeeded.
func parseScaled(text string, unit int64) (int64, bool) {
	if whole, err := parseCount(text); err == nil {
		return whole * unit, whole <= math.MaxInt64/unit
	}
	value, err := strconv.ParseFloat(text, 64)
	value *= float64(unit)
	return int64(value), err == nil && unit > 1 && strings.Trim(text, "0123456789") == "." && value < math.MaxInt64
}

func cutNumber(text string) (number, rest string) {
	rest = strings.TrimLeft(text, "0123456789.,_")
	return text[:len(text)-len(rest)], rest
}

func parseSize(text string) (int64, error) {
	number, unit := cutNumber(text)
	unit = strings.ToLower(strings.TrimSpace(unit))
	scale, known := int64(1), unit == "" || unit == "b"
	binary, decimal := int64(1), int64(1)
	for _, prefix := range []string{"k", "m", "g", "t"} {
		binary, decimal = binary*1024, decimal*1000
		switch unit {
		case prefix, prefix + "i", prefix + "ib":
			scale, known = binary, true
		case prefix + "b":
			scale, known = decimal, true
		}
	}
	if value, ok := parseScaled(number, scale); ok && known {
		return value, nil
	}
	return 0, errNotSize
}

func parsePositiveSize(text string) (int64, error) {
	if value, err := parseSize(text); err == nil && value > 0 {
		return value, nil
	}
	return 0, errNotSize
}

// parseDuration gives milliseconds. Go's own parser has no days, and ends at 292 years.
func parseDuration(text string) (int64, error) {
	if ms, err := parseCount(text); err == nil {
		return ms, nil
	}
	units := map[string]int64{"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
	total := int64(0)
	for first := true; first || text != ""; first = false {
		number, rest := cutNumber(text)
		text = strings.TrimLeft(rest, "mshdw")
		unit := units[rest[:len(rest)-len(text)]]
		if unit == 0 {
			return 0, errNotDuration
		}
		ms, ok := parseScaled(number, unit)
		if total += ms; !ok || total < 0 {
			return 0, errNotDuration
		}
	}
	return total, nil
}

// parseAgo reads a time such as -1h, as milliseconds before now. It needs a unit, since to Kafka -1 is "latest".
func parseAgo(text string) (int64, bool) {
	duration, relative := strings.CutPrefix(text, "-")
	ms, err := parseDuration(duration)
	_, unit := cutNumber(duration)
	return ms, relative && err == nil && unit != ""
}

// parseTime gives epoch milliseconds. A time with no zone is in UTC, and one such as -1h counts back from the current
// time.
func parseTime(text string) (int64, error) {
	if ago, relative := parseAgo(text); relative {
		return time.Now().UnixMilli() - ago, nil
	}
	if ms, err := parseCount(text); err == nil {
		return ms, nil
	}
	text = strings.Replace(strings.TrimSuffix(strings.ToUpper(text), " UTC"), "T", " ", 1)
	for _, clock := range []string{"", " 15:04", " 15:04:05"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
			if parsed, err := time.Parse(time.DateOnly+clock+zone, text); err == nil && (clock != "" || zone == "") {
				return parsed.UnixMilli(), nil
			}
		}
	}
	return 0, errNotTime
}
