package rebuild

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"kseg/internal/logdir"
)

// glean gives the entries that can still be read of a checkpoint: the whole lines
// of so many words, of which the last two are numbers. complete says that the
// file's own count bears them out.
func glean(text []byte, columns int, entry func(words []string, number int32, offset int64)) (complete bool) {
	// Zeros behind the last line are no part of it.
	clean := strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(strings.TrimRight(string(text), "\x00"))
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
		if err1 == nil && err2 == nil && (columns == 2 || LegalTopic(words[0])) {
			found++
			entry(words, int32(number), int64(offset))
		}
	}
	return found == count
}

// LegalTopic reports whether Kafka allows a topic that name.
func LegalTopic(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-") == ""
}

// GleanOffsets gives what can still be read of a log directory's checkpoint.
func GleanOffsets(text []byte) (offsets map[logdir.TopicPartition]int64, complete bool) {
	offsets = map[logdir.TopicPartition]int64{}
	return offsets, glean(text, 3, func(words []string, number int32, offset int64) {
		offsets[logdir.TopicPartition{Topic: words[0], Number: number}] = offset
	})
}

// EncodeOffsets makes the text of a log directory's checkpoint.
func EncodeOffsets(offsets map[logdir.TopicPartition]int64) []byte {
	text := fmt.Appendf(nil, "0\n%d\n", len(offsets))
	for _, p := range slices.SortedFunc(maps.Keys(offsets), func(a, b logdir.TopicPartition) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
	}) {
		text = fmt.Appendf(text, "%s %d %d\n", p.Topic, p.Number, offsets[p])
	}
	return text
}

// EncodeTopicID makes the text of partition.metadata, which has no line end after the id.
func EncodeTopicID(id string) []byte { return []byte("version: 0\ntopic_id: " + id) }

const (
	// TopicIDName is the file that holds a partition's topic id.
	TopicIDName = "partition.metadata"
	// MetadataTopicID is the id that every cluster's metadata log has.
	MetadataTopicID = "AAAAAAAAAAAAAAAAAAAAAQ"
)
