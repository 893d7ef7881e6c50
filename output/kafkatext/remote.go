package kafkatext

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/display"
)

// remoteLogTexts has, for each type of remote-log record, the Java class through whose toString Kafka prints it, and
// then the fields that this shows. One with another label in Java is written label=field.
var remoteLogTexts = map[string]string{
	"RemoteLogSegmentMetadataRecord": "RemoteLogSegmentMetadata remoteLogSegmentId startOffset endOffset brokerId maxTimestampMs " +
		"eventTimestampMs segmentLeaderEpochs segmentSizeInBytes customMetadata state=remoteLogSegmentState txnIdxEmpty=txnIndexEmpty",
	"RemoteLogSegmentMetadataUpdateRecord": "RemoteLogSegmentMetadataUpdate remoteLogSegmentId customMetadata " +
		"state=remoteLogSegmentState eventTimestampMs brokerId",
	"RemotePartitionDeleteMetadataRecord": "RemotePartitionDeleteMetadata topicPartition=topicIdPartition " +
		"state=remotePartitionDeleteState eventTimestampMs brokerId",
	"RemoteLogSegmentMetadataSnapshotRecord": "RemoteLogSegmentMetadataSnapshot segmentId startOffset endOffset maxTimestampMs " +
		"segmentLeaderEpochs segmentSizeInBytes customMetadata state=remoteLogSegmentState txnIdxEmpty=txnIndexEmpty",
}

func appendRemoteLogRecord(dst []byte, m *schema.Message) []byte {
	class, fields, known := strings.Cut(remoteLogTexts[m.Type], " ")
	if !known {
		return display.AppendMessageJSON(dst, m, true)
	}
	dst = append(dst, class...)
	separator := "{"
	for field := range strings.FieldsSeq(fields) {
		javaName, name, renamed := strings.Cut(field, "=")
		if !renamed {
			name = javaName
		}
		dst = appendRemoteLogField(append(append(append(dst, separator...), javaName...), '='), name, m.Data.Field(name))
		separator = ", "
	}
	return append(dst, '}')
}

func appendRemoteLogField(dst []byte, name string, v *schema.Value) []byte {
	switch name {
	case "remoteLogSegmentId":
		dst = appendRemoteLogField(append(dst, "RemoteLogSegmentId{topicIdPartition="...), "topicIdPartition", v.Field("topicIdPartition"))
		return append(display.AppendScalar(append(dst, ", id="...), v.Field("id")), '}')
	case "topicIdPartition":
		dst = display.AppendScalar(append(display.AppendScalar(dst, v.Field("id")), ':'), v.Field("name"))
		return display.AppendScalar(append(dst, '-'), v.Field("partition"))
	case "customMetadata":
		if v.Kind == schema.Null {
			return append(dst, "Optional.empty"...)
		}
		return fmt.Appendf(dst, "Optional[CustomMetadata{%d bytes}]", len(v.Bytes))
	case "txnIndexEmpty":
		return appendBool(dst, "", v.Int != 0)
	case "segmentLeaderEpochs":
		starts := map[int64]int64{}
		for i := range v.Items {
			starts[v.Items[i].Field("leaderEpoch").Int] = v.Items[i].Field("offset").Int
		}
		var entries []string
		for _, epoch := range slices.Sorted(maps.Keys(starts)) {
			entries = append(entries, fmt.Sprintf("%d=%d", epoch, starts[epoch]))
		}
		return append(dst, "{"+strings.Join(entries, ", ")+"}"...)
	}
	if strings.HasSuffix(name, "State") && v.Label() == "" {
		return append(dst, "null"...)
	}
	return display.AppendValueText(dst, v)
}
