package finding

// The findings about replicas that are joined.
var (
	TakenFromReplica = define("taken-from-replica", note(nothingToDo))
	ReplicaNotJoined = define("replica-not-joined", errorWith(Lost, Remedy{NoAction, "Its records after the divergence are not in the " +
		"result, and a cluster would truncate them. Keep this directory: `kseg diff` gives the offsets, and `kseg dump` the records."}))
)
