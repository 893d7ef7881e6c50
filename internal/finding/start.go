package finding

// Conditions that the model of the broker's start gives to a fault.
const (
	RebuiltAtStart  Condition = "the start rebuilds the file"
	IgnoredAtStart  Condition = "the start ignores the file"
	FailsAfterStart Condition = "the broker comes up, and then fails on the file"
	SetAside        Condition = "the broker keeps the directory, but does not serve it"
	NameInUse       Condition = "the correct name is in use, or renaming is not enough"
	Unconfirmed     Condition = "the given files cannot confirm it"
	MetadataDamaged Condition = "the metadata log is damaged"
	Diverged        Condition = "two copies have different records at one offset"
	InBootstrap     Condition = "it is in bootstrap.checkpoint"
)

// Faults that show only when a node's files are compared with each other.
var (
	MetaProperties = define("meta-properties", errorWith(NoStart, Remedy{WriteMetaProperties, "Run `kseg repair` on all of the " +
		"node's log directories, which writes the file from what the others say. Do not format the directory: " +
		"its partitions would be taken for those of a lost disk."}))

	QuorumStateMalformed = define("quorum-state-malformed", errorWith(NoStart, Remedy{ResetQuorumState, "If this is the only " +
		"controller, or a plain broker, move the file away; `kseg repair` does so. One of several controllers could then " +
		"vote twice, so do it only while the others are up and have a leader."}))

	BootstrapUnusable = define("bootstrap-unusable", errorWith(NoStart, moveBootstrap))

	MetadataUnusable = define("metadata-unusable", errorWith(NoStart, refetchMetadata))

	MetadataLogMissing = define("metadata-log-missing", errorWith(Discards, Remedy{AskOperator, "If metadata.log.dir is elsewhere, " +
		"or the node has more log directories, give them all. If not, and this is the only controller, restore " +
		"__cluster_metadata-0 from a backup before the start. Any other node fetches it, which is safe only while the " +
		"other controllers are running and have a leader."}))

	// PlanUnfinished is a `kseg apply` or `kseg undo` that was cut off.
	PlanUnfinished = define("plan-unfinished", errorWith(NoStart, askOperator("Do not start the broker, do not remove this, and make no new plan: part of "+
		"the node's files are in that plan. Run its apply.sh or its undo.sh again; either finishes the job.")))

	LogDirMissing = define("log-dir-missing", errorWith(Lost, Remedy{NoAction, "Give all of the node's log directories, and its " +
		"metadata.log.dir. If one is gone, check that its disk is mounted, or restore it. To check only what you have, name the " +
		"partitions, or pick them with --topic."}))

	TopicIDMissing = define("topic-id-missing", errorWith(Discards, writeTopicID),
		when(Harmless, note(writeTopicID)),
		when(Unconfirmed, warning(writeTopicID)))

	TopicIDWrong = define("topic-id-wrong", errorWith(Discards, Remedy{WriteTopicID, "If these records belong to the present topic " +
		"of this name, run `kseg repair`, which writes its id. If they are of an earlier one (`kseg topics --history`), " +
		"the broker is right not to serve them."}), PartitionAbsent,
		when(FailsAfterStart, errorWith(BlocksReaders, writeTopicID)),
		when(Harmless, note(writeTopicID)))

	PartitionUnassigned = define("partition-unassigned", errorWith(Discards, checkAssignment), UnexpectedName|Widespread,
		when(MetadataDamaged, errorWith(Discards, refetchMetadata)),
		when(MayBeMissing, errorWith(Lost, checkAssignment)),
		when(Unconfirmed, warning(checkAssignment)),
		when(Harmless, note(nothingToDo)))

	PartitionMissing = define("partition-missing", errorWith(Lost, restorePartition), PartitionAbsent,
		when(Unconfirmed, warning(restorePartition)),
		when(Harmless, note(nothingToDo)))

	PartitionTwice = define("partition-twice", errorWith(NoStart, Remedy{KeepOneCopy, "Move this copy out of the log directories; " +
		"its log end offset is not higher than the other's. `kseg diff` compares the two."}),
		when(Diverged, errorWith(NoStart, Remedy{KeepOneCopy, "Each copy has records that the other lacks; `kseg diff` shows where they diverge. Move the one that " +
			"is not wanted out of the log directories, and keep it: `kseg dump` reads it."})))

	// FutureBehind is a -future directory that would replace a longer log, or a log on the same disk.
	FutureBehind = define("future-behind", errorWith(Discards, Remedy{MoveAside, "Move this directory out of the log directory " +
		"before the start. The broker then keeps the partition where it is, and the move can be asked for again."}))

	// OnlyCopy is a -stray, -delete or -future directory with the node's only copy of some records.
	OnlyCopy = define("only-copy", errorWith(Lost, Remedy{Rename, "Do not remove this directory. With the broker stopped, run " +
		"`kseg repair`, which gives it its name and its topic id back. If another broker is running and leads the partition, " +
		"fetching from that is better."}),
		when(NameInUse, errorWith(Lost, Remedy{AskOperator, "Do not remove this directory. With the broker stopped, move the " +
			"partition's present directory away, and run `kseg repair`; or read the records out with `kseg dump`."})))

	LeftoverDamaged = define("leftover-damaged", errorWith(NoStart, Remedy{MoveAside, "Move the whole directory out of the log " +
		"directory. The broker loads it, but serves nothing from it."}))

	SegmentMisnamed = define("segment-misnamed", errorWith(Discards, Remedy{RenameLog, "With the broker stopped, give the log and its " +
		"indexes the names that Kafka would, with 20 digits; `kseg repair` does so."}),
		when(NameInUse, errorWith(Discards, Remedy{RenameLog, "The broker reads only plain logs named by 20 digits. Decompress the " +
			"file, or choose between it and the other of its name, before the start."})))

	CompressedFile = define("packed-file", errorWith(WrongAnswers, decompressFile), when(FailsAfterStart, errorWith(BlocksReaders, decompressFile)))

	LogStartBeyondEnd = define("log-start-beyond-end", errorWith(Discards, Remedy{RewriteCheckpoint, "If the end of the log is " +
		"missing, copy the partition from a healthy replica. If the entry is wrong, run `kseg repair`, or correct it, " +
		"before the broker starts."}))

	SnapshotMissing = define("snapshot-missing", errorWith(WrongAnswers, writeSnapshots), when(Harmless, warning(writeSnapshots)))
	// SnapshotStale is an old producer snapshot that would reopen a transaction.
	SnapshotStale = define("snapshot-stale", errorWith(BlocksReaders, writeSnapshots))

	RemoteEpochsMissing = define("remote-epochs-missing", errorWith(Discards, restoreEpochs), when(Unconfirmed, warning(restoreEpochs)))
)

var (
	moveBootstrap = Remedy{MoveAside, "Only a cluster's first start uses what is in this file. If the metadata log is valid, " +
		"move the file away; `kseg repair` does so."}

	checkAssignment = Remedy{AskOperator, "See in `kseg topics --history` whether the topic was deleted, or the replica moved. " +
		"If not, the metadata log is not this node's latest. If the directory is a copy, move it out of the log directory."}

	restorePartition = Remedy{AcceptLoss, "If the node has another log directory, give that too. Start it only while " +
		"another broker is running and leads the partition; it then fetches it again. If the whole cluster is stopped, restore " +
		"the directory first: this node may be elected, and every replica is then emptied."}

	decompressFile = Remedy{AskOperator, "Before the broker starts, decompress the file, under the name that Kafka gives it. Then verify again."}

	writeSnapshots = Remedy{WriteSnapshots, "Before the broker starts, run `kseg repair`, which writes the producer " +
		"snapshots from the log."}

	restoreEpochs = Remedy{WriteRemoteEpochs, "Before the broker starts, copy leader-epoch-checkpoint from another replica or a backup, " +
		"or take the epochs from the newest segment's copy of it in tiered storage."}
)
