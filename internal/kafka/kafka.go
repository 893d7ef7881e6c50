// Package kafka has the identifiers that all of Kafka's files share.
package kafka

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

// TopicPartition names a partition.
type TopicPartition struct {
	Topic  string `json:"topic"`
	Number int32  `json:"number"`
}

// String is the name of the partition's directory.
func (p TopicPartition) String() string { return p.Topic + "-" + strconv.Itoa(int(p.Number)) }

// Compare orders partitions by topic, then by number.
func (p TopicPartition) Compare(other TopicPartition) int {
	return cmp.Or(strings.Compare(p.Topic, other.Topic), cmp.Compare(p.Number, other.Number))
}

// SchemasTopic is the schema registry's log, unless it is configured otherwise.
const SchemasTopic = "_schemas"

// LegalTopic reports whether Kafka allows a topic this name.
func LegalTopic(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-") == ""
}

// UUID is the id of a topic, a log directory or an ACL.
type UUID [16]byte

// MetadataTopicID is the topic id of every cluster's metadata log.
const MetadataTopicID = "AAAAAAAAAAAAAAAAAAAAAQ"

// ParseUUID follows Uuid.fromString.
func ParseUUID(text string) (UUID, bool) {
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimSuffix(text, "=="))
	if err != nil || len(raw) != len(UUID{}) {
		return UUID{}, false
	}
	return UUID(raw), true
}

func (id UUID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// Reserved follows DirectoryId.reserved: such an id means "migrating", "unassigned" or "lost".
func (id UUID) Reserved() bool { return [15]byte(id[:]) == [15]byte{} && id[15] < 100 }

// SnapshotName is the name of a KRaft snapshot's file.
func SnapshotName(endOffset int64, epoch int32) string {
	return fmt.Sprintf("%020d-%010d.checkpoint", endOffset, epoch)
}

// ParseSnapshotName reads the OFFSET-EPOCH that a KRaft snapshot's name begins with. It follows Snapshots.parse.
func ParseSnapshotName(name string) (endOffset int64, epoch int32, ok bool) {
	const offsetWidth, epochWidth = 20, 10
	if len(name) < offsetWidth+1+epochWidth {
		return 0, 0, false
	}
	endOffset, offsetErr := strconv.ParseInt(name[:offsetWidth], 10, 64)
	number, epochErr := strconv.ParseInt(name[offsetWidth+1:][:epochWidth], 10, 32)
	return endOffset, int32(number), offsetErr == nil && epochErr == nil
}
