package finding

// The findings of txn and diff.
var (
	SequenceDuplicate = define("sequence-duplicate", warning(checkProducer))
	SequenceGap       = define("sequence-gap", warning(checkProducer))

	TopicIDMismatch = define("topic-id-mismatch", warning(Remedy{NoAction,
		"One side belongs to an earlier topic of the same name. Do not copy files between them."}))
)

// The findings of salvage.
var (
	MarkerLost = define("marker-lost", warning(Remedy{NoAction, "Run `kseg txn` on the result. A transaction without its " +
		"marker stays open, or shares the outcome of the producer's next one."}),
		when(MarkerWritten, warning(afterMarkerWritten)), when(Undecided, outcomeUndecided))

	EndOffsetLowered = define("end-offset-lowered", warning(Remedy{NoAction, "A broker that leads on this log gives those " +
		"offsets to new records. Check consumer groups that have committed past the new end, and prefer a healthy replica."}), MayLackRecords|EndsEarly|EndWasHigher)

	MetadataHole = define("metadata-hole", warning(Remedy{AskOperator, "Do not start a controller or broker on this log: it " +
		"would load wrong metadata. While the other controllers are running and have a leader, let the node fetch the log from them."}))
)

var checkProducer = Remedy{NoAction, "Consumers may have seen records twice, or missed some. Look at the producer's log, and " +
	"for an unclean election, around this time."}

// Findings of the txn and groups commands.
var (
	OutcomeUnknown = define("outcome-unknown", warning(Remedy{AskOperator, "A broker may serve these records as committed. " +
		"Look for the marker on another replica, or give that node's __transaction_state too. `kseg repair` asks for the outcome."}))

	CoordinatorLogTrimmed = define("coordinator-log-trimmed", warning(Remedy{NoAction, "If this is a copy, check that it is complete. " +
		"Otherwise give another replica's log directory too, and check that the topic's cleanup.policy is compact."}))

	StaleReplica = define("stale-replica", warning(Remedy{NoAction, "Give the leader's log directory too."}))

	// GroupMisplaced is a group in another partition of __consumer_offsets than its name hashes to.
	GroupMisplaced = define("group-misplaced", warning(Remedy{NoAction, "Consumers of these groups do not get the commits in this " +
		"partition. To give them back, use `kseg groups --group G --reset-file` on this directory. Check whether " +
		"__consumer_offsets was given more partitions, or the directory was renamed."}))

	CoordinatorCannotLoad = define("coordinator-cannot-load", errorWith(BlocksReaders, Remedy{NoAction, "Save each group's commits " +
		"with `kseg groups --group G --reset-file`. If another replica does not have this finding, make that one the leader."}),
		when(InTransactionLog, errorWith(BlocksReaders, Remedy{NoAction, "If another replica does not have this finding, make that one " +
			"the leader. If not, `kseg txn` shows the transactions that are open."})))

	GroupsIncomplete = define("groups-incomplete", warning(Remedy{NoAction,
		"Give the log directories of the other nodes too."}))
)

// Findings of the commands that replay a log: topics, cluster and groups.
var (
	// HistoryGone is an --at before the earliest state on the disks.
	HistoryGone = define("history-gone", warning(Remedy{NoAction,
		"Ask for a later time, or give an older copy of these disks, such as a backup."}))

	RecordSkipped = define("record-skipped", warning(Remedy{NoAction,
		"If a newer Kafka wrote it, use a newer kseg. `kseg dump --records` shows the record's bytes."}))
)
