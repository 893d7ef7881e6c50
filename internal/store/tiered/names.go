// Package tiered reads what tiered storage leaves in a bucket: the objects of
// Aiven's plug-in, of Kafka's test plug-in and of Pinterest's uploader.
//
// GroupObjects sorts a directory's objects into remote segments. A Store shows each
// remote segment as the files that the broker had, and a Plan picks the remote segments that
// give each offset once.
package tiered

import (
	"strconv"
	"strings"

	"kseg/format"
	"kseg/internal/kafka"
	"kseg/internal/store"
)

// Part is one of the files of a remote segment.
type Part uint8

// The parts. Aiven's plug-in stores OffsetIndex and all after it in one Indexes object.
const (
	Log Part = iota
	Manifest
	Indexes
	OffsetIndex
	TimeIndex
	Snapshot
	Epochs
	TxnIndex
	partCount
)

var partSuffixes = [partCount]string{".log", ".rsm-manifest", ".indexes", ".index", ".timeindex", ".snapshot", ".leader_epoch_checkpoint", ".txnindex"}

// Suffix ends the name of the part's object.
func (p Part) Suffix() string { return partSuffixes[p] }

const (
	// WatermarkName is the object in which Pinterest's uploader notes how far it has come.
	WatermarkName = "offset.wm"

	// An object's name has a base offset of offsetDigits, and a segment id or a topic id has idLength characters.
	offsetDigits = 20
	idLength     = 22
)

// ObjectName is OFFSET-SEGMENTID.PART, or Pinterest's OFFSET.PART, split into its parts.
type ObjectName struct {
	Base int64
	ID   string
	Part Part
}

// ParseObjectName parses the last element of an object's key.
func ParseObjectName(name string) (ObjectName, bool) {
	if len(name) <= offsetDigits {
		return ObjectName{}, false
	}
	base, err := strconv.ParseUint(name[:offsetDigits], 10, 63)
	parsed, rest := ObjectName{Base: int64(base)}, name[offsetDigits:]
	if len(rest) > 1+idLength && rest[0] == '-' && isID(rest[1:1+idLength]) {
		parsed.ID, rest = rest[1:1+idLength], rest[1+idLength:]
	}
	for part, suffix := range partSuffixes {
		if rest == suffix && err == nil {
			parsed.Part = Part(part)
			return parsed, true
		}
	}
	return ObjectName{}, false
}

// LogKey is the path of a remote segment's log.
func LogKey(dir string, base int64, id string) string {
	return store.Join(dir, format.SegmentFileName(base, format.UnknownFile)+"-"+id+Log.Suffix())
}

func isID(text string) bool {
	_, valid := kafka.ParseUUID(text)
	return valid && len(text) == idLength
}

// HoldsRemoteSegments reports whether a directory with these files is a partition in a
// bucket. An object that someone has put among a broker's segments does not make it one.
func HoldsRemoteSegments(names []string) bool {
	withID, without := false, false
	for _, name := range names {
		if name == WatermarkName {
			return true
		}
		if without {
			continue
		}
		if object, ok := ParseObjectName(name); ok {
			withID, without = withID || object.ID != "", object.ID == "" && object.Part == Log
		}
	}
	return withID && !without
}

// Owner is the partition that a directory of remote segments belongs to.
type Owner struct {
	// Topic is empty, and Partition -1, if not known. From the name of one of
	// Aiven's directories, Topic begins with whatever the key prefix has after its last slash.
	Topic     string
	Partition int32
	// TopicID is empty in Pinterest's layout.
	TopicID string
}

// CutTopicID splits NAME-TOPICID. The id may hold dashes, so it is cut by length.
func CutTopicID(dirName string) (name, id string, ok bool) {
	cut := len(dirName) - idLength - 1
	if cut < 1 || dirName[cut] != '-' || !isID(dirName[cut+1:]) {
		return "", "", false
	}
	return dirName[:cut], dirName[cut+1:], true
}

// IsRandomID distinguishes 16 random bytes in base64 from 22 characters that a person chose.
func IsRandomID(id string) bool {
	return isID(id) && strings.ContainsAny(id[idLength-1:], "AQgw") && id != strings.ToLower(id)
}

// ParseOwner reads TOPIC-TOPICID/PARTITION, TOPIC-PARTITION-TOPICID or TOPIC-PARTITION.
func ParseOwner(parent, dirName string) (Owner, bool) {
	if number, err := strconv.ParseUint(dirName, 10, 31); err == nil {
		if topic, id, ok := CutTopicID(parent); ok {
			return Owner{topic, int32(number), id}, true
		}
	}
	plain, endsInNumber := format.ParseDirName(dirName)
	if rest, id, ok := CutTopicID(dirName); ok {
		if name, named := format.ParseDirName(rest); named && (IsRandomID(id) || !endsInNumber) {
			return Owner{name.Topic, name.Partition, id}, true
		}
	}
	return Owner{Topic: plain.Topic, Partition: plain.Partition}, endsInNumber
}
