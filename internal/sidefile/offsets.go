package sidefile

import (
	"fmt"
	"maps"
	"slices"

	"kseg/internal/kafka"
)

// Checkpoint is one of a log directory's files of offsets.
type Checkpoint int

// The checkpoints.
const (
	LogStartOffsets Checkpoint = iota
	CleanerOffsets
	RecoveryPoints
	HighWatermarks
)

// Checkpoints lists every Checkpoint.
var Checkpoints = [...]Checkpoint{LogStartOffsets, CleanerOffsets, RecoveryPoints, HighWatermarks}

// Name is the name of the checkpoint's file.
func (c Checkpoint) Name() string {
	return [...]string{"log-start", "cleaner", "recovery-point", "replication"}[c] + "-offset-checkpoint"
}

// Offsets are the entries of a Checkpoint.
type Offsets map[kafka.TopicPartition]int64

// ParseOffsets follows OffsetCheckpointFile. A file that an editor has given a byte
// order mark or blank lines has both offsets and an error.
func ParseOffsets(text string) (Offsets, error) {
	type entry struct {
		partition kafka.TopicPartition
		offset    int64
	}
	entries, understood, err := parseEntries(text, "TOPIC PARTITION OFFSET", func(words []string) (entry, bool) {
		number, isNumber := javaInt(words[1], 32)
		offset, isOffset := javaInt(words[2], 64)
		return entry{kafka.TopicPartition{Topic: words[0], Number: int32(number)}, offset}, isNumber && isOffset
	})
	if !understood {
		return nil, err
	}
	offsets := make(Offsets, len(entries))
	for _, e := range entries {
		offsets[e.partition] = e.offset
	}
	return offsets, err
}

// ParseOffsetsLenient gives the entries that can be read. complete says that the file had no others.
func ParseOffsetsLenient(text string) (offsets Offsets, complete bool) {
	offsets = Offsets{}
	return offsets, parseLenient(text, 3, func(words []string, number int32, offset int64) {
		offsets[kafka.TopicPartition{Topic: words[0], Number: number}] = offset
	})
}

// EncodeOffsets makes a Checkpoint.
func EncodeOffsets(offsets Offsets) []byte {
	text := fmt.Appendf(nil, "0\n%d\n", len(offsets))
	for _, p := range slices.SortedFunc(maps.Keys(offsets), kafka.TopicPartition.Compare) {
		text = fmt.Appendf(text, "%s %d %d\n", p.Topic, p.Number, offsets[p])
	}
	return text
}
