package finding

// Faults in a log's bytes.
var (
	BadCRC = define("bad-crc", errorWith(BlocksReaders, rewriteSegment), InOwnBytes)
	// BadInnerCRC is a message with a wrong CRC inside a valid v0 or v1 wrapper.
	BadInnerCRC     = define("bad-inner-crc", errorWith(BlocksReaders, rewriteSegment), InOwnBytes|InRecords)
	BadRecords      = define("bad-records", errorWith(BlocksReaders, rewriteSegment), InOwnBytes|InRecords)
	DamagedBytes    = define("damaged-bytes", errorWith(BlocksReaders, rewriteSegment), InOwnBytes)
	TornTail        = define("torn-tail", errorWith(Lost, cutTornTail), InOwnBytes, when(InMetadataLog, errorWith(Lost, leaveTornMetadata)))
	Unreadable      = define("unreadable", errorWith(BlocksReaders, copyOffDisk), InOwnBytes)
	BadMaxTimestamp = define("bad-max-timestamp", errorWith(WrongAnswers, findProducer), InOwnBytes|BatchIntact)
	MagicMismatch   = define("magic-mismatch", warning(exportRecords), InOwnBytes|InRecords|BatchIntact|DropsNoBatch)
	// OverLimit is a batch larger than --max-batch-bytes.
	OverLimit   = define("over-limit", errorWith(None, raiseLimit), InOwnBytes|InRecords|BatchIntact|NotChecked)
	ZeroPadding = define("zero-padding", note(nothingToDo),
		when(Sealed, errorWith(BlocksReaders, trimPadding)),
		when(PaddedIndex, errorWith(WrongAnswers, rebuildIndexes)),
		when(Harmless, warning(rebuildIndexes)))
)

// Faults in offsets, epochs and times.
var (
	OffsetOrder   = define("offset-order", errorWith(WrongAnswers, rewriteSegment), InOwnBytes)
	OffsetInDoubt = define("offset-in-doubt", warning(compareOffsets))
	// OffsetBelowName is a batch below the base offset in its file's name.
	OffsetBelowName = define("offset-below-name", errorWith(WrongAnswers, checkSegmentName), InOwnBytes)
	SegmentOverlap  = define("segment-overlap", errorWith(WrongAnswers, checkSegmentName))
	OffsetOverflow  = define("offset-overflow", errorWith(BlocksReaders, splitSegment), InOwnBytes)
	SegmentTooLarge = define("segment-too-large", errorWith(NoStart, splitSegment), InOwnBytes)
	FutureTimestamp = define("future-timestamp", warning(correctClock), InOwnBytes|NeverTransient)
	OffsetGap       = define("offset-gap", warning(restoreMissingData), MayLackRecords|OffsetsMissing|Gap,
		when(Compacted, note(nothingToDo)),
		when(NeverCompacted, errorWith(Lost, restoreMissingData)),
		when(InMetadataLog, errorWith(Lost, refetchMetadata)))
	LogCutShort = define("log-cut-short", errorWith(Lost, restoreMissingData), OffsetsMissing|EndsEarly, when(BrokerRunning, note(copyAgain)))
	LogMissing  = define("log-missing", errorWith(Lost, restoreMissingData), OffsetsMissing|Gap, when(LogUnread, warning(verifyLogFirst)))
	// LeaderEpoch is a batch whose leader epoch is wrong.
	LeaderEpoch = define("leader-epoch", errorWith(WrongAnswers, rewriteSegment), BatchIntact, when(CopiedWithFault, warning(compareWithReplica)))
)

var (
	cutTornTail = Remedy{RewriteSegment, "If this is a copy, copy it again. Otherwise the last write never reached the disk: " +
		"prefer a healthy replica's copy, or run `kseg repair` or `kseg salvage` with the broker stopped. Recovery by the " +
		"broker drops the torn batch too, but also all that follows any other damage."}

	leaveTornMetadata = Remedy{NoAction, "After a crash, leave it: the broker cuts off a last write that was never finished. " +
		"If the file was cut in some other way, changes to the cluster are gone: copy it again, or restore it. Do not salvage it."}

	trimPadding = Remedy{TrimPadding, "The broker fails on the zeros. Stop it and run `kseg repair`, or keep a copy of the " +
		"file and cut it where the zeros begin (truncate -s). If offsets are missing too, prefer a healthy replica's copy."}

	copyOffDisk = Remedy{RewriteSegment, "The disk is failing: check dmesg, and copy the partition from a healthy replica to " +
		"another disk. If there is none, run `kseg salvage` to another disk. Keep the index files where they are."}

	raiseLimit = Remedy{NoAction, "If batches this large are expected, run again with a higher --max-batch-bytes. " +
		"Change no file because of this finding."}

	findProducer = Remedy{NoAction, "The records can be read, but look-ups by time and retention use the wrong time. " +
		"Find the producer or tool that wrote the batch; rebuilding indexes does not help."}

	exportRecords = Remedy{NoAction, "An old log cleaner wrote this. The records can be read; if a consumer refuses them, " +
		"export them with `kseg dump -r -o json` and move it past these offsets."}

	checkSegmentName = Remedy{RewriteSegment, "Check whether the file was renamed, or copied in from another replica: replicas " +
		"roll at different offsets, so their segments do not mix. Restore the whole partition from one replica, or run " +
		"`kseg repair` or `kseg salvage`. Keep the index files where they are."}

	compareOffsets = Remedy{NoAction, "Either this batch's offset has been changed, or what contradicts it is wrong. Its records " +
		"are intact, and in order. Compare with another replica (`kseg diff`), and prefer that one's copy if they differ."}

	splitSegment = Remedy{RewriteSegment, "An index cannot address this. Copy the partition from a healthy replica, or run " +
		"`kseg salvage`, which splits the segment."}

	correctClock = Remedy{NoAction, "Retention by time stops at this segment until then. Correct the producer's clock and " +
		"set message.timestamp.after.max.ms; `kseg stats --retention-ms` shows what is held back."}
)
