package sidefile

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"kseg/internal/kafka"
)

// NumberError is a checkpoint of the right shape with a number that the broker refuses. The broker does not treat that
// as a storage error, so it takes no directory offline.
type NumberError struct{ MalformedError }

func (e *NumberError) Unwrap() error { return &e.MalformedError }

const byteOrderMark = "\ufeff"

// parseEntries reads a checkpoint as the broker does. shape names an entry's words, as in "EPOCH START_OFFSET". Stray
// white space and a byte order mark are an error to the broker, but the entries are still understood.
func parseEntries[E any](text, shape string, parse func(words []string) (E, bool)) (entries []E, understood bool, err error) {
	if entries, err = parseAsBroker(text, shape, parse); err == nil {
		return entries, true, nil
	}
	var tidy strings.Builder
	for _, line := range javaLines(strings.TrimPrefix(text, byteOrderMark)) {
		if line = strings.TrimSpace(line); line != "" {
			tidy.WriteString(line + "\n")
		}
	}
	entries, tidyErr := parseAsBroker(tidy.String(), shape, parse)
	return entries, tidyErr == nil, err
}

// parseAsBroker follows Kafka's CheckpointFile: a version, a count and that many entries.
func parseAsBroker[E any](text, shape string, parse func(words []string) (E, bool)) ([]E, error) {
	if !utf8.ValidString(text) {
		return nil, errNotText
	}
	lines := javaLines(text)
	if len(lines) == 0 {
		return nil, nil
	}
	if version, isNumber := javaInt(lines[0], 32); !isNumber || version != 0 {
		return nil, malformedLineError(lines, 0, "the version, 0")
	}
	if len(lines) == 1 {
		return nil, nil
	}
	count, isNumber := javaInt(lines[1], 32)
	if !isNumber {
		return nil, malformedLineError(lines, 1, "the number of entries")
	} else if count < 0 {
		return nil, &NumberError{MalformedError{"it counts fewer than 0 entries"}}
	}
	entries, columns := make([]E, 0, len(lines)-2), strings.Count(shape, " ")+1
	for i := 2; i < len(lines); i++ {
		words := javaWords(lines[i])
		if len(words) != columns {
			return nil, malformedLineError(lines, i, shape)
		}
		entry, numbers := parse(words)
		if !numbers {
			return nil, &NumberError{*malformedLineError(lines, i, shape)}
		}
		entries = append(entries, entry)
	}
	if int64(len(entries)) != count {
		return nil, &MalformedError{fmt.Sprintf("it counts %d entries, but holds %d", count, len(entries))}
	}
	return entries, nil
}

func malformedLineError(lines []string, i int, expected string) *MalformedError {
	switch line := lines[i]; {
	case strings.HasPrefix(line, byteOrderMark):
		return &MalformedError{"it starts with a byte order mark"}
	case strings.TrimSpace(line) == "":
		return &MalformedError{fmt.Sprintf("line %d is blank", i+1)}
	case strings.TrimSpace(line) != line:
		return &MalformedError{fmt.Sprintf("line %d has a stray space, or is not %s", i+1, expected)}
	}
	return &MalformedError{fmt.Sprintf("line %d is not %s", i+1, expected)}
}

// parseLenient gives the entries that can still be read of a checkpoint: the lines that end in a
// newline and have columns words, the last two of them numbers. complete says that the
// file's own count agrees with them.
func parseLenient(text string, columns int, entry func(words []string, number int32, offset int64)) (complete bool) {
	// Zeros after the last line are not part of that line.
	clean := strings.NewReplacer(byteOrderMark, "", "\r\n", "\n", "\r", "\n").Replace(strings.TrimRight(text, "\x00"))
	count, singles, found := -1, 0, 0
	for line := range strings.Lines(clean) {
		words := strings.Fields(line)
		if len(words) == 1 {
			if singles++; singles == 2 {
				if n, err := strconv.Atoi(words[0]); err == nil {
					count = n
				}
			}
		}
		if len(words) != columns || !strings.HasSuffix(line, "\n") {
			continue
		}
		number, err1 := strconv.ParseUint(words[columns-2], 10, 31)
		offset, err2 := strconv.ParseUint(words[columns-1], 10, 63)
		if err1 == nil && err2 == nil && (columns == 2 || kafka.LegalTopic(words[0])) {
			found++
			entry(words, int32(number), int64(offset))
		}
	}
	return found == count
}
