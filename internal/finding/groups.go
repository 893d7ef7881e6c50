package finding

// What txn and groups add.
var (
	OutcomeUnknown = define("outcome-unknown", warning(Remedy{AskOperator, "A broker may serve these records as committed. " +
		"Look for the marker on another replica, or give that node's __transaction_state too. `kseg repair` asks which it was."}))

	CoordinatorLogTrimmed = define("coordinator-log-trimmed", warning(Remedy{NoAction, "If this is a copy, check that it is whole. " +
		"Otherwise give another replica's log directory too, and check that the topic's cleanup.policy is compact."}))

	StaleReplica = define("stale-replica", warning(Remedy{NoAction, "Give the leader's log directory too."}))

	GroupsIncomplete = define("groups-incomplete", warning(Remedy{NoAction,
		"Give the log directories of the other nodes too."}))
)
