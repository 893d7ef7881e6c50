package finding

// Conditions that say which file is at fault, where several files share a code.
const (
	PaddedIndex       Condition = "the zeros are in an index that must have none"
	TimeIndexOnly     Condition = "the .index is there, so the broker rebuilds nothing"
	NotRead           Condition = "the file could not be read at all"
	EpochCheckpoint   Condition = "the file is leader-epoch-checkpoint"
	PartitionMetadata Condition = "the file is partition.metadata"
)

// Faults in the files beside a log.
var (
	IndexMissing = define("index-missing", note(rebuildMissingIndex), LocalOnly,
		when(LogDamaged, errorWith(None, rewriteWithIndexes)),
		when(TimeIndexOnly, errorWith(WrongAnswers, rebuildIndexes)))
	IndexMismatch = define("index-mismatch", errorWith(WrongAnswers, rebuildIndexes))
	// IndexRagged is an index that ends in the middle of an entry.
	IndexRagged       = define("index-ragged", errorWith(WrongAnswers, rebuildIndexes), InOwnBytes)
	TimeIndexMismatch = define("timeindex-mismatch", errorWith(WrongAnswers, rebuildIndexes), when(FileIgnored, warning(verifyLogFirst)))
	// TimeIndexShort is a closed .timeindex that lacks its segment's largest timestamp.
	TimeIndexShort   = define("timeindex-short", errorWith(WrongAnswers, rebuildIndexes), when(Harmless, warning(rebuildIndexes)))
	TxnIndexMismatch = define("txnindex-mismatch", errorWith(WrongAnswers, rebuildIndexes), when(Harmless, warning(rebuildIndexes)))
	AbortNotIndexed  = define("abort-not-indexed", errorWith(WrongAnswers, rebuildIndexes))

	SnapshotCorrupt   = define("snapshot-corrupt", errorWith(None, replaceSnapshot), InOwnBytes, when(Unflushed, note(nothingToDo)))
	SnapshotBeyondEnd = define("snapshot-beyond-end", errorWith(Lost, restoreMissingData), EndsEarly|EndWasHigher)

	EpochCheckpointMismatch = define("epoch-checkpoint-mismatch", errorWith(WrongAnswers, rebuildEpochs),
		when(BrokerRunning, note(copyAgain)),
		when(CopiedWithFault, warning(compareWithReplica)))
	CheckpointMalformed = define("checkpoint-malformed", errorWith(NoStart, rewriteCheckpoint),
		when(NotRead, warning(Remedy{NoAction, "The file may be valid. Check that you may read it, and run again."})),
		when(IgnoredAtStart, errorWith(WrongAnswers, rewriteCheckpoint)),
		when(Harmless, errorWith(None, rewriteCheckpoint)),
		when(FailsAfterStart, errorWith(BlocksReaders, rewriteCheckpoint)),
		when(EpochCheckpoint, errorWith(NoStart, rewriteEpochs)),
		when(PartitionMetadata, errorWith(NoStart, writeTopicID)))
	// CheckpointAhead is a checkpointed offset beyond the log's end.
	CheckpointAhead = define("checkpoint-ahead", note(compareCheckpoint), EndsEarly|EndWasHigher, when(Confirmed, errorWith(Lost, restoreMissingData)))

	KRaftSnapshotIncomplete = define("kraft-snapshot-incomplete", errorWith(WrongAnswers, restoreKRaftSnapshot))
)

var (
	rebuildIndexes = Remedy{WriteIndexes, "Stop the broker and run `kseg repair` on its log directories, or `kseg salvage` " +
		"on the partition: they rebuild the indexes from the log. Keep the .index file where it is. Without it the broker " +
		"replays the rest of the log, which can stop its start or reopen a transaction."}

	rebuildMissingIndex = Remedy{WriteIndexes, "Nothing to do for a copy. A broker rebuilds the indexes at start, and replays " +
		"the rest of the log: `kseg verify` on its whole log directory says whether that is safe."}

	replaceSnapshot = Remedy{WriteSnapshots, "No records are lost. If the broker needs this snapshot at start, it discards it " +
		"and rebuilds producer state from an older one and the log. `kseg repair` rebuilds it."}

	rebuildEpochs = Remedy{WriteEpochs, "Followers and consumers may truncate to the wrong offset. Copy the partition from a " +
		"healthy replica, or run `kseg repair` or `kseg salvage`, which rebuild the file from the batches."}

	rewriteEpochs = Remedy{WriteEpochs, "With the broker stopped, run `kseg repair`, which rebuilds the file, or copy it " +
		"from another replica. Do not just remove it: a broker with tiered storage then deletes the partition's remote segments."}

	rewriteCheckpoint = Remedy{RewriteCheckpoint, "With the broker stopped, run `kseg repair`, or keep a copy and correct the " +
		"file: a line with 0, a line with the number of entries, then the entries. Do not just remove it: that can bring " +
		"deleted records back, or have every segment recovered."}

	compareCheckpoint = Remedy{NoAction, "Normal in a copy whose files are from different moments. Otherwise compare with " +
		"another replica (`kseg diff`)."}
)
