package finding

// What txn and groups add.
var (
	OutcomeUnknown = define("outcome-unknown", warning(Remedy{AskOperator, "A broker may serve these records as committed. " +
		"Look for the marker on another replica, or give that node's __transaction_state too. `kseg repair` asks which it was."}))

	GroupsIncomplete = define("groups-incomplete", warning(Remedy{NoAction,
		"Give the log directories of the other nodes too."}))
)
