package finding

// Advice says what to do. All of it is here, so that it can be held against what
// the broker does at start. The rule that matters most: without its .index, the
// broker cuts a log at the first bad batch, so only a log that was found sound
// may be told to lose its index.
type Advice string

// Advice that a check chooses by context.
const (
	NothingToDo Advice = "Nothing to do."

	RestoreOrSalvage Advice = "Copy the partition from a healthy replica if there is one. If not, stop the broker and " +
		"run `kseg salvage` on the partition. Until then keep the index files where they are and do not restart: " +
		"recovery cuts the log at the first bad batch."

	RebuildIndexes Advice = "This segment's log is sound. Stop the broker and delete the segment's .index file: " +
		"at start the broker then rebuilds all three indexes. It does not rebuild a .timeindex or .txnindex alone."

	SalvageFirst Advice = "Do not start the broker on this, and keep the index files that are there: recovery would cut " +
		"the damaged log at its first bad batch. Copy the partition from a healthy replica, or run `kseg salvage`, " +
		"which writes new indexes."

	VerifyLogFirst Advice = "Change nothing until `kseg verify` has read the whole of this segment's log: " +
		"the usual cure for an index destroys data if the log is damaged."

	CutPadding Advice = "The broker fails on the zeros. Stop it, keep a copy of the file, and cut the file where the zeros " +
		"begin (truncate -s), or run `kseg salvage`. If offsets are missing too, prefer a healthy replica's copy."

	CopyAgain Advice = "The broker was running, so the files may be from different moments. To be sure, copy them " +
		"again with the broker stopped."

	RestoreKRaftSnapshot Advice = "Copy this snapshot from another controller or broker of the cluster. Keep the damaged " +
		"file until then: the log before it may be gone."

	RestorePartitionMetadata Advice = "With the broker stopped, copy partition.metadata from another partition or replica " +
		"of the same topic."

	CompareWithReplica Advice = "Compare with another replica (`kseg diff`), and prefer its copy if it verifies."

	LeftBehind Advice = "These bytes were not copied. Keep the input: it is unchanged, and `kseg dump` and " +
		"`kseg explain` may still show parts of them."
)

const (
	adviceTornTail Advice = "If this is a copy, copy it again. Otherwise the last write never reached the disk: prefer a " +
		"healthy replica's copy, or run `kseg salvage` with the broker stopped. Recovery by the broker drops the torn " +
		"batch too, but also all that follows any other damage."

	adviceUnreadable Advice = "The disk is failing: check dmesg, and copy the partition from a healthy replica to another " +
		"disk. If there is none, run `kseg salvage` to another disk. Keep the index files where they are."

	adviceOverLimit Advice = "If batches this large are expected, run again with a higher --max-batch-bytes. " +
		"Change nothing on the strength of this finding."

	adviceMaxTimestamp Advice = "The records can be read, but look-ups by time and retention go by the wrong time. " +
		"Find the producer or tool that wrote the batch; rebuilding indexes does not help."

	adviceMagicMismatch Advice = "An old log cleaner wrote this. The records can be read; if a consumer refuses them, " +
		"export them with `kseg dump -r -o json` and move it past these offsets."

	adviceSegmentName Advice = "Check whether the file was renamed, or copied in from another replica: replicas roll at " +
		"different offsets, so their segments do not mix. Restore the whole partition from one replica, or run " +
		"`kseg salvage`. Keep the index files where they are."

	adviceSplit Advice = "An index cannot address this. Copy the partition from a healthy replica, or run " +
		"`kseg salvage`, which splits the segment."

	adviceMissingData Advice = "If this is a copy, check that it is whole. Otherwise data is gone from this replica: " +
		"compare with another (`kseg diff`), and copy the partition from it if it has the offsets."

	adviceFutureTimestamp Advice = "Retention by time stops at this segment until then. Correct the producer's clock and " +
		"set message.timestamp.after.max.ms; `kseg stats --retention-ms` shows what is held back."

	adviceIndexMissing Advice = "Nothing to do for a copy. A broker rebuilds the indexes at start if .index is missing, " +
		"which is safe for a sound log."

	adviceSnapshot Advice = "No records are lost. The broker discards the snapshot at start, and rebuilds producer " +
		"state from an older one and the log."

	adviceEpochCheckpoint Advice = "Followers and consumers may truncate to the wrong offset. Copy the partition from a " +
		"healthy replica, or run `kseg salvage`, which writes the file anew from the batches."

	adviceCheckpoint Advice = "With the broker stopped, keep a copy and correct the file: a line with 0, a line with the " +
		"number of entries, then the entries. Removing recovery-point-offset-checkpoint makes the next unclean start " +
		"recover every segment, so verify the logs first."

	adviceCheckpointAhead Advice = "Normal in a copy whose files are from different moments. Otherwise compare with " +
		"another replica (`kseg diff`)."

	adviceOpenTransaction Advice = "Normal while a producer is at work. If read_committed consumers are stuck, run `kseg txn`."

	adviceSwap Advice = "Keep this file: it may be the only copy of its offsets. The broker puts it in place at start."

	adviceStranger Advice = "Move it out of the log directory before the broker starts. If lost+found is there because " +
		"this is a mount point, set log.dirs to a folder below it."

	adviceFileChanged Advice = "A broker is at work here. Run again, or use a copy, to take in the rest."

	adviceSequence Advice = "Consumers may have seen records twice, or missed some. Look at the producer's log, and for " +
		"an unclean election, around this time."

	adviceTopicID Advice = "One side belongs to an earlier topic of the same name. Do not copy files between them."

	adviceMarkerLost Advice = "Run `kseg txn` on the result. A transaction without its marker stays open, or shares " +
		"the outcome of the producer's next one."

	adviceEndOffset Advice = "A broker that leads on this log gives those offsets to new records. Check consumer groups " +
		"that have committed past the new end, and prefer a healthy replica."

	adviceMetadataHole Advice = "Do not start a controller or broker on this log: it would build a wrong picture of the " +
		"cluster. Let the node fetch the log from the quorum instead."
)
