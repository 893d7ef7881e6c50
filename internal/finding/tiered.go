package finding

// The findings about tiered storage.
var (
	ManifestCorrupt = define("manifest-corrupt", errorWith(BlocksReaders, restoreObject), InOwnBytes|DropsNoBatch)
	// ManifestMismatch is a manifest that is well formed, and does not describe its objects.
	ManifestMismatch = define("manifest-mismatch", errorWith(WrongAnswers, restoreObject), when(ObjectShort, errorWith(BlocksReaders, restoreObject)))
	ChunkCorrupt     = define("chunk-corrupt", errorWith(BlocksReaders, restoreObject), InOwnBytes|DropsNoBatch)

	UploadMissing = define("upload-missing", errorWith(Lost, restoreMissingObject), OffsetsMissing,
		when(StillReadable, errorWith(BlocksReaders, restoreMissingObject)),
		when(BrokerRunning, warning(Remedy{AskOperator, "The broker was running, so retention may have deleted these offsets since its " +
			"files were written. If not, check that the path is the whole bucket, and look for a lifecycle rule."})))

	UploadUnfinished = define("upload-unfinished", note(Remedy{NoAction,
		"Normal during an upload, and after a broker has died in one. The leader uploads the segment again."}))

	UploadOverlap = define("upload-overlap", note(Remedy{NoAction, "Normal after a change of leader. Each offset is read once."}))

	// UploadDiverged is a remote segment with records that a later leader replaced.
	UploadDiverged = define("upload-diverged", warning(Remedy{NoAction,
		"An unclean election replaced these records, and a broker no longer serves them. To see them, give this file to `kseg dump -r`."}), DropsNoBatch)

	// UploadUnreferenced is an object in the bucket that __remote_log_metadata does not list, or lists as deleted.
	UploadUnreferenced = define("upload-unreferenced", warning(Remedy{AskOperator,
		"The cluster will neither read nor delete this. Delete it only if the disk's copy is newer than the objects, " +
			"the prefix is this cluster's alone, and you do not need the records."}),
		when(MetadataIncomplete, warning(giveOtherBrokers)),
		when(OnAnotherBroker, note(giveOtherBrokers)))
)

// Conditions of tiered storage.
const (
	ObjectShort        Condition = "the object ends too soon"
	OnAnotherBroker    Condition = "the partition is in use, and its records are on a disk that was not given"
	StillReadable      Condition = "kseg can read the records, though the broker cannot"
	MetadataIncomplete Condition = "the records that would refer to it may not have been given"
)

var (
	giveOtherBrokers = Remedy{AskOperator, "Delete nothing yet. Give the log directories of the other brokers too: " +
		"each may hold only part of __remote_log_metadata."}

	restoreObject = Remedy{AskOperator, "If this is a copy, copy the object again. Otherwise restore an earlier version of it, if " +
		"the bucket keeps versions. `kseg salvage` of the partition gets back what is readable, and `kafka-delete-records.sh` " +
		"moves consumers past what is not."}

	restoreMissingObject = Remedy{AskOperator, "Check that the path is the whole bucket, and that no lifecycle rule expires objects. Restore " +
		"them if the bucket keeps versions. Until then consumers fail at these offsets, unless the disk still has them."}
)

// InBucket assesses a finding about an object in a bucket, where the remedies for a broker's disk do not apply.
func (f Finding) InBucket() Finding {
	switch {
	case f.Code == Unreadable:
	case f.Action == AcceptLoss:
		f.Remedy = restoreMissingObject
	case f.Action != NoAction && f.Action != AskOperator:
		f.Remedy = restoreObject
	}
	if f.Effect > Lost {
		f.Effect = BlocksReaders
	}
	return f
}
