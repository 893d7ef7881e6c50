package sidefile

import (
	"fmt"
	"slices"

	"kseg/internal/epoch"
)

// ParseEpochs follows LeaderEpochCheckpointFile.
func ParseEpochs(text string) (epoch.History, error) {
	entries, _, err := parseEntries(text, "EPOCH START_OFFSET", func(words []string) (epoch.Entry, bool) {
		number, isNumber := javaInt(words[0], 32)
		start, isOffset := javaInt(words[1], 64)
		return epoch.Entry{Epoch: int32(number), Start: start}, isNumber && isOffset
	})
	if err == nil && slices.ContainsFunc(entries, func(e epoch.Entry) bool { return e.Epoch < 0 || e.Start < 0 }) {
		return nil, &MalformedError{"it has a negative epoch or offset"}
	}
	return entries, err
}

// EncodeEpochs makes the text of leader-epoch-checkpoint.
func EncodeEpochs(entries epoch.History) []byte {
	text := fmt.Appendf(nil, "0\n%d\n", len(entries))
	for _, entry := range entries {
		text = fmt.Appendf(text, "%d %d\n", entry.Epoch, entry.Start)
	}
	return text
}

// ParseEpochsLenient gives the entries that can be read and are in order. complete says that the file had no others.
func ParseEpochsLenient(text string) (history epoch.History, complete bool) {
	// A last line with no line end counts only in a file that is otherwise valid.
	all, _ := ParseEpochs(text)
	if complete = all != nil; !complete {
		complete = parseLenient(text, 2, func(_ []string, number int32, start int64) {
			all = append(all, epoch.Entry{Epoch: number, Start: start})
		})
	}
	history = history.Append(all...)
	return history, complete && len(history) == len(all)
}
