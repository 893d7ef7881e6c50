package cmd

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// optionalInt is a flag that holds a number, a size, a time or a duration, or is not given.
type optionalInt struct {
	value int64
	isSet bool
	parse func(string) (int64, error)
}

func (o *optionalInt) define(command *cobra.Command, name, shorthand string, parse func(string) (int64, error), usage string) {
	o.parse = parse
	command.Flags().VarP(o, name, shorthand, usage)
	completeWith(command, name)
}

func (o *optionalInt) Set(text string) (err error) {
	o.value, err = o.parse(strings.TrimSpace(text))
	o.isSet = err == nil
	return err
}

func (o *optionalInt) String() string {
	if !o.isSet {
		return ""
	}
	return strconv.FormatInt(o.value, 10)
}

func (o *optionalInt) Type() string { return "value" }

func (o *optionalInt) or(fallback int64) int64 {
	if o.isSet {
		return o.value
	}
	return fallback
}

// orNow is the time of a --now flag, or else the current time.
func (o *optionalInt) orNow() int64 { return o.or(time.Now().UnixMilli()) }

// defineAsNow makes o the --now of a command that needs it only for its time flags.
func (o *optionalInt) defineAsNow(command *cobra.Command) {
	o.define(command, "now", "", parseTime, "count times such as -1h back from `TIME` (default the clock)")
	annotate(command, "now", groupAnnotation, commonGroup)
}

// timeFlag is a flag that holds a time. One such as -1h counts back from --now, which may come later on the line.
type timeFlag struct {
	optionalInt
	// agoMillis is how far a time such as -1h lies back, and relative says that the time is of that kind.
	agoMillis int64
	relative  bool
	now       *optionalInt
}

func (t *timeFlag) define(command *cobra.Command, name string, now *optionalInt, usage string) {
	t.now = now
	t.optionalInt.define(command, name, "", func(text string) (int64, error) {
		t.agoMillis, t.relative = parseAgo(text)
		return parseTime(text)
	}, usage)
}

// resolve counts a relative time back from --now, and returns the flag's value. All flags must have been parsed.
func (t *timeFlag) resolve() *optionalInt {
	if t.relative && t.now.isSet {
		t.value = t.now.value - t.agoMillis
	}
	return &t.optionalInt
}

// valueOrNil is the time, or nil.
func (t *timeFlag) valueOrNil() *int64 { return t.resolve().valueOrNil() }

// unitHint is the advice for a time flag that looks like seconds or a date without dashes.
func (o *optionalInt) unitHint(flagName string) string {
	switch {
	case flagName != "now" && !strings.HasSuffix(flagName, "time"):
	case 1e9 <= o.value && o.value < 4e9:
		return "for seconds, add 000"
	case 20_000_101 <= o.value && o.value <= 20_991_231:
		return "a date has dashes, as in 2026-09-21"
	}
	return ""
}

// wordFlag is a flag that takes one of a few words.
type wordFlag struct {
	value   *string
	allowed []string
}

// addChoiceFlag defines a flag whose default is the first word allowed.
func addChoiceFlag(command *cobra.Command, value *string, name, shorthand, usage string, allowed ...string) {
	*value = allowed[0]
	command.Flags().VarP(wordFlag{value, allowed}, name, shorthand, usage)
	completeWith(command, name, allowed...)
}

func (c wordFlag) Set(text string) error {
	if text = strings.ToLower(text); !slices.Contains(c.allowed, text) {
		return fmt.Errorf("is not one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = text
	return nil
}

func (c wordFlag) String() string { return *c.value }
func (c wordFlag) Type() string   { return "WORD" }

// requireOneOf checks a pair of flags of which one must be given.
func requireOneOf(first, second optionalInt, names, example string) error {
	if first.isSet == second.isSet {
		return fmt.Errorf("give one of %s, as in: %s", names, example)
	}
	return nil
}
