package sidefile

import (
	"unicode/utf8"

	"kseg/internal/kafka"
)

// ParseTopicID follows PartitionMetadataReadBuffer, which looks at neither the
// names before the colons nor what follows the second line.
func ParseTopicID(text string) (string, error) {
	const javaBuffer = 8192
	if !utf8.ValidString(text[:min(len(text), javaBuffer)]) {
		return "", errNotText
	}
	if lines := javaLines(text); len(lines) >= 2 {
		version, isNumber := javaInt(afterColon(lines[0]), 32)
		if id, _ := kafka.ParseUUID(afterColon(lines[1])); isNumber && version >= 0 && id != (kafka.UUID{}) {
			return id.String(), nil
		}
	}
	return "", &MalformedError{`it is not the two lines "version: 0" and "topic_id: ID"`}
}

// EncodeTopicID makes partition.metadata, which has no line end after the id.
func EncodeTopicID(id string) []byte { return []byte("version: 0\ntopic_id: " + id) }
