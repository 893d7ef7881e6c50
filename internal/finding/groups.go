package finding

// Findings of the txn and groups commands.
var (
	OutcomeUnknown = define("outcome-unknown", warning(Remedy{AskOperator, "A broker may serve these records as committed. " +
		"Look for the marker on another replica, or give that node's __transaction_state too. `kseg repair` asks for the outcome."}))

	CoordinatorLogTrimmed = define("coordinator-log-trimmed", warning(Remedy{NoAction, "If this is a copy, check that it is complete. " +
		"Otherwise give another replica's log directory too, and check that the topic's cleanup.policy is compact."}))

	StaleReplica = define("stale-replica", warning(Remedy{NoAction, "Give the leader's log directory too."}))

	GroupMisplaced = define("group-misplaced", warning(Remedy{NoAction, "Consumers of these groups do not get the commits in this " +
		"partition. To give them back, use `kseg groups --group G --reset-file` on this directory. Check whether " +
		"__consumer_offsets was given more partitions, or the directory was renamed."}))

	CoordinatorCannotLoad = define("coordinator-cannot-load", fault(BlocksReaders, Remedy{AskOperator, "Save each group's commits " +
		"with `kseg groups --group G --reset-file`. If another replica does not have this finding, make that one the leader."}))

	GroupsIncomplete = define("groups-incomplete", warning(Remedy{NoAction,
		"Give the log directories of the other nodes too."}))
)
