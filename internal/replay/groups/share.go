package groups

import (
	"context"
	"math"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/kafka"
	"kseg/internal/walk"
)

// shareKey names one partition that one share group reads.
type shareKey struct {
	group     string
	topicID   kafka.UUID
	partition int32
}

// shareReplay is one pass over one replica of a partition of __share_group_state.
type shareReplay struct {
	pendingFindings
	request      *Request
	decoder      schema.Decoder
	startOffsets map[shareKey]*Commit
	changes      []shareChange
	// replayedLog is the replica that is read, with the offsets and times that the replay covers.
	replayedLog Source
	// logTrimmed says that the log starts above offset 0.
	logTrimmed bool
	// hasEarlierRecord holds the keys for which a record has been read: those of startOffsets, and those that first
	// appear after the time asked for.
	hasEarlierRecord map[shareKey]bool
}

// shareChange is a Change whose topic is still known only by its id.
type shareChange struct {
	Change
	topicID kafka.UUID
}

func replayShares(ctx context.Context, options walk.Options, request *Request, choice cluster.Replica) (*shareReplay, error) {
	start := choice.Partition.LogStart()
	r := &shareReplay{
		request: request, startOffsets: map[shareKey]*Commit{}, logTrimmed: start > 0, hasEarlierRecord: map[shareKey]bool{},
		replayedLog: Source{Replica: choice, Offset: -1, Timestamp: -1, EarliestStateTime: -1, AllRecordsSince: -1},
	}
	_, err := walk.Replay(ctx, options, choice.Partition, walk.Bounds{From: start, To: math.MaxInt64}, r, r.apply)
	return r, err
}

func (r *shareReplay) noteChange(event Event, key shareKey, record *walk.Record, from, to int64) {
	if r.request.History {
		r.changes = append(r.changes, shareChange{Change{
			Event: event, Group: key.group, Offset: record.Offset, Timestamp: record.Timestamp, Source: &r.replayedLog,
			From: from, To: to, SinceLastRebalance: -1, Partition: kafka.TopicPartition{Number: key.partition},
		}, key.topicID})
	}
}

// apply follows ShareCoordinatorShard.replay.
func (r *shareReplay) apply(record *walk.Record) error {
	if record.Batch.Control() {
		return nil
	}
	decoded, err := r.decoder.Decode(schema.ShareGroups, record.Key, record.Value)
	if err != nil {
		r.noteSkippedRecord(record.Segment, record.Offset, err)
		return nil
	}
	fields, value := &decoded.Key.Data, &decoded.Value.Data
	key := shareKey{textField(fields, "groupId"), kafka.UUID(fields.Field("topicId").Bytes), intField(fields, "partition", -1)}
	commit := r.startOffsets[key]
	// The coordinator trims its log below the oldest snapshot that it needs.
	if r.logTrimmed && !r.hasEarlierRecord[key] && intField(value, "snapshotEpoch", 0) > 0 && r.request.wants(key.group) {
		r.replayedLog.EarliestStateTime, r.replayedLog.AllRecordsSince = record.Timestamp, record.Timestamp
	}
	r.hasEarlierRecord[key] = true
	if r.request.At != nil && record.Timestamp > *r.request.At {
		return nil
	}
	if r.replayedLog.Offset, r.replayedLog.Timestamp = record.Offset, record.Timestamp; record.Value == nil {
		if commit != nil {
			r.noteChange(CommitRemoved, key, record, commit.Offset, -1)
		}
		delete(r.startOffsets, key)
		delete(r.hasEarlierRecord, key)
		return nil
	}
	if commit == nil {
		commit = &Commit{Offset: -1, topicID: key.topicID, TopicPartition: kafka.TopicPartition{Number: key.partition}}
		r.startOffsets[key] = commit
	}
	// An update gives -1 for a start that has not moved.
	if start := value.Field("startOffset").Int; start >= 0 || decoded.Key.Type == "ShareSnapshotKey" {
		if start >= 0 && start < commit.Offset {
			r.noteChange(CommitBackwards, key, record, commit.Offset, start)
		}
		commit.Offset = start
	}
	commit.Timestamp, commit.deliveryCompleteCount = record.Timestamp, int64(intField(value, "deliveryCompleteCount", -1))
	return nil
}
