package logdir

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"kseg/internal/store"
)

// MalformedError means that the broker could not read a text file.
type MalformedError struct{ reason string }

func (e *MalformedError) Error() string { return e.reason }

// IsMalformed tells a file that the broker would refuse from one that kseg could not read.
func IsMalformed(err error) bool {
	_, malformed := errors.AsType[*MalformedError](err)
	return malformed
}

// Refusal is the message of a finding about a file that the broker would refuse.
func Refusal(err error) string { return "The broker cannot read the file: " + Cause(err).Error() + "." }

// NumberError is a checkpoint of the right shape with a number that the broker
// refuses. That is no storage error to it, so it takes no directory offline.
type NumberError struct{ MalformedError }

func (e *NumberError) Unwrap() error { return &e.MalformedError }

var errNotText = &MalformedError{"it is not UTF-8 text"}

// TopicPartition names a partition.
type TopicPartition struct {
	Topic  string
	Number int32
}

// OffsetFile is one of a log directory's checkpoints.
type OffsetFile struct {
	Path string
	// Offsets is nil if the entries cannot be made out. A file that an editor has
	// given a byte order mark or blank lines has both Offsets and an Err.
	Offsets map[TopicPartition]int64
	Err     error
}

func (f *Files) readOffsetFile(path string) *OffsetFile {
	file := &OffsetFile{Path: path}
	text, err := f.ReadFile(path)
	if err == nil {
		file.Offsets, file.Err = parseOffsets(string(text))
	} else if !errors.Is(err, fs.ErrNotExist) {
		file.Err = err
	}
	return file
}

// parseOffsets reads the text of a log directory's checkpoint.
func parseOffsets(text string) (map[TopicPartition]int64, error) {
	type entry struct {
		TopicPartition
		offset int64
	}
	entries, understood, err := parseEntries(text, "TOPIC PARTITION OFFSET", func(words []string) (entry, bool) {
		number, isNumber := javaInt(words[1], 32)
		offset, isOffset := javaInt(words[2], 64)
		return entry{TopicPartition{words[0], int32(number)}, offset}, isNumber && isOffset
	})
	if !understood {
		return nil, err
	}
	offsets := make(map[TopicPartition]int64, len(entries))
	for _, e := range entries {
		offsets[e.TopicPartition] = e.offset
	}
	return offsets, err
}

// EpochEntry says at which offset a leader epoch began.
type EpochEntry struct {
	Epoch int32
	Start int64
}

// ParseEpochs reads the text of leader-epoch-checkpoint.
func ParseEpochs(text string) ([]EpochEntry, error) {
	entries, _, err := parseEntries(text, "EPOCH START_OFFSET", func(words []string) (EpochEntry, bool) {
		epoch, isEpoch := javaInt(words[0], 32)
		start, isOffset := javaInt(words[1], 64)
		return EpochEntry{int32(epoch), start}, isEpoch && isOffset
	})
	if err == nil && slices.ContainsFunc(entries, func(e EpochEntry) bool { return e.Epoch < 0 || e.Start < 0 }) {
		return nil, &MalformedError{"it has a negative epoch or offset"}
	}
	return entries, err
}

// EncodeEpochs makes the text of leader-epoch-checkpoint.
func EncodeEpochs(entries []EpochEntry) []byte {
	text := fmt.Appendf(nil, "0\n%d\n", len(entries))
	for _, entry := range entries {
		text = fmt.Appendf(text, "%d %d\n", entry.Epoch, entry.Start)
	}
	return text
}

const byteOrderMark = "\ufeff"

// parseEntries reads a checkpoint as the broker does. What only an editor has
// spoilt is understood all the same, but is still an error.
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
		return nil, malformedLine(lines, 0, "the version, 0")
	}
	if len(lines) == 1 {
		return nil, nil
	}
	count, isNumber := javaInt(lines[1], 32)
	if !isNumber {
		return nil, malformedLine(lines, 1, "the number of entries")
	} else if count < 0 {
		return nil, &NumberError{MalformedError{"it counts fewer than 0 entries"}}
	}
	entries, columns := make([]E, 0, len(lines)-2), strings.Count(shape, " ")+1
	for i := 2; i < len(lines); i++ {
		words := javaWords(lines[i])
		if len(words) != columns {
			return nil, malformedLine(lines, i, shape)
		}
		entry, numbers := parse(words)
		if !numbers {
			return nil, &NumberError{*malformedLine(lines, i, shape)}
		}
		entries = append(entries, entry)
	}
	if int64(len(entries)) != count {
		return nil, &MalformedError{fmt.Sprintf("it counts %d entries, but holds %d", count, len(entries))}
	}
	return entries, nil
}

func malformedLine(lines []string, i int, expected string) *MalformedError {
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

// parseTopicID reads the text of partition.metadata. The broker looks at neither
// the names before the colons nor what follows the second line.
func parseTopicID(text string) (string, error) {
	const javaBuffer = 8192
	if !utf8.ValidString(text[:min(len(text), javaBuffer)]) {
		return "", errNotText
	}
	if lines := javaLines(text); len(lines) >= 2 {
		version, isNumber := javaInt(afterColon(lines[0]), 32)
		encoded := afterColon(lines[1])
		id, err := base64.RawURLEncoding.DecodeString(strings.TrimSuffix(encoded, "=="))
		if isNumber && version >= 0 && err == nil && len(id) == 16 && [16]byte(id) != [16]byte{} {
			return base64.RawURLEncoding.EncodeToString(id), nil
		}
	}
	return "", &MalformedError{`it is not the two lines "version: 0" and "topic_id: ID"`}
}

// TopicID is the id in the partition's partition.metadata, or empty if it has none.
func (p *Partition) TopicID() (string, error) {
	if p.Metadata == "" {
		return "", nil
	}
	text, err := p.Files.ReadFile(p.Metadata)
	if err != nil {
		return "", err
	}
	return parseTopicID(string(text))
}

// MetadataPath is where the partition's partition.metadata is, or would be.
func (p *Partition) MetadataPath() string { return store.Join(p.Dir, metadataName) }

// EpochCheckpointPath is where the partition's leader-epoch-checkpoint is, or would be.
func (p *Partition) EpochCheckpointPath() string { return store.Join(p.Dir, EpochCheckpointName) }
