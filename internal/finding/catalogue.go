package finding

import (
	"maps"
	"slices"
)

// Code is a finding's stable name. Each has a section in docs/findings.md.
type Code string

// Faults in a log's bytes.
const (
	BadCRC          Code = "bad-crc"
	BadInnerCRC     Code = "bad-inner-crc"
	BadRecords      Code = "bad-records"
	BadMaxTimestamp Code = "bad-max-timestamp"
	MagicMismatch   Code = "magic-mismatch"
	DamagedBytes    Code = "damaged-bytes"
	TornTail        Code = "torn-tail"
	ZeroPadding     Code = "zero-padding"
	Unreadable      Code = "unreadable"
	OverLimit       Code = "over-limit"
)

// Faults in offsets, epochs and times.
const (
	OffsetOrder     Code = "offset-order"
	OffsetBelowName Code = "offset-below-name"
	SegmentOverlap  Code = "segment-overlap"
	OffsetOverflow  Code = "offset-overflow"
	SegmentTooLarge Code = "segment-too-large"
	OffsetGap       Code = "offset-gap"
	LogCutShort     Code = "log-cut-short"
	LogMissing      Code = "log-missing"
	LeaderEpoch     Code = "leader-epoch"
	FutureTimestamp Code = "future-timestamp"
)

// Faults in the files beside a log.
const (
	IndexMissing            Code = "index-missing"
	IndexMismatch           Code = "index-mismatch"
	IndexRagged             Code = "index-ragged"
	TimeIndexMismatch       Code = "timeindex-mismatch"
	TimeIndexShort          Code = "timeindex-short"
	TxnIndexMismatch        Code = "txnindex-mismatch"
	AbortNotIndexed         Code = "abort-not-indexed"
	SnapshotCorrupt         Code = "snapshot-corrupt"
	SnapshotBeyondEnd       Code = "snapshot-beyond-end"
	EpochCheckpointMismatch Code = "epoch-checkpoint-mismatch"
	CheckpointMalformed     Code = "checkpoint-malformed"
	CheckpointAhead         Code = "checkpoint-ahead"
	KRaftSnapshotIncomplete Code = "kraft-snapshot-incomplete"
)

// The state of a directory.
const (
	OpenTransaction Code = "open-transaction"
	Leftover        Code = "leftover"
	SwapPending     Code = "swap-pending"
	Stranger        Code = "stranger"
	FileChanged     Code = "file-changed"
)

// What txn, diff and salvage add.
const (
	SequenceDuplicate Code = "sequence-duplicate"
	SequenceGap       Code = "sequence-gap"
	TopicIDMismatch   Code = "topic-id-mismatch"
	MarkerLost        Code = "marker-lost"
	EndOffsetLowered  Code = "end-offset-lowered"
	MetadataHole      Code = "metadata-hole"
)

type entry struct {
	severity Severity
	advice   Advice
}

var catalogue = map[Code]entry{
	BadCRC:          {Error, RestoreOrSalvage},
	BadInnerCRC:     {Error, RestoreOrSalvage},
	BadRecords:      {Error, RestoreOrSalvage},
	BadMaxTimestamp: {Error, adviceMaxTimestamp},
	MagicMismatch:   {Warning, adviceMagicMismatch},
	DamagedBytes:    {Error, RestoreOrSalvage},
	TornTail:        {Error, adviceTornTail},
	ZeroPadding:     {Note, NothingToDo},
	Unreadable:      {Error, adviceUnreadable},
	OverLimit:       {Error, adviceOverLimit},

	OffsetOrder:     {Error, RestoreOrSalvage},
	OffsetBelowName: {Error, adviceSegmentName},
	SegmentOverlap:  {Error, adviceSegmentName},
	OffsetOverflow:  {Error, adviceSplit},
	SegmentTooLarge: {Error, adviceSplit},
	OffsetGap:       {Warning, adviceMissingData},
	LogCutShort:     {Error, adviceMissingData},
	LogMissing:      {Error, adviceMissingData},
	LeaderEpoch:     {Error, RestoreOrSalvage},
	FutureTimestamp: {Warning, adviceFutureTimestamp},

	IndexMissing:            {Note, adviceIndexMissing},
	IndexMismatch:           {Error, RebuildIndexes},
	IndexRagged:             {Error, RebuildIndexes},
	TimeIndexMismatch:       {Error, RebuildIndexes},
	TimeIndexShort:          {Error, RebuildIndexes},
	TxnIndexMismatch:        {Error, RebuildIndexes},
	AbortNotIndexed:         {Error, RebuildIndexes},
	SnapshotCorrupt:         {Error, adviceSnapshot},
	SnapshotBeyondEnd:       {Error, adviceMissingData},
	EpochCheckpointMismatch: {Error, adviceEpochCheckpoint},
	CheckpointMalformed:     {Error, adviceCheckpoint},
	CheckpointAhead:         {Note, adviceCheckpointAhead},
	KRaftSnapshotIncomplete: {Error, RestoreKRaftSnapshot},

	OpenTransaction: {Note, adviceOpenTransaction},
	Leftover:        {Note, NothingToDo},
	SwapPending:     {Note, adviceSwap},
	Stranger:        {Warning, adviceStranger},
	FileChanged:     {Warning, adviceFileChanged},

	SequenceDuplicate: {Warning, adviceSequence},
	SequenceGap:       {Warning, adviceSequence},
	TopicIDMismatch:   {Warning, adviceTopicID},
	MarkerLost:        {Warning, adviceMarkerLost},
	EndOffsetLowered:  {Warning, adviceEndOffset},
	MetadataHole:      {Warning, adviceMetadataHole},
}

// Codes lists the whole catalogue, in alphabetical order.
func Codes() []Code { return slices.Sorted(maps.Keys(catalogue)) }
