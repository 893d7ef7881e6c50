package logdir

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// MalformedError means that the broker could not read a text file.
type MalformedError struct{ reason string }

func (e *MalformedError) Error() string { return e.reason }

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
	offsets := map[TopicPartition]int64{}
	understood, err := parseEntries(text, "TOPIC PARTITION OFFSET", func(words []string) bool {
		number, err1 := strconv.ParseInt(words[1], 10, 32)
		offset, err2 := strconv.ParseInt(words[2], 10, 64)
		offsets[TopicPartition{words[0], int32(number)}] = offset
		return err1 == nil && err2 == nil
	})
	if !understood {
		return nil, err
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
	var entries []EpochEntry
	understood, err := parseEntries(text, "EPOCH START_OFFSET", func(words []string) bool {
		epoch, err1 := strconv.ParseInt(words[0], 10, 32)
		start, err2 := strconv.ParseInt(words[1], 10, 64)
		entries = append(entries, EpochEntry{int32(epoch), start})
		return err1 == nil && err2 == nil
	})
	if !understood {
		return nil, err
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

// parseEntries reads a version, a count and that many entries of the given shape.
// What only an editor has spoilt is understood, but is still an error, because
// it is one to the broker.
func parseEntries(text, shape string, entry func(words []string) bool) (understood bool, err error) {
	text, marked := strings.CutPrefix(text, byteOrderMark)
	if marked {
		err = &MalformedError{"it starts with a byte order mark"}
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	count, seen, number, columns := 0, 0, 0, len(strings.Fields(shape))
	for line := range strings.Lines(text) {
		number++
		words := strings.Fields(line)
		var countErr error
		switch {
		case len(words) == 0:
			err = &MalformedError{fmt.Sprintf("line %d is blank", number)}
			continue
		case seen == 0 && (len(words) != 1 || words[0] != "0"):
			return false, &MalformedError{fmt.Sprintf("line %d is not the version, 0", number)}
		case seen == 1:
			if count, countErr = strconv.Atoi(words[0]); countErr != nil || len(words) != 1 {
				return false, &MalformedError{fmt.Sprintf("line %d is not the number of entries", number)}
			}
		case seen > 1 && (len(words) != columns || !entry(words)):
			return false, &MalformedError{fmt.Sprintf("line %d is not %s", number, shape)}
		}
		seen++
	}
	if entries := max(0, seen-2); entries != count {
		return false, &MalformedError{fmt.Sprintf("it counts %d entries, but holds %d", count, entries)}
	}
	return true, err
}

// parseTopicID reads the text of partition.metadata.
func parseTopicID(text string) (string, error) {
	const idLength = 22
	words := strings.Fields(strings.TrimPrefix(text, byteOrderMark))
	if len(words) < 4 || words[0] != "version:" || words[1] != "0" || words[2] != "topic_id:" || len(words[3]) != idLength {
		return "", &MalformedError{`it is not the two lines "version: 0" and "topic_id: ID"`}
	}
	return words[3], nil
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
